-- One row per run: its suite, its counts, and its place among the suite's scored runs.
with result_counts as (
    select run_id,
        count(case when is_scored and passed then 1 end) as passed_cases,
        count(case when is_scored then passed end) as scored_cases
    from {case_results}
    group by run_id
),

scored_runs as (
    select runs.run_id, runs.suite_id, coalesce(runs.started_at, runs.completed_at) as run_at
    from {runs} as runs
    join result_counts as counts on counts.run_id = runs.run_id
    where counts.scored_cases > 0
),

-- A run without a time counts as the oldest, and as no run's predecessor.
in_order as (
    select run_id,
        row_number() over (partition by suite_id order by run_at nulls first, run_id) as run_number,
        count(*) over (partition by suite_id) as run_count,
        lag(case when run_at is not null then run_id end)
            over (partition by suite_id order by run_at nulls first, run_id) as previous_run_id
    from scored_runs
),

-- A deleted suite keeps the name and target that it was last seen with.
last_seen as (
    select suite_id, name, target_type, target_id,
        row_number() over (partition by suite_id order by _dlt_load_id desc, version_id) as recency
    from {suite_versions?} as versions
)

select
    runs.run_id,
    runs.name as run_name,
    runs.suite_id,
    coalesce(suites.name, last_seen.name) as suite_name,
    coalesce(suites.target_type, last_seen.target_type) as target_type,
    coalesce(suites.target_id, last_seen.target_id) as target_id,
    suites.target_name,
    runs.status,
    runs.started_at,
    runs.completed_at,
    runs.score,
    coalesce(counts.passed_cases, case when runs.score is not null then runs.passed_cases end) as passed_cases,
    coalesce(
        counts.scored_cases,
        case when runs.score is not null then runs.total_cases - coalesce(runs.platform_aborted_cases, 0) end
    ) as scored_cases,
    runs.total_cases,
    runs.strict,
    runs.agent_version_id,
    runs.agent_target_alias,
    runs.evaluator_fingerprint,
    runs.case_manifest_hash,
    in_order.run_number,
    in_order.previous_run_id,
    suites.baseline_run_id,
    suites.suite_id is not null and coalesce(in_order.run_number = in_order.run_count, false) as is_latest_run
from {runs} as runs
left join result_counts as counts on counts.run_id = runs.run_id
left join in_order on in_order.run_id = runs.run_id
left join {suites} as suites on suites.suite_id = runs.suite_id
left join last_seen on last_seen.suite_id = runs.suite_id and last_seen.recency = 1
