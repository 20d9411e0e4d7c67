-- One row per run: is quality moving, and at what cost?
with by_model as (
    select run_id, model, count(*) as steps, sum(cost) as cost, sum(prompt_tokens) as prompt_tokens,
        sum(completion_tokens) as completion_tokens, sum(reasoning_tokens) as reasoning_tokens,
        sum(duration_ms) as duration_ms
    from {run_steps}
    group by run_id, model
),

spent as (
    select run_id, sum(steps) as steps, sum(cost) as cost, sum(prompt_tokens) as prompt_tokens,
        sum(completion_tokens) as completion_tokens, sum(reasoning_tokens) as reasoning_tokens,
        sum(duration_ms) as duration_ms, string_agg(model, ', ' order by model) as models
    from by_model
    group by run_id
),

runs as (
    select * from {_run_facts}
),

-- The Wilson interval of k passes in n, as in suite_health.
trials as (
    select run_id, cast(passed_cases as double precision) as k, nullif(scored_cases, 0) as n,
        cast(1.959963984540054 as double precision) as z
    from runs
    where scored_cases > 0 and passed_cases between 0 and scored_cases
),

intervals as (
    select run_id, k, n, (k + z * z / 2) / (n + z * z) as centre,
        z * sqrt(abs(k * (n - k)) / n + z * z / 4) / (n + z * z) as margin
    from trials
)

select
    runs.run_id,
    runs.run_name,
    runs.suite_id,
    runs.suite_name,
    runs.target_type,
    runs.target_id,
    runs.target_name,
    runs.status,
    runs.started_at,
    runs.completed_at,
    runs.score,
    case when k = 0 then 0 else centre - margin end as score_low,
    case when k = n then 1 else centre + margin end as score_high,
    runs.passed_cases,
    runs.scored_cases,
    runs.total_cases,
    runs.strict,
    runs.agent_version_id,
    runs.agent_target_alias,
    runs.evaluator_fingerprint,
    runs.case_manifest_hash,
    runs.is_latest_run,
    coalesce(runs.run_id = runs.baseline_run_id, false) as is_baseline,
    cast(spent.steps as bigint) as steps,
    spent.cost,
    cast(spent.prompt_tokens as bigint) as prompt_tokens,
    cast(spent.completion_tokens as bigint) as completion_tokens,
    cast(spent.reasoning_tokens as bigint) as reasoning_tokens,
    cast(spent.duration_ms as bigint) as step_duration_ms,
    nullif(spent.models, '') as models
from runs
left join intervals on intervals.run_id = runs.run_id
left join spent on spent.run_id = runs.run_id
