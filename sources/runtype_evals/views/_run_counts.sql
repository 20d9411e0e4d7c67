-- One row per run, cheap to look up: Runtype's counts, and what tells whether two runs are comparable.
select run_id, suite_id, coalesce(started_at, completed_at) as run_at, score, score_low, score_high,
    passed_cases, scored_cases, aborted_cases, total_cases, coalesce(strict, false) as is_strict,
    evaluator_fingerprint, case_manifest_hash, _dlt_load_id as load_id,
    name as run_name, status, started_at, completed_at, strict, agent_version_id, agent_target_alias,
    agent_target_resolution, has_overrides, override_model
from {counts({runs})} as counts
