-- A suite's graders can change without moving its `updatedAt`. So a version is trusted only for a run that
-- was the newest when it was loaded, and for the runs that share that run's evaluator fingerprint.
with dated as (
    select runs.*,
        case
            when runs.evaluator_fingerprint is null or coalesce(runs.load_id < min(runs.load_id) over (
                partition by runs.suite_id, runs.has_results, periods.version_id order by runs.run_number desc
                rows between unbounded preceding and 1 preceding
            ), true) then runs.position_text || periods.version_id
        end as trusted
    from {_runs} as runs
    left join {_suite_periods} as periods on periods.suite_id = runs.suite_id and {in_force(runs)}
    where runs.has_results and seems_rare(runs.run_number)
),

runs as (
    select dated.*,
        substr(min(trusted) over (partition by suite_id, coalesce(evaluator_fingerprint, run_id)), 11) as version_id
    from dated
),

results as (
    select runs.run_id, results.result_index, results.case_id, results.case_name, results.tenant_id,
        results.end_user_id, results.outcome <> 'aborted' as is_scored, results.passed, results.failed_grader,
        results.reasoning, results.error, results.output_excerpt, runs.suite_id, runs.suite_name,
        runs.target_type, runs.target_id, runs.target_name, runs.agent_version_id, runs.agent_target_alias,
        runs.evaluator_fingerprint, runs.strict, runs.started_at, runs.completed_at, runs.is_latest_run,
        runs.track, results.outcome, results.cost, results.duration_ms, results.models,
        runs.run_at, results.load_id, results.grader_index,
        case when results.failed_grader is not null then results.case_id end as missed_case_id,
        case when results.failed_grader is not null then runs.version_id end as missed_version_id
    from runs
    join {each _priced_results} as results on results.run_id = runs.run_id and results.suite_id = runs.suite_id
),

judged as (
    select results.*,
        case when periods.case_id is not null then coalesce(periods.graders, suites.graders) end as graders
    from results
    left join {each _case_periods} as periods on periods.case_id = results.missed_case_id
        and periods.suite_id = results.suite_id and {in_force(results)}
    left join {each suite_versions?} as suites on suites.version_id = results.missed_version_id
)

select judged.*,
    case when item_text(graders, grader_index, 'kind') = failed_grader
        then coalesce(item_text(graders, grader_index, 'criteria'), item_text(graders, grader_index, 'name'))
    end as grader_label
from judged
