-- Adds the score's denominator and its 95% Wilson interval to rows that hold Runtype's counts.
-- tables/counts.py checks loaded results against the same denominator.
with denominators as (
    select given.*, cast(1.959963984540054 as double precision) as z,
        case
            when passed_cases is null or total_cases is null then null
            when platform_aborted_cases is not null and score is null then total_cases - platform_aborted_cases
            -- The score may come with only two decimals.
            when total_cases > platform_aborted_cases and abs(
                cast(passed_cases as double precision) / nullif(total_cases - platform_aborted_cases, 0) - score
            ) <= 0.005 then total_cases - platform_aborted_cases
            when score is null and passed_cases = 0 then 0
            when passed_cases > 0 and passed_cases < score * total_cases
                then cast(floor(passed_cases / score + 0.5) as bigint)
            else total_cases
        end as n
    from {input} as given
),

intervals as (
    select denominators.*,
        case when n > 0 and passed_cases between 0 and n then (passed_cases + z * z / 2) / (n + z * z) end as centre,
        z * sqrt(abs(cast(passed_cases as double precision) * (n - passed_cases) / nullif(n, 0)) + z * z / 4)
            / (n + z * z) as margin
    from denominators
)

select intervals.*, n as scored_cases,
    -- Aborted cases may be missing from the scores and from their total, but not from `totalRecords`.
    case when total_records > total_cases then total_records else total_cases end - n as aborted_cases,
    case when centre is null then null when passed_cases = 0 then 0 else centre - margin end as score_low,
    case when centre is null then null when passed_cases = n then 1 else centre + margin end as score_high
from intervals
