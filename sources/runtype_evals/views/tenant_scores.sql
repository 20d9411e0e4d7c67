select
    results.tenant_id,
    runs.suite_id,
    runs.suite_name,
    runs.run_id,
    coalesce(runs.completed_at, runs.started_at) as scored_at,
    count(case when results.passed then 1 end) as passed_cases,
    count(case when not results.passed then 1 end) as failed_cases,
    count(*) as total_cases,
    cast(count(case when results.passed then 1 end) as double precision) / count(*) as score
from {_runs} as runs
join {each _results} as results on results.run_id = runs.run_id and results.suite_id = runs.suite_id
where runs.is_latest_run and results.outcome <> 'aborted'
group by results.tenant_id, runs.suite_id, runs.suite_name, runs.run_id, runs.completed_at, runs.started_at
