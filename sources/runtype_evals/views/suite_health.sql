-- One row per suite: where do we stand?
with candidates as (
    select suite_id, run_id, score, passed_cases, scored_cases, started_at, completed_at, 1 as preference
    from {latest_runs}
    union all
    -- History stands in for an unscored latest run, unless it lacks that run and so may lack others.
    select runs.suite_id, runs.run_id, runs.score, runs.passed_cases,
        runs.total_cases - coalesce(runs.platform_aborted_cases, 0), runs.started_at, runs.completed_at, 2
    from {latest_runs} as latest
    join {runs?} as known on known.run_id = latest.run_id
    join {runs?} as runs on runs.suite_id = latest.suite_id
),

ranked as (
    select suite_id, run_id, score, passed_cases, scored_cases,
        coalesce(completed_at, started_at) as scored_at,
        row_number() over (
            partition by suite_id
            order by preference, coalesce(started_at, completed_at) desc nulls last, run_id desc
        ) as recency
    from candidates
    where score is not null
),

result_counts as (
    select run_id,
        count(case when is_scored and passed then 1 end) as passed_cases,
        count(case when is_scored then passed end) as scored_cases
    from {case_results?} as results
    group by run_id
),

last_scored as (
    select ranked.suite_id, ranked.run_id, ranked.score, ranked.scored_at,
        coalesce(counts.passed_cases, ranked.passed_cases) as passed_cases,
        coalesce(counts.scored_cases, ranked.scored_cases) as scored_cases
    from ranked
    left join result_counts as counts on counts.run_id = ranked.run_id
    where ranked.recency = 1
),

-- The Wilson interval of k passes in n, as in run_summary.
trials as (
    select run_id, cast(passed_cases as double precision) as k, nullif(scored_cases, 0) as n,
        cast(1.959963984540054 as double precision) as z
    from last_scored
    where scored_cases > 0 and passed_cases between 0 and scored_cases
),

intervals as (
    select run_id, k, n, (k + z * z / 2) / (n + z * z) as centre,
        z * sqrt(abs(k * (n - k)) / n + z * z / 4) / (n + z * z) as margin
    from trials
),

warning_counts as (
    select suite_id, count(*) as warning_count, string_agg(code, ', ' order by warning_index) as codes
    from {warnings}
    group by suite_id
)

select
    suites.suite_id,
    suites.name,
    suites.target_type,
    suites.target_id,
    suites.target_name,
    suites.case_count,
    suites.enabled_case_count,
    last_scored.run_id as scored_run_id,
    last_scored.scored_at,
    last_scored.score,
    case when k = 0 then 0 else centre - margin end as score_low,
    case when k = n then 1 else centre + margin end as score_high,
    last_scored.passed_cases,
    last_scored.scored_cases,
    latest.run_id as last_run_id,
    latest.status as last_run_status,
    latest.started_at as last_run_at,
    coalesce(warning_counts.warning_count, 0) as warning_count,
    nullif(warning_counts.codes, '') as warning_codes,
    suites.judge_agree,
    suites.judge_total,
    cast(suites.judge_agree as double precision) / nullif(suites.judge_total, 0) as judge_agreement
from {suites} as suites
left join {latest_runs} as latest on latest.suite_id = suites.suite_id
left join last_scored on last_scored.suite_id = suites.suite_id
left join intervals on intervals.run_id = last_scored.run_id
left join warning_counts on warning_counts.suite_id = suites.suite_id
