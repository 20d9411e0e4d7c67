select runs.run_id, runs.name as run_name, runs.suite_id, suites.suite_name, suites.target_type,
    suites.target_id, suites.target_name, runs.status, runs.started_at, runs.completed_at, runs.score,
    analysed.score_low, analysed.score_high, runs.passed_cases, analysed.scored_cases, runs.total_cases,
    runs.strict, runs.agent_version_id, runs.agent_target_alias, runs.evaluator_fingerprint,
    runs.case_manifest_hash, analysed.is_latest_run, analysed.is_baseline, analysed.steps, analysed.cost,
    analysed.prompt_tokens, analysed.completion_tokens, analysed.reasoning_tokens, analysed.step_duration_ms,
    cast(analysed.models as text) as models, analysed.track, analysed.errored_cases, analysed.aborted_cases,
    analysed.unpriced_steps, analysed.superseded_at, analysed.cost_per_case, analysed.latency_ms
from runs as runs
join _analysis_runs as analysed on analysed.run_id = runs.run_id
join _analysis_suites as suites on suites.suite_id = runs.suite_id
