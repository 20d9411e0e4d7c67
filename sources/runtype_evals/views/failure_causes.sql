with failures as (
    select suite_id, suite_name, run_id, track, result_index, case_name, outcome, error, failed_grader, grader_label
    from case_facts as facts
    where is_latest_run and not passed
),

-- Steps carry no case id, only a name. It counts if a single result of the run has it.
failed_tools as (
    select distinct failures.suite_id, failures.suite_name, failures.run_id, failures.track, failures.case_name,
        calls.tool_name
    from failures
    join tool_calls as calls on calls.run_id = failures.run_id
    join run_steps as steps on steps.run_id = calls.run_id
        and steps.step_result_id = calls.step_result_id and steps.record_name = failures.case_name
    where calls.has_failed and not exists (
        select 1 from case_results as namesakes
        where namesakes.run_id = failures.run_id
            and namesakes.case_name = failures.case_name and namesakes.result_index <> failures.result_index
    )
),

-- Every word with a digit in it is taken for an id or a number, and becomes #. A usual HTTP status stays,
-- unless a unit follows it. `chr(92)` is a backslash, which the warehouses write differently.
without_amounts as (
    select suite_id, suite_name, run_id, track, outcome, failed_grader, grader_label,
        regexp_replace(nullif(error, '') || ' ', '[0-9]+ (ms|sec|token|char|byte)', '0 ' || chr(92) || '1', 'g') as error
    from failures
),

masked as (
    select suite_id, suite_name, run_id, track, outcome, failed_grader, grader_label,
        regexp_replace(error, '((40[0-9]|41[35]|42[29]|50[0-4]|529)[.,:]?[^A-Za-z0-9_.,:-])|[A-Za-z_-]*[0-9]([A-Za-z0-9_-]|[.,:][0-9])*', '#' || chr(92) || '1', 'g') as error
    from without_amounts
),

causes as (
    select suite_id, suite_name, run_id, track, case when outcome = 'errored' then 'error' else 'grader' end as kind,
        case
            when outcome = 'errored' then coalesce(rtrim(replace(replace(error, '#4', '4'), '#5', '5')), 'No error text is stored')
            else coalesce(grader_label, failed_grader, 'No grader missed')
        end as cause
    from masked
    union all
    select suite_id, suite_name, run_id, track, 'tool', coalesce(tool_name, 'Unnamed tool') from failed_tools
)

select suite_id, suite_name, run_id, kind, cause, count(*) as cases, track
from causes
group by suite_id, suite_name, run_id, kind, cause, track
