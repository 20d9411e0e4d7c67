-- One row per failing case in a run and tool that failed on the way.
with failed as (
    select distinct calls.suite_id, calls.run_id, steps.record_name, calls.tool_name
    from {tool_calls?} as calls
    join {run_steps?} as steps on steps.run_id = calls.run_id and steps.step_result_id = calls.step_result_id
    where calls.has_failed
)

select results.suite_id, results.run_id, failed.tool_name
from failed
join {_results} as results on results.run_id = failed.run_id and results.suite_id = failed.suite_id
    and results.case_name = failed.record_name
join {_unique_names} as names on names.run_id = failed.run_id and names.suite_id = failed.suite_id
    and names.case_name = failed.record_name
where not results.passed
