-- One row per run with results: whether each result has a name of its own, and so can always be paired.
select run_id, count(distinct case_name) = count(*) as are_unique
from {case_results}
group by run_id
