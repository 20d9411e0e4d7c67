-- One row per run with steps.
select suite_id, run_id, count(*) as steps, count(*) - count(cost) as unpriced_steps, sum(cost) as cost,
    cast(sum(prompt_tokens) as bigint) as prompt_tokens,
    cast(sum(completion_tokens) as bigint) as completion_tokens,
    cast(sum(reasoning_tokens) as bigint) as reasoning_tokens,
    cast(sum(duration_ms) as bigint) as step_duration_ms
from {run_steps}
group by suite_id, run_id
