-- One row per version of a case, with the runs that it was in force for.
with versions as (
    select suite_id, case_id as owner_id, version_id, updated_at, _dlt_load_id as load_id, graders,
        -- Format 1 stored no hash. A case that has such a version is compared by its text.
        case
            when count(content_hash) over (partition by suite_id, case_id)
                = count(*) over (partition by suite_id, case_id) then content_hash
            when input is not null or expected is not null
                then md5(coalesce(cast(input as varchar), '') || '|' || coalesce(cast(expected as varchar), ''))
        end as content_hash
    from {case_versions?} as stored
)

select suite_id, owner_id as case_id, content_hash, graders, md5(cast(graders as varchar)) as graders_hash,
    from_at, until_at, from_load, until_load
from {periods(versions)} as periods
