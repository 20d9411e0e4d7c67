-- One row per run, run that it is compared to, and case: what broke, and why?
select
    comparisons.run_id,
    comparisons.compared_to,
    comparisons.other_run_id,
    comparisons.suite_id,
    comparisons.suite_name,
    comparisons.started_at,
    comparisons.is_latest_run,
    pairs.result_index,
    pairs.other_result_index,
    pairs.case_id,
    pairs.case_name,
    pairs.tenant_id,
    pairs.change,
    pairs.passed,
    pairs.other_passed,
    reasons.failed_grader,
    reasons.reasoning
from {_case_pairs} as pairs
left join {_comparisons} as comparisons on comparisons.comparison = pairs.comparison
left join {_failure_reasons} as reasons
    on reasons.run_id = comparisons.run_id and reasons.result_index = pairs.result_index
