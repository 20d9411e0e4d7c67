-- One row per case that exists now: which cases are flaky, and which always fail?
with names as (
    select suite_id, case_id,
        case when count(*) over (partition by suite_id, name) = 1 then name end as unique_name
    from {cases}
),

results as (
    select runs.run_number, coalesce(runs.started_at, runs.completed_at) as run_at,
        cases.case_id as by_id, names.case_id as by_name,
        case when not results.is_scored then null when results.passed then 1 when not results.passed then 0 end
            as passed
    from {case_results} as results
    left join {_run_facts} as runs on runs.run_id = results.run_id
    left join {cases} as cases on cases.case_id = results.case_id
    left join names on names.suite_id = results.suite_id and names.unique_name = results.case_name
),

-- A deploy can change every id, so a result also claims the case that has its name.
claims as (
    select by_id as case_id, run_number, run_at, true as is_by_id, passed from results where by_id is not null
    union all
    select by_name, run_number, run_at, false, case when by_id is null then passed end
    from results
    where by_name <> coalesce(by_id, '')
),

-- A claim by name holds only if it is the only claim in that run.
matched as (
    select case_id, run_number, run_at,
        case when count(*) = 1 then max(passed) else max(case when is_by_id then passed end) end = 1 as passed
    from claims
    group by case_id, run_number, run_at
),

outcomes as (
    select case_id, passed, run_at,
        lag(passed) over (partition by case_id order by run_number) as passed_before,
        lead(passed) over (partition by case_id order by run_number) as passed_after
    from matched
    where passed is not null and run_number is not null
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
