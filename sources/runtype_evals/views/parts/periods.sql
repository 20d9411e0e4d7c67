-- Adds to each version of a suite or case the runs that it was in force for: those that started from
-- `from_at` until `until_at`. Where a change didn't move `updatedAt`, the order of the loads decides.
with neighbours as (
    select versions.*,
        lag(updated_at) over (partition by suite_id, owner_id order by updated_at, load_id, version_id) as at_before,
        lead(updated_at) over (partition by suite_id, owner_id order by updated_at, load_id, version_id) as at_after,
        lead(load_id) over (partition by suite_id, owner_id order by updated_at, load_id, version_id) as load_after
    from {input} as versions
)

select neighbours.*,
    updated_at as from_at,
    max(case when at_after > updated_at then at_after end) over (partition by suite_id, owner_id, updated_at) as until_at,
    case when at_before = updated_at then load_id end as from_load,
    case when at_after = updated_at then load_after end as until_load
from neighbours
