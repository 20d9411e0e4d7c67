select results.tenant_id, summary.suite_id, summary.suite_name, summary.run_id,
    coalesce(summary.completed_at, summary.started_at) as scored_at,
    count(case when analysed.passed then 1 end) as passed_cases,
    count(case when not analysed.passed then 1 end) as failed_cases,
    count(*) as total_cases,
    cast(count(case when analysed.passed then 1 end) as double precision) / count(*) as score,
    summary.track
from run_summary as summary
join _analysis_results as analysed on analysed.run_id = summary.run_id
join case_results as results on results.run_id = analysed.run_id and results.result_index = analysed.result_index
where summary.is_latest_run and analysed.passed is not null
group by results.tenant_id, summary.suite_id, summary.suite_name, summary.run_id, summary.completed_at,
    summary.started_at, summary.track
