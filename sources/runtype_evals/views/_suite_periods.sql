-- One row per version of a suite, with the runs that it was in force for.
with versions as (
    select suite_id, suite_id as owner_id, version_id, updated_at, _dlt_load_id as load_id,
        md5(cast(graders as varchar)) as graders_hash
    from {suite_versions?} as stored
)

select suite_id, version_id, graders_hash, from_at, until_at, from_load, until_load
from {periods(versions)} as periods
