-- One row per case result, with what its steps cost.
with records as (
    select suite_id, run_id, record_name, sum(cost) as cost, cast(sum(duration_ms) as bigint) as duration_ms,
        nullif(string_agg(distinct model, ', ' order by model), '') as models
    from {run_steps?} as steps
    group by suite_id, run_id, record_name
    having coalesce(min(record_id) = max(record_id), true)
)

select results.*, records.cost, records.duration_ms, records.models
from {_explained_results} as results
left join {_unique_names} as names
    on names.run_id = results.run_id and names.suite_id = results.suite_id and names.case_name = results.case_name
left join records
    on records.run_id = results.run_id and records.suite_id = results.suite_id and records.record_name = names.case_name
