with failures as (
    select suite_id, suite_name, run_id, outcome, error, failed_grader, grader_label
    from {case_facts}
    where is_latest_run and not passed
),

-- Every word with a digit in it is taken for an id or a number.
causes as (
    select suite_id, suite_name, run_id, case when outcome = 'errored' then 'error' else 'grader' end as kind,
        case
            when outcome = 'errored' then coalesce(
                replace_all(nullif(error, ''), '[A-Za-z_-]*[0-9]([A-Za-z0-9_-]|[.,:][0-9])*', '#'), 'No error text is stored'
            )
            else coalesce(grader_label, failed_grader, 'No grader missed')
        end as cause
    from failures
    union all
    select runs.suite_id, runs.suite_name, runs.run_id, 'tool', coalesce(failed.tool_name, 'Unnamed tool')
    from {_runs} as runs
    join {each _tool_failures} as failed on failed.run_id = runs.run_id and failed.suite_id = runs.suite_id
    where runs.is_latest_run
)

select suite_id, suite_name, run_id, kind, cause, count(*) as cases
from causes
group by suite_id, suite_name, run_id, kind, cause
