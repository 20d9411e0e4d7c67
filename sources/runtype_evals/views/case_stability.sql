with sides as (
    select runs.suite_id, runs.run_id, false as is_latest_run, 0 as compared_to, runs.run_number, runs.run_at,
        runs.is_strict, lists.side, lists.result_index, lists.case_id, lists.case_name, lists.passed
    from {_runs} as runs
    join {each _case_lists} as lists on lists.run_id = runs.run_id and lists.suite_id = runs.suite_id
    where runs.is_followed and runs.is_scored and seems_rare(runs.run_number)
),

matched as (
    select suite_id, run_number, run_at, is_strict, max(case when side = 1 then case_id end) as case_id,
        max(cast(passed as integer)) = 1 as passed
    from {matches(sides)} as matches
    group by suite_id, run_number, run_at, is_strict, match_key
    having count(*) = 2 and count(passed) = 1
),

outcomes as (
    select suite_id, case_id, passed, run_at,
        lag(passed) over (partition by suite_id, case_id, is_strict order by run_number) as passed_before_alike,
        lag(passed) over (partition by suite_id, case_id order by run_number) as passed_before,
        lead(passed) over (partition by suite_id, case_id order by run_number) as passed_after
    from matched
),

totals as (
    select suite_id, case_id,
        count(*) as runs,
        count(case when passed then 1 end) as passes,
        count(case when passed <> passed_before_alike then 1 end) as flips,
        count(case when not passed and passed_after is null then 1 end) = 1 as is_failing,
        max(case when not passed and coalesce(passed_before, true) then run_at end) as last_broke_at,
        max(run_at) as last_run_at
    from outcomes
    group by suite_id, case_id
)

select
    cases.case_id,
    cases.name as case_name,
    cases.suite_id,
    suites.name as suite_name,
    cases.tenant_id,
    cases.enabled,
    coalesce(totals.runs, 0) as runs,
    coalesce(totals.passes, 0) as passes,
    cast(totals.passes as double precision) / totals.runs as pass_rate,
    coalesce(totals.flips, 0) as flips,
    coalesce(totals.is_failing, false) as is_failing,
    case when totals.is_failing then totals.last_broke_at end as failing_since,
    totals.last_run_at
from {cases} as cases
left join {suites} as suites on suites.suite_id = cases.suite_id
left join totals on totals.case_id = cases.case_id and totals.suite_id = cases.suite_id
