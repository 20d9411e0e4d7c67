-- The rows of the input, which are pairs of runs, each with its counts, its test and its verdict.
select totals.*,
    cast(fixed - regressed as double precision) / nullif(paired_cases, 0) as delta,
    case when abs(fixed - regressed) <= 1 then 1 else both_tails end as p_value,
    case
        when here.is_strict <> there.is_strict or paired_cases = 0 then 'not_comparable'
        when here.evaluator_fingerprint is distinct from there.evaluator_fingerprint and not is_explained
            then 'not_comparable'
        when both_tails >= 0.05 then 'inconclusive'
        when fixed > regressed then 'improved'
        else 'regressed'
    end as verdict,
    here.is_strict = there.is_strict and {has_halved()} and broken_cases >= 3 as is_collapsed,
    here.passed_cases, here.scored_cases,
    there.passed_cases as other_passed_cases, there.scored_cases as other_scored_cases
from {tallies per {input}} as totals
join {each _run_counts} as here on here.run_id = totals.run_id
join {each _run_counts} as there on there.run_id = totals.other_run_id
