-- One row per scored run and scored run that it is compared to.
with scored_runs as (
    select run_id, suite_id, suite_name, started_at, is_latest_run, previous_run_id,
        max(case when run_id = baseline_run_id then run_id end) over (partition by suite_id) as baseline_id
    from {_run_facts}
    where run_number is not null
),

candidates as (
    select scored_runs.*, 'previous' as compared_to, previous_run_id as other_run_id from scored_runs
    union all
    select scored_runs.*, 'baseline', baseline_id from scored_runs
)

-- Numbered, because joining and grouping by one integer is much cheaper than by two texts.
select row_number() over (order by run_id, compared_to) as comparison,
    run_id, compared_to, other_run_id, suite_id, suite_name, started_at, is_latest_run
from candidates
where other_run_id <> run_id
