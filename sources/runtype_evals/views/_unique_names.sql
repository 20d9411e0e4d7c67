-- One row per run and name that only one of its results has. Steps carry no case id, only such a name.
select suite_id, run_id, case_name
from {case_results}
group by suite_id, run_id, case_name
having count(*) = 1
