-- One row per run: its counts and its track.
with choices as (
    select agent_version_id, models, count(*) as uses, min(started_at) as first_at
    from {_run_models}
    where agent_version_id is not null and not coalesce(has_overrides, false)
    group by agent_version_id, models
),

ranked as (
    select agent_version_id, models,
        row_number() over (partition by agent_version_id order by first_at nulls last, models) as by_age,
        row_number() over (partition by agent_version_id order by uses desc, first_at nulls last, models) as by_use
    from choices
),

-- The models of each agent version's earliest run, and of its most frequent choice.
usual as (
    select agent_version_id, string_agg(models, ', ' order by by_age) as models
    from ranked
    where by_age = 1 or by_use = 1
    group by agent_version_id
),

graded as (
    select run_id, suite_id from {runs} as runs
    where exists (select 1 from {case_results} as results where results.run_id = runs.run_id)
)

select runs.*, used.models,
    graded.run_id is not null as has_results,
    graded.run_id is not null and coalesce(runs.scored_cases > 0, false) as is_scored,
    cast(case
        when runs.agent_target_resolution = 'version' then 'version'
        when runs.agent_target_alias <> {live_alias} then 'alias:' || runs.agent_target_alias
        when runs.has_overrides or not lists_overlap(used.models, usual.models)
            then 'model:' || coalesce(runs.override_model, used.models, 'unknown')
        else 'main'
    end as varchar) as track
from {_run_counts} as runs
left join graded on graded.run_id = runs.run_id
left join {_run_models} as used on used.run_id = runs.run_id and used.suite_id = runs.suite_id
left join usual on usual.agent_version_id = runs.agent_version_id
