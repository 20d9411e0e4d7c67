-- One row per pair of runs in the input: the counts of its changes, and McNemar's test.
with tallies as (
    -- Each flipped case keeps a row of its own, and all the others share one.
    select {pair},
        count(case when change = 'fixed' then 1 end) as fixed,
        count(case when change = 'regressed' then 1 end) as regressed,
        count(case when change = 'unchanged' then 1 end) as unchanged,
        count(case when change = 'added' then 1 end) as added,
        count(case when change = 'removed' then 1 end) as removed,
        count(case when change = 'redefined' then 1 end) as redefined,
        -- A collapse counts whatever the evaluator, so these two take in the cases whose graders changed.
        count(case when passed is not null and other_passed is not null and not is_reworded then 1 end) as alike,
        count(case when other_passed and not passed and not is_reworded then 1 end) as broke,
        -- These two tell whether only some cases' graders are behind a new evaluator fingerprint.
        count(case
            when change = 'redefined' and is_regraded then 1
            when change in ('added', 'removed') and has_own_graders then 1
        end) as explaining,
        count(case when change in ('fixed', 'regressed', 'unchanged') and coalesce(is_regraded, true) then 1 end)
            as doubtful
    from {case_pairs({input}, _bare_results)} as pairs
    group by {pair},
        case when change in ('fixed', 'regressed') then result_index end
),

-- McNemar's exact test tosses a coin for each of the n flips. Numbering those that went the rarer way
-- gives the k of each term in its tail, apart from k = 0.
series as (
    select tallies.*,
        sum(fixed + regressed) over (partition by {pair}) as n,
        case
            when sum(fixed - regressed) over (partition by {pair}) < 0
                then fixed
            else regressed
        end = 1 as is_rarer,
        row_number() over (
            partition by {pair}, fixed, regressed order by unchanged
        ) as k
    from tallies
),

-- The log of (n choose k) / 2^n, because the number itself overflows with thousands of flips.
terms as (
    select series.*,
        sum(case when is_rarer then ln(cast(n - k + 1 as double precision) / k) end) over (
            partition by {pair} order by is_rarer, k
            rows between unbounded preceding and current row
        ) - n * ln(cast(2 as double precision)) as log_chance
    from series
)

select {pair},
    cast(sum(fixed + regressed + unchanged) as bigint) as paired_cases,
    cast(sum(fixed) as bigint) as fixed, cast(sum(regressed) as bigint) as regressed,
    cast(sum(added) as bigint) as added, cast(sum(removed) as bigint) as removed,
    cast(sum(redefined) as bigint) as redefined,
    cast(sum(alike) as bigint) as alike_cases, cast(sum(broke) as bigint) as broken_cases,
    sum(explaining) > 0 and sum(doubtful) = 0 as is_explained,
    -- Postgres refuses an exp() that underflows.
    2 * sum(case when is_rarer and log_chance > -700 then exp(log_chance) else 0 end)
    + case when max(n) < 1000 then 2 * exp(-max(n) * ln(cast(2 as double precision))) else 0 end as both_tails
from terms
group by {pair}
