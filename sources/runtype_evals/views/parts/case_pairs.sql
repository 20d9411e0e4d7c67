-- One row per pair of runs and case. The input has one row for each `run_id` and `compared_to`.
-- `{source}` has the results, with `failed_grader` and `reasoning`.
with compared as (
    select pairs.suite_id, pairs.is_latest_run, pairs.run_id, pairs.compared_to, sides.side,
        case when sides.side = 1 then here.run_id else there.run_id end as side_run_id,
        case when sides.side = 1 then coalesce(here.started_at, here.completed_at)
            else coalesce(there.started_at, there.completed_at) end as run_at,
        case when sides.side = 1 then here._dlt_load_id else there._dlt_load_id end as load_id,
        coalesce(here.case_manifest_hash = there.case_manifest_hash, false) as has_same_manifest,
        coalesce(here.evaluator_fingerprint = there.evaluator_fingerprint, false) as has_same_evaluator
    from {input} as pairs
    join {each runs} as here on here.run_id = pairs.run_id
    join {each runs} as there on there.run_id = pairs.other_run_id
    cross join (select 0 as side union all select 1) as sides
),

-- `distinct` removes nothing, but keeps Postgres from repeating this lookup for every case.
judged as (
    select distinct compared.*, case when has_same_evaluator then 'same' else periods.graders_hash end as suite_graders
    from compared
    left join {each _suite_periods} as periods on periods.suite_id = compared.suite_id and {in_force(compared)}
),

results as (
    select judged.suite_id, is_latest_run, judged.run_id, compared_to,
        side, run_at, has_same_manifest, suite_graders, results.load_id, results.result_index, results.case_id,
        results.case_name, results.tenant_id, results.passed, results.failed_grader, results.reasoning,
        case when not (has_same_manifest and has_same_evaluator) then results.case_id end as doubted_case_id
    from judged
    join {each {source}} as results on results.run_id = judged.side_run_id and results.suite_id = judged.suite_id
),

defined as (
    select results.is_latest_run, results.suite_id, results.run_id, compared_to, side, has_same_manifest,
        result_index, results.case_id, case_name, tenant_id, passed, failed_grader, reasoning, periods.content_hash,
        case when periods.case_id is not null then coalesce(periods.graders_hash, '') end as own_graders,
        case when periods.case_id is not null then coalesce(periods.graders_hash, suite_graders) end as graders
    from results
    left join {each _case_periods within {input}} as periods on periods.case_id = results.doubted_case_id
        and periods.suite_id = results.suite_id and {in_force(results)}
),

pairs as (
    select {pair}, has_same_manifest,
        max(case when side = 1 then result_index end) as result_index,
        max(case when side = 0 then result_index end) as other_result_index,
        cast(case when max(side) = 1 then max(case when side = 1 then case_id end) else max(case_id) end as varchar)
            as case_id,
        cast(case when max(side) = 1 then max(case when side = 1 then case_name end) else max(case_name) end as varchar)
            as case_name,
        cast(case when max(side) = 1 then max(case when side = 1 then tenant_id end) else max(tenant_id) end as varchar)
            as tenant_id,
        max(case when side = 1 then cast(passed as integer) end) = 1 as passed,
        max(case when side = 0 then cast(passed as integer) end) = 1 as other_passed,
        cast(max(case when side = 1 then failed_grader end) as varchar) as failed_grader,
        cast(max(case when side = 1 then reasoning end) as varchar) as reasoning,
        not has_same_manifest and coalesce(min(content_hash) <> max(content_hash), false) as is_reworded,
        -- Null unless the graders of both sides are known.
        case when count(graders) = 2 then min(graders) <> max(graders) end as is_regraded,
        coalesce(min(own_graders) <> max(own_graders), false) as has_new_own_graders,
        coalesce(max(own_graders) <> '', false) as has_own_graders
    from {matches(defined)} as matches
    group by {pair}, has_same_manifest, match_key
    -- Nothing is known about a change if one of the runs aborted the case.
    having count(passed) = count(*)
)

select pairs.*,
    case
        when other_result_index is null then 'added'
        when result_index is null then 'removed'
        when is_reworded or (is_regraded and (has_new_own_graders or not has_same_manifest)) then 'redefined'
        when passed = other_passed then 'unchanged'
        when passed then 'fixed'
        else 'regressed'
    end as change
from pairs
