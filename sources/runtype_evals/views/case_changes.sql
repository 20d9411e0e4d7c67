-- The run's own results. One with no row in `_analysis_changes` is unchanged, and in the same position.
select pairs.run_id, pairs.compared_to, pairs.other_run_id, pairs.suite_id, pairs.suite_name, pairs.started_at,
    pairs.is_latest_run, results.result_index,
    case when changes.change is null then results.result_index else changes.other_result_index end
        as other_result_index,
    results.case_id, results.case_name, results.tenant_id,
    cast(coalesce(changes.change, 'unchanged') as text) as change, analysed.passed,
    case when changes.change is null then analysed.passed else changes.other_passed end as other_passed,
    misses.kind as failed_grader, misses.reasoning, pairs.track
from _analysis_results as analysed
join case_results as results on results.run_id = analysed.run_id and results.result_index = analysed.result_index
left join grader_results as misses on misses.score_id = analysed.missed_score_id
    and misses.run_id = analysed.run_id and not misses.passed
join run_comparisons as pairs on pairs.run_id = analysed.run_id
left join _analysis_changes as changes on changes.run_id = analysed.run_id
    and changes.result_index = analysed.result_index and changes.compared_to = pairs.compared_to
where changes.run_id is null or changes.change is not null
union all
-- The cases that only the other run has.
select pairs.run_id, pairs.compared_to, pairs.other_run_id, pairs.suite_id, pairs.suite_name, pairs.started_at,
    pairs.is_latest_run, changes.result_index, changes.other_result_index,
    results.case_id, results.case_name, results.tenant_id,
    cast(changes.change as text), null, changes.other_passed, null, null, pairs.track
from _analysis_changes as changes
join run_comparisons as pairs on pairs.run_id = changes.run_id and pairs.compared_to = changes.compared_to
join case_results as results on results.run_id = pairs.other_run_id
    and results.result_index = changes.other_result_index
where changes.result_index is null
