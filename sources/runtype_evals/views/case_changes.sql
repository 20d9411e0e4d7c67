-- The run's own results. Most simply passed again, and have no row in `_analysis_changes`.
select pairs.run_id, pairs.compared_to, pairs.other_run_id, pairs.suite_id, pairs.suite_name, pairs.started_at,
    pairs.is_latest_run, results.result_index,
    case when changes.change is null then results.result_index else changes.other_result_index end
        as other_result_index,
    results.case_id, results.case_name, results.tenant_id,
    cast(coalesce(changes.change, 'unchanged') as text) as change, coalesce(changes.passed, true) as passed,
    case when changes.change is null then true else changes.other_passed end as other_passed,
    changes.failed_grader, changes.reasoning, pairs.track
from run_comparisons as pairs
join case_results as results on results.run_id = pairs.run_id
left join (
    select stored.run_id, stored.compared_to, stored.result_index, stored.other_result_index, stored.change,
        stored.passed, stored.other_passed, misses.kind as failed_grader, misses.reasoning
    from _analysis_changes as stored
    left join grader_results as misses on misses.score_id = stored.missed_score_id
        and misses.run_id = stored.run_id and not misses.passed
) as changes on changes.run_id = results.run_id and changes.result_index = results.result_index
    and changes.compared_to = pairs.compared_to
where changes.run_id is null or changes.change is not null
union all
-- The cases that only the other run has.
select pairs.run_id, pairs.compared_to, pairs.other_run_id, pairs.suite_id, pairs.suite_name, pairs.started_at,
    pairs.is_latest_run, changes.result_index, changes.other_result_index,
    results.case_id, results.case_name, results.tenant_id,
    cast(changes.change as text), changes.passed, changes.other_passed, null, null, pairs.track
from _analysis_changes as changes
join run_comparisons as pairs on pairs.run_id = changes.run_id and pairs.compared_to = changes.compared_to
join case_results as results on results.run_id = pairs.other_run_id
    and results.result_index = changes.other_result_index
where changes.result_index is null
