-- One row per run that used a model. A run that format 1 stored names its models only in its steps.
select run_id, suite_id, agent_version_id, has_overrides, started_at, models
from {runs}
where models is not null
union all
select runs.run_id, runs.suite_id, runs.agent_version_id, runs.has_overrides, runs.started_at,
    string_agg(distinct steps.model, ', ' order by steps.model)
from {runs} as runs
join {run_steps?} as steps on steps.run_id = runs.run_id
where runs.models is null and steps.model <> ''
group by runs.run_id, runs.suite_id, runs.agent_version_id, runs.has_overrides, runs.started_at
