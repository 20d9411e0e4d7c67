-- One row per scored run and scored run that it is compared to.
with kinds as (
    select 'previous' as compared_to union all select 'baseline' union all select 'main'
),

candidates as (
    select runs.run_id, kinds.compared_to, runs.suite_id, runs.suite_name, runs.started_at, runs.is_latest_run,
        runs.track,
        cast(case
            when kinds.compared_to = 'previous' then runs.previous_run_id
            when kinds.compared_to = 'baseline' then runs.baseline_run_id
            when runs.track <> 'main' then runs.main_run_id
        end as varchar) as other_run_id
    from {_runs} as runs
    cross join kinds
    where runs.is_scored and seems_rare(runs.run_number)
)

select * from candidates where other_run_id <> run_id
