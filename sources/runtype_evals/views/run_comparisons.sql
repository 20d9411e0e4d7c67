select compared.run_id, cast(compared.compared_to as text) as compared_to, compared.other_run_id,
    compared.suite_id, summary.suite_name, summary.started_at, summary.is_latest_run, compared.paired_cases,
    compared.fixed, compared.regressed, compared.added, compared.removed,
    cast(compared.fixed - compared.regressed as double precision) / nullif(compared.paired_cases, 0) as delta,
    compared.p_value, cast(compared.verdict as text) as verdict, summary.track, compared.redefined
from _analysis_comparisons as compared
join run_summary as summary on summary.run_id = compared.run_id
