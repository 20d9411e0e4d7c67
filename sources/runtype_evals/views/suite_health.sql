select suites.suite_id, suites.name, suites.target_type, suites.target_id, suites.target_name, suites.case_count,
    suites.enabled_case_count, analysed.scored_run_id, analysed.scored_at, analysed.score, analysed.score_low,
    analysed.score_high, analysed.passed_cases, analysed.scored_cases,
    latest.run_id as last_run_id, latest.status as last_run_status, latest.started_at as last_run_at,
    coalesce(warned.warning_count, 0) as warning_count, nullif(warned.codes, '') as warning_codes,
    suites.judge_agree, suites.judge_total,
    cast(suites.judge_agree as double precision) / nullif(suites.judge_total, 0) as judge_agreement,
    analysed.track, analysed.newer_runs, analysed.agent_version_id, analysed.errored_cases, analysed.aborted_cases,
    checks.checked_at
from suites as suites
left join latest_runs as latest on latest.suite_id = suites.suite_id
left join _analysis_suites as analysed on analysed.suite_id = suites.suite_id
left join _sync_suites as checks on checks.suite_id = suites.suite_id
left join (
    select suite_id, count(*) as warning_count, string_agg(code, ', ' order by warning_index) as codes
    from warnings as warnings
    group by suite_id
) as warned on warned.suite_id = suites.suite_id
