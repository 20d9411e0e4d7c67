with standings as (
    select * from {_standings}
),

freshness as (
    select suites.suite_id, latest.run_id, checks.checked_at,
        case
            when checks.has_failed then 'The last try to read this suite failed.'
            when waiting.reason = 'failed' then 'The last try to read its latest run failed.'
            when {has _sync_suites} and checks.checked_at is null then 'No sync is known to have checked it.'
            when checks.checked_at < current_timestamp - interval '24 hours'
                then 'No sync has checked it for over 24 hours.'
            when standings.is_lagging and not coalesce(waiting.is_skipped, false)
                then 'Its history lags behind its latest run.'
            when {has runs} and checks.lacks_runs then 'Its list of runs is not read yet, so its history may have gaps.'
        end as message
    from {suites} as suites
    left join {latest_runs} as latest on latest.suite_id = suites.suite_id
    left join standings on standings.suite_id = suites.suite_id and standings.standing = 'last'
    left join {_sync_suites?} as checks on checks.suite_id = suites.suite_id
    left join {_sync_runs?} as waiting on waiting.run_id = latest.run_id
),

findings as (
    select suite_id, finding, case when finding = 'collapsed' then 1 else 2 end as priority, run_id, other_run_id,
        since, message
    from {_alarms?} as alarms
    union all
    select suite_id, 'incomplete', 3, run_id, null, ended_at,
        'The last run scored only ' || scored_cases || ' of its ' || (scored_cases + aborted_cases) || ' cases.'
    from standings
    where standing = 'graded' and {is_incomplete()}
    union all
    select suite_id, 'run_failed', 4, run_id, null, ended_at,
        case when status = 'failed' then 'The latest run failed.' else 'The latest run was cancelled.' end
    from standings
    where standing = 'last' and {has_failed()}
    union all
    select suite_id, 'stale', 5, run_id, null, checked_at, message from freshness where message is not null
    union all
    select checks.suite_id, 'stale', 5, null, null, checks.checked_at, 'This suite could not be read yet.'
    from {_sync_suites?} as checks
    left join {suites} as suites on suites.suite_id = checks.suite_id
    where checks.has_failed and suites.suite_id is null
    union all
    select suite_id, 'suite_warning', 6, null, null, null, coalesce(message, code, 'Runtype gave no message.')
    from {warnings}
    union all
    select suite_id, 'failing_cases', 7, run_id, null, ended_at,
        (scored_cases - passed_cases) || ' of ' || scored_cases || ' cases failed in the last scored run.'
    from standings
    where standing = 'scored' and score is not null and passed_cases < scored_cases
    union all
    select suites.suite_id, 'never_ran', 8, null, null, suites.created_at, 'This suite has never run.'
    from {suites} as suites
    left join {latest_runs} as latest on latest.suite_id = suites.suite_id
    where latest.suite_id is null
)

select findings.suite_id, suites.name as suite_name, finding,
    case when priority <= 2 then 'critical' when priority <= 6 then 'warning' else 'info' end as severity,
    run_id, other_run_id, since, message, cast(priority as bigint) as priority
from findings
left join {suites} as suites on suites.suite_id = findings.suite_id
