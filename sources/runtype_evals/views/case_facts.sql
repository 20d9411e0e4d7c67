-- One row per case in a run: one wide table for BI.
select
    results.run_id,
    results.result_index,
    results.case_id,
    results.case_name,
    results.tenant_id,
    results.end_user_id,
    results.is_scored and results.passed is not null as is_scored,
    results.passed,
    reasons.failed_grader,
    reasons.reasoning,
    results.error,
    results.output_excerpt,
    results.suite_id,
    runs.suite_name,
    runs.target_type,
    runs.target_id,
    runs.target_name,
    runs.agent_version_id,
    runs.agent_target_alias,
    runs.evaluator_fingerprint,
    runs.strict,
    runs.started_at,
    runs.completed_at,
    coalesce(runs.is_latest_run, false) as is_latest_run
from {case_results} as results
left join {_run_facts} as runs on runs.run_id = results.run_id
left join {_failure_reasons} as reasons
    on reasons.run_id = results.run_id and reasons.result_index = results.result_index
