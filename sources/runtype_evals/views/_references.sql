-- One row per scored run and run that it is held to. Those are on the followed track, with the same `strict`:
-- the run before it, and the oldest of up to ten before it. Pinning a baseline accepts what came before.
with scored as (
    select runs.*, is_followed and run_at is not null as is_reference, run_number >= baseline_number as is_recent
    from {_runs} as runs
    where is_scored and seems_rare(run_number)
),

windows as (
    select scored.*,
        coalesce(
            lag(run_id, 9) over (partition by suite_id, is_strict, is_reference, is_recent order by run_number),
            first_value(run_id) over (partition by suite_id, is_strict, is_reference, is_recent order by run_number)
        ) as oldest_with_it
    from scored
),

held as (
    select windows.*,
        substr(max(case when is_reference then position_text || run_id end) over (
            partition by suite_id, is_strict order by run_number rows between unbounded preceding and 1 preceding
        ), 11) as last_id,
        substr(max(case when is_reference then position_text || oldest_with_it end) over (
            partition by suite_id, is_strict order by run_number rows between unbounded preceding and 1 preceding
        ), 11) as oldest_id,
        cast(substr(max(case when is_reference then position_text || scored_cases end) over (
            partition by suite_id, is_strict order by run_number rows between unbounded preceding and 1 preceding
        ), 11) as bigint) as last_scored_cases
    from windows
)

select run_id, kinds.compared_to, case when kinds.compared_to = 'last' then last_id else oldest_id end as other_run_id,
    suite_id, suite_name, started_at, is_latest_run, track, run_at, is_strict, age,
    is_current and is_followed and run_number > baseline_number as is_watched,
    -- A collapse is sudden, so the older reference counts only if the run before was too small to show one.
    kinds.compared_to = 'last' or 5 * last_scored_cases < 4 * scored_cases as can_collapse
from held
cross join (select 'last' as compared_to union all select 'oldest') as kinds
where last_id is not null and (kinds.compared_to = 'last' or oldest_id <> last_id)
