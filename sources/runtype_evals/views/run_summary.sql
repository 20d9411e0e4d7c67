select runs.run_id, runs.run_name, runs.suite_id, runs.suite_name, runs.target_type, runs.target_id,
    runs.target_name, runs.status, runs.started_at, runs.completed_at, runs.score, runs.score_low,
    runs.score_high, runs.passed_cases, runs.scored_cases, runs.total_cases, runs.strict, runs.agent_version_id,
    runs.agent_target_alias, runs.evaluator_fingerprint, runs.case_manifest_hash, runs.is_latest_run,
    runs.is_baseline, spent.steps, spent.cost, spent.prompt_tokens, spent.completion_tokens,
    spent.reasoning_tokens, spent.step_duration_ms, cast(runs.models as text) as models, runs.track,
    errors.errored_cases, runs.aborted_cases, spent.unpriced_steps, runs.superseded_at
from {_runs} as runs
left join {one _run_spending} as spent on spent.run_id = runs.run_id and spent.suite_id = runs.suite_id
left join {one _run_errors} as errors on errors.run_id = runs.run_id and errors.suite_id = runs.suite_id
