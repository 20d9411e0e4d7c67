-- One row per case result that missed a grader: the miss that explains it best.
with misses as (
    select run_id, suite_id, result_index, grader_index, kind, reasoning,
        row_number() over (
            partition by suite_id, run_id, result_index
            order by
                case when severity = 'soft' then 1 else 0 end,
                case when reasoning is null then 1 else 0 end,
                grader_index nulls last
        ) as preference
    from {grader_results}
    where not passed and coalesce(verdict, '') <> 'insufficient_evidence'
)

select run_id, suite_id, result_index, grader_index, kind as failed_grader, reasoning
from misses
where preference = 1
