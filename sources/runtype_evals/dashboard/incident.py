"""The incident page: what changed, the cases that broke, and whose they are."""

from ..tables.columns import Row
from ..views.reader import Reader, grouped
from ..warehouse.sql import marks
from .charts import run_charts
from .reading import Page
from .records import INCIDENTS_OF_SUITE, read_deployments, read_failures, read_runs, read_suites

_STRIP_RUNS = 20
_RUNS_AFTER_THE_END = 3

_INCIDENT = "select * from {incidents} where incident_id = %s"
_NOTES = "select notes from {agent_versions} where agent_version_id = %s"
_CASES = """
    select members.*, cases.name, cases.enabled, cases.case_id is null as is_deleted
    from {incident_cases} as members
    left join {cases} as cases on cases.case_id = members.case_id and cases.suite_id = members.suite_id
    where members.incident_id = %s order by members.is_failing desc, members.case_key
"""
_RESULTS = """
    select case_key, run_id, result_index, outcome from {{_analysis_results}}
    where suite_id = %s and run_id in ({run_ids})
        and case_key in (select case_key from {{incident_cases}} where incident_id = %s)
    order by passed desc nulls first
"""
_TENANTS = """
    select tenant_id, count(*) as cases, count(case when is_failing then 1 end) as failing_cases
    from {incident_cases} where incident_id = %s and tenant_id is not null
    group by tenant_id order by 3 desc, 2 desc, 1
"""


def read_incident(reader: Reader, incident_id: str) -> Page | None:
    incident = reader.row(_INCIDENT, incident_id)
    suite = incident and read_suites(reader, incident["suite_id"]).get(incident["suite_id"])
    if not (incident and suite):
        return None
    runs, deployments = read_runs(reader, suite["suite_id"]), read_deployments(reader, suite)
    before, started = runs.get(incident["last_good_run_id"]), runs.get(incident["started_run_id"])
    ended = runs.get(incident["ended_run_id"])
    followed = [run for run in runs.values() if run["is_followed"] and run["is_scored"]]
    if not (before and started and followed):  # they were forgotten, and the analysis has yet to catch up
        return None
    last = followed.index(ended) if ended in followed else len(followed) - 1
    strip_runs = followed[: last + 1 + _RUNS_AFTER_THE_END][-_STRIP_RUNS:]
    telling_runs = started["run_id"], incident["detected_run_id"], followed[last]["run_id"]
    incidents = reader.rows(INCIDENTS_OF_SUITE, suite["suite_id"])
    return {
        "incident": incident,
        "other_open": [other for other in incidents if not other["ending"] and other != incident],
        "suite": suite,
        "before": before,
        "started": started,
        "detected": runs.get(incident["detected_run_id"]),
        "ended": ended,
        "deployment": _last_deployment(deployments, started),
        "notes": reader.row(_NOTES, started["agent_version_id"] or "").get("notes"),
        "charts": run_charts(suite, runs, deployments, incidents, around=started),
        "strip_runs": strip_runs,
        "cases": _read_cases(reader, incident, strip_runs, telling_runs),
        "tenants": reader.rows(_TENANTS, incident_id),
    }


def _last_deployment(deployments: list[Row], run: Row) -> Row | None:
    """Of the run's version, before the run."""
    own = [row for row in deployments if row["agent_version_id"] == run["agent_version_id"]]
    return next((row for row in reversed(own) if run["run_at"] and row["started_at"] <= run["run_at"]), None)


def _read_cases(
    reader: Reader, incident: Row, strip_runs: list[Row], telling_runs: tuple[str, ...]
) -> list[Row]:
    """Each has its results in `strip_runs`, and its last failure in `telling_runs`."""
    suite_id, incident_id = incident["suite_id"], incident["incident_id"]
    query, run_ids = _RESULTS.format(run_ids=marks(strip_runs)), (run["run_id"] for run in strip_runs)
    results = grouped("case_key", reader.rows(query, suite_id, *run_ids, incident_id))
    misses = (row for row in read_failures(reader, suite_id, *telling_runs) if row["outcome"] != "aborted")
    failures, cases = {row["case_key"]: row for row in misses}, reader.rows(_CASES, incident_id)
    for case in cases:
        case["failure"] = failures.get(case["case_key"])
        case["results"] = {result["run_id"]: result for result in results[case["case_key"]]}
    return cases
