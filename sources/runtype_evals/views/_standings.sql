-- One row per suite and role: its last `scored` run, its last `graded` run, and its `last` run of all.
-- They come from the followed track. Runtype's latest run stands in where history lacks it or its results.
with roles as (
    select 'scored' as standing union all select 'graded' union all select 'last'
),

chosen as (
    select latest.suite_id, roles.standing, history.track, history.newer_runs,
        history.has_latest and not history.is_latest_elsewhere as is_on_track,
        {has runs} and (
            not coalesce(history.has_latest, false) or history.latest_status <> latest.status
            or (latest.score is not null and not history.has_latest_results)
        ) as is_lagging,
        case
            when history.has_latest is null or not history.has_latest then null
            when not history.is_latest_elsewhere and not history.has_latest_results
                and (roles.standing = 'last' or latest.score is not null) then null
            when roles.standing = 'scored' then history.scored_run_id
            when roles.standing = 'graded' then history.graded_run_id
            else history.last_run_id
        end as known_run_id,
        latest.run_id, latest.status, latest.score, latest.passed_cases, latest.total_cases,
        latest.platform_aborted_cases, latest.started_at, latest.completed_at
    from {latest_runs} as latest
    left join {_suite_history?} as history on history.suite_id = latest.suite_id
    cross join roles
),

picked as (
    select chosen.suite_id, standing, newer_runs, is_lagging,
        case when known.run_id is not null or is_on_track then track end as track,
        coalesce(known.run_id, chosen.run_id) as run_id, known.agent_version_id, known.total_records,
        case when known.run_id is null then chosen.status else known.status end as status,
        case when known.run_id is null then chosen.score else known.score end as score,
        case when known.run_id is null then chosen.passed_cases else known.passed_cases end as passed_cases,
        case when known.run_id is null then chosen.total_cases else known.total_cases end as total_cases,
        case when known.run_id is null then chosen.platform_aborted_cases else known.platform_aborted_cases end
            as platform_aborted_cases,
        case when known.run_id is null then chosen.started_at else known.started_at end as started_at,
        case when known.run_id is null then chosen.completed_at else known.completed_at end as completed_at
    from chosen
    left join {each runs?} as known on known.run_id = chosen.known_run_id
)

select suite_id, standing, run_id, track, newer_runs, is_lagging, agent_version_id, status, score, score_low,
    score_high, passed_cases, scored_cases, aborted_cases, coalesce(completed_at, started_at) as ended_at
from {counts(picked)} as counts
