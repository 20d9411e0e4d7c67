-- One row per case that exists now: which cases are flaky, and which always fail?
with unique_names as (
    select suite_id, name, min(case_id) as case_id from {cases} group by suite_id, name having count(*) = 1
),

results as (
    select results.run_id, results.suite_id, results.case_name, cases.case_id,
        case when results.is_scored then results.passed end as passed
    from {case_results} as results
    left join {cases} as cases on cases.case_id = results.case_id
),

-- A deploy can change every id, so results whose id is gone are followed by a name that is unique.
by_name as (
    select results.run_id, unique_names.case_id,
        max(case when results.passed then 1 when not results.passed then 0 end) = 1 as passed
    from results
    join unique_names on unique_names.suite_id = results.suite_id and unique_names.name = results.case_name
    group by results.run_id, unique_names.case_id
    having count(*) = 1 and count(results.case_id) = 0
),

matched as (
    select run_id, case_id, passed from results where case_id is not null
    union all
    select by_name.run_id, by_name.case_id, by_name.passed
    from by_name
    left join results on results.run_id = by_name.run_id and results.case_id = by_name.case_id
    where results.run_id is null
),

runs as (
    select run_id, run_number, coalesce(started_at, completed_at) as run_at from {_run_facts}
),

outcomes as (
    select matched.case_id, matched.passed, runs.run_at,
        lag(matched.passed) over (partition by matched.case_id order by runs.run_number) as passed_before,
        lead(matched.passed) over (partition by matched.case_id order by runs.run_number) as passed_after
    from matched
    join runs on runs.run_id = matched.run_id
    where matched.passed is not null
),

totals as (
    select case_id,
        count(*) as runs,
        count(case when passed then 1 end) as passes,
        count(case when passed <> passed_before then 1 end) as flips,
        count(case when not passed and passed_after is null then 1 end) = 1 as is_failing,
        max(case when not passed and coalesce(passed_before, true) then run_at end) as last_broke_at,
        max(run_at) as last_run_at
    from outcomes
    group by case_id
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
left join totals on totals.case_id = cases.case_id
