with tested as (
    select runs.suite_id, runs.agent_version_id, count(*) as runs,
        cast(sum(runs.passed_cases) as double precision) / sum(analysed.scored_cases) as score,
        avg(case when analysed.unpriced_steps = 0 then analysed.cost_per_case end) as cost_per_case
    from runs as runs
    join _analysis_runs as analysed on analysed.run_id = runs.run_id and analysed.suite_id = runs.suite_id
    where analysed.is_scored and not coalesce(runs.has_overrides, false)
    group by runs.suite_id, runs.agent_version_id
)

select suites.suite_id, periods.agent_id, periods.agent_version_id, versions.version_number, versions.label,
    periods.started_at as live_from, periods.ended_at as live_until, coalesce(tested.runs, 0) as runs,
    tested.score, tested.cost_per_case, suites.suite_name
from _analysis_suites as suites
join _analysis_receipts as receipts on receipts.suite_id = suites.suite_id
join alias_periods as periods on periods.agent_id = suites.target_id and periods.alias = lower(receipts.live_alias)
left join agent_versions as versions on versions.agent_version_id = periods.agent_version_id
left join tested on tested.suite_id = suites.suite_id and tested.agent_version_id = periods.agent_version_id
