-- One row per suite with history: the last runs of its followed track, and what is held of Runtype's latest.
with marked as (
    select runs.*, runs.run_id = latest.run_id as is_pointed_to,
        max(case when runs.is_latest_run then runs.run_number end) over (partition by runs.suite_id) as scored_number,
        runs.run_number = max(case when runs.is_followed then runs.run_number end)
            over (partition by runs.suite_id) as is_last,
        runs.run_number = max(case when runs.is_followed and runs.total_cases > 0 then runs.run_number end)
            over (partition by runs.suite_id) as is_last_graded
    from {_runs} as runs
    left join {latest_runs} as latest on latest.suite_id = runs.suite_id
)

select suite_id,
    cast(max(case when is_latest_run then run_id end) as varchar) as scored_run_id,
    cast(max(case when is_followed then track end) as varchar) as track,
    count(case when not is_followed and run_number > scored_number then 1 end) as newer_runs,
    cast(max(case when is_last then run_id end) as varchar) as last_run_id,
    cast(max(case when is_last_graded then run_id end) as varchar) as graded_run_id,
    count(case when is_pointed_to then 1 end) > 0 as has_latest,
    count(case when is_pointed_to and has_results then 1 end) > 0 as has_latest_results,
    count(case when is_pointed_to and not is_followed then 1 end) > 0 as is_latest_elsewhere,
    cast(max(case when is_pointed_to then status end) as varchar) as latest_status
from marked
group by suite_id
