select cases.case_id, cases.name as case_name, cases.suite_id, suites.suite_name, cases.tenant_id, cases.enabled,
    analysed.runs, analysed.passes,
    cast(analysed.passes as double precision) / nullif(analysed.runs, 0) as pass_rate,
    analysed.flips, analysed.is_failing, analysed.failing_since, analysed.last_run_at, analysed.status,
    suites.followed_track as track
from cases as cases
join _analysis_cases as analysed on analysed.case_id = cases.case_id and analysed.suite_id = cases.suite_id
    and analysed.is_current
join _analysis_suites as suites on suites.suite_id = cases.suite_id
