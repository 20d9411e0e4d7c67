-- One row per comparison and case, paired by id, else by a name that is unique in both runs.
with comparisons as (
    select comparison, run_id, other_run_id from {_comparisons}
),

-- An inner join would give the same pairs, but DuckDB would expect few of them and choose a slow plan.
here as (
    select comparison, result_index, case_id, case_name, tenant_id,
        case when is_scored then passed end as passed
    from {case_results} as results
    left join comparisons on comparisons.run_id = results.run_id
),

there as (
    select comparison, result_index, case_id, case when is_scored then passed end as passed
    from {case_results} as results
    join comparisons on comparisons.other_run_id = results.run_id
),

by_id as (
    select coalesce(here.comparison, there.comparison) as comparison,
        here.result_index, there.result_index as other_result_index,
        here.case_id, here.case_name, here.tenant_id, here.passed, there.passed as other_passed
    from here
    full join there on there.comparison = here.comparison and there.case_id = here.case_id
),

unpaired as (
    select by_id.comparison, result_index is not null as is_here,
        case when result_index is null then other_run_id else run_id end as run_id,
        coalesce(result_index, other_result_index) as result_index
    from by_id
    left join comparisons on comparisons.comparison = by_id.comparison
    where result_index is null or other_result_index is null
),

candidates as (
    select run_id, result_index, case_id, case_name, tenant_id, case when is_scored then passed end as passed,
        case when count(*) over (partition by run_id, case_name) = 1 then case_name end as unique_name
    from {case_results}
    where run_id in (select run_id from unpaired)
),

named as (
    select unpaired.comparison, unpaired.is_here, candidates.*
    from unpaired
    join candidates on candidates.run_id = unpaired.run_id and candidates.result_index = unpaired.result_index
),

by_name as (
    select coalesce(here.comparison, there.comparison) as comparison,
        here.result_index, there.result_index as other_result_index,
        case when here.is_here then here.case_id else there.case_id end as case_id,
        coalesce(here.case_name, there.case_name) as case_name,
        case when here.is_here then here.tenant_id else there.tenant_id end as tenant_id,
        here.passed, there.passed as other_passed
    from (select * from named where is_here) as here
    full join (select * from named where not is_here) as there
        on there.comparison = here.comparison and there.unique_name = here.unique_name
),

pairs as (
    select * from by_id where result_index is not null and other_result_index is not null
    union all
    select * from by_name
)

select pairs.*,
    case
        when other_result_index is null then 'added'
        when result_index is null then 'removed'
        when passed = other_passed then 'unchanged'
        when passed then 'fixed'
        else 'regressed'
    end as change
from pairs
-- Nothing is known about a change if one of the runs didn't score the case.
where (result_index is null or passed is not null) and (other_result_index is null or other_passed is not null)
