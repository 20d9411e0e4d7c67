-- One row per case result, with its outcome and the miss that explains it. A marker of an abort is no miss.
select results.*, misses.grader_index, misses.failed_grader, misses.reasoning
from {_results} as results
left join {_misses} as misses on misses.run_id = results.run_id and misses.result_index = results.result_index
    and misses.suite_id = results.suite_id and results.outcome <> 'aborted'
