-- The rows of `case_results`. A case that ended in an error before any grader ran did not pass.
select run_id, result_index, suite_id, case_id, case_name, tenant_id, end_user_id, error, output_excerpt,
    _dlt_load_id as load_id, is_scored as has_outcomes, coalesce(has_error, error is not null) as has_error,
    coalesce(passed and (is_scored or not coalesce(has_error, error is not null)), false) as is_pass,
    -- Format 1 stored no signs.
    coalesce(abort_signs, case when is_scored then 0 else 1 end + case when error is null then 0 else 1 end)
        as abort_signs
from {case_results}
