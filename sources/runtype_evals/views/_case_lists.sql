-- One row per run and case on either side of a match: the run's results (0) and its suite's cases today (1).
select run_id, suite_id, 0 as side, result_index, case_id, case_name, passed
from {_results}
union all
select runs.run_id, runs.suite_id, 1,
    row_number() over (partition by runs.suite_id, runs.run_id order by cases.case_id), cases.case_id, cases.name, null
from {runs} as runs
join {cases} as cases on cases.suite_id = runs.suite_id
