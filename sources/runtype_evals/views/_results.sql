-- One row per case result, with its outcome.

-- Runtype says how many cases it aborted, but not which. They are the failures that its counts have no
-- room for, and among those the ones with the most signs of it.
with suspects as (
    select results.run_id, results.suite_id, results.result_index, runs.aborted_cases,
        count(*) over (partition by results.suite_id, results.run_id) - (runs.scored_cases - runs.passed_cases)
            as surplus,
        row_number() over (
            partition by results.suite_id, results.run_id order by results.abort_signs desc, results.result_index
        ) as suspicion
    from {_run_counts} as runs
    join {stored_results()} as results on results.run_id = runs.run_id
    where runs.aborted_cases > 0 and not results.is_pass
)

select results.run_id, results.result_index, results.suite_id, case_id, case_name, tenant_id, end_user_id,
    error, output_excerpt, load_id,
    case
        when is_pass then 'passed'
        when suspicion <= surplus and suspicion <= aborted_cases then 'aborted'
        when has_error or not has_outcomes then 'errored'
        else 'failed'
    end as outcome,
    -- Null for an aborted case.
    case when suspicion <= surplus and suspicion <= aborted_cases then null else is_pass end as passed
from {stored_results()} as results
left join suspects on suspects.run_id = results.run_id and suspects.result_index = results.result_index
    and suspects.suite_id = results.suite_id
