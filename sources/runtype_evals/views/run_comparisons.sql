-- One row per run and run that it is compared to: is it a regression, or noise?
with tallies as (
    -- Each flipped case keeps a row of its own, and all the others share one.
    select comparison,
        count(case when change = 'fixed' then 1 end) as fixed,
        count(case when change = 'regressed' then 1 end) as regressed,
        count(case when change = 'unchanged' then 1 end) as unchanged,
        count(case when change = 'added' then 1 end) as added,
        count(case when change = 'removed' then 1 end) as removed
    from {_case_pairs}
    group by comparison, case when passed <> other_passed then result_index end
),

totals as (
    select comparison, cast(sum(fixed) as bigint) as fixed, cast(sum(regressed) as bigint) as regressed,
        cast(sum(fixed + regressed) as bigint) as n, cast(sum(unchanged) as bigint) as unchanged,
        cast(sum(added) as bigint) as added, cast(sum(removed) as bigint) as removed
    from tallies
    group by comparison
),

-- McNemar's exact test tosses a coin for each of the n flips. Numbering those that went the rarer way
-- gives the k of each term in its tail, apart from k = 0.
series as (
    select tallies.comparison, totals.n,
        row_number() over (partition by tallies.comparison order by totals.n) as k
    from tallies
    join totals on totals.comparison = tallies.comparison
    where case when totals.fixed < totals.regressed then tallies.fixed else tallies.regressed end = 1
),

-- The log of (n choose k) / 2^n, because the number itself overflows with thousands of flips.
terms as (
    select comparison,
        sum(ln(cast(n - k + 1 as double precision) / k))
            over (partition by comparison order by k rows between unbounded preceding and current row)
        - n * ln(cast(2 as double precision)) as log_chance
    from series
    union all
    select comparison, -n * ln(cast(2 as double precision)) from totals
),

tests as (
    -- Postgres refuses an exp() that underflows.
    select comparison, 2 * sum(case when log_chance > -700 then exp(log_chance) else 0 end) as both_tails
    from terms
    group by comparison
)

select
    comparisons.run_id,
    comparisons.compared_to,
    comparisons.other_run_id,
    comparisons.suite_id,
    comparisons.suite_name,
    comparisons.started_at,
    comparisons.is_latest_run,
    totals.n + totals.unchanged as paired_cases,
    totals.fixed,
    totals.regressed,
    totals.added,
    totals.removed,
    cast(totals.fixed - totals.regressed as double precision)
        / nullif(totals.n + totals.unchanged, 0) as delta,
    case when abs(totals.fixed - totals.regressed) <= 1 then 1 else tests.both_tails end as p_value,
    case
        when runs.evaluator_fingerprint is distinct from others.evaluator_fingerprint
            or runs.strict is distinct from others.strict then 'not_comparable'
        when tests.both_tails >= 0.05 then 'inconclusive'
        when totals.fixed > totals.regressed then 'improved'
        else 'regressed'
    end as verdict
from {_comparisons} as comparisons
join totals on totals.comparison = comparisons.comparison
join tests on tests.comparison = comparisons.comparison
join {runs} as runs on runs.run_id = comparisons.run_id
join {runs} as others on others.run_id = comparisons.other_run_id
