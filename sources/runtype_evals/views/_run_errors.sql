-- One row per run with results.
select suite_id, run_id, count(case when outcome = 'errored' then 1 end) as errored_cases
from {_results}
group by suite_id, run_id
