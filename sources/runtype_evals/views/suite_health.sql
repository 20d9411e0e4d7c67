with scored as (
    select * from {_standings} where standing = 'scored' and score is not null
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
    scored.run_id as scored_run_id,
    scored.ended_at as scored_at,
    scored.score,
    scored.score_low,
    scored.score_high,
    scored.passed_cases,
    scored.scored_cases,
    latest.run_id as last_run_id,
    latest.status as last_run_status,
    latest.started_at as last_run_at,
    coalesce(warning_counts.warning_count, 0) as warning_count,
    nullif(warning_counts.codes, '') as warning_codes,
    suites.judge_agree,
    suites.judge_total,
    cast(suites.judge_agree as double precision) / nullif(suites.judge_total, 0) as judge_agreement,
    scored.track,
    case when scored.track is not null then scored.newer_runs end as newer_runs,
    scored.agent_version_id,
    errors.errored_cases,
    scored.aborted_cases,
    checks.checked_at
from {suites} as suites
left join {latest_runs} as latest on latest.suite_id = suites.suite_id
left join scored on scored.suite_id = suites.suite_id
left join {one _run_errors?} as errors on errors.run_id = scored.run_id and errors.suite_id = suites.suite_id
left join warning_counts on warning_counts.suite_id = suites.suite_id
left join {_sync_suites?} as checks on checks.suite_id = suites.suite_id
