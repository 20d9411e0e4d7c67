with facts as (
    select summary.run_id, analysed.result_index, results.case_id, results.case_name, results.tenant_id,
        results.end_user_id, analysed.passed is not null as is_scored, analysed.passed, misses.kind as failed_grader,
        misses.reasoning, results.error, results.output_excerpt, summary.suite_id, summary.suite_name,
        summary.target_type, summary.target_id, summary.target_name, summary.agent_version_id,
        summary.agent_target_alias, summary.evaluator_fingerprint, summary.strict, summary.started_at,
        summary.completed_at, summary.is_latest_run, summary.track, cast(analysed.outcome as text) as outcome,
        analysed.cost, analysed.duration_ms, cast(analysed.models as text) as models, analysed.unpriced_steps,
        coalesce(of_case.graders, of_suite.graders) as graders, misses.grader_index
    from run_summary as summary
    join _analysis_results as analysed on analysed.run_id = summary.run_id
    left join case_results as results on results.run_id = analysed.run_id
        and results.result_index = analysed.result_index and results.suite_id = summary.suite_id
    left join grader_results as misses on misses.score_id = analysed.missed_score_id
        and misses.run_id = analysed.run_id and misses.suite_id = summary.suite_id and not misses.passed
    left join case_versions as of_case on of_case.version_id = analysed.graders_version_id
    left join suite_versions as of_suite on of_suite.version_id = analysed.graders_version_id
)

-- Runtype names a grader only by position and kind, so a label counts only if the kind fits.
select facts.*,
    case when ((graders -> cast(grader_index as integer)) ->> 'kind') = failed_grader then coalesce(
        ((graders -> cast(grader_index as integer)) ->> 'criteria'),
        ((graders -> cast(grader_index as integer)) ->> 'name')
    ) end as grader_label
from facts
