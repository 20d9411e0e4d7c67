"""After each sync: which findings opened and closed, and who has yet to hear of it.

Each recipient has its own record of the findings that it knows to be open. What it is told is the
difference between that record and `suite_findings`, so an alert that a kill or a failure held up is
still due at the next sync.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from ..report import Ending, Finding, Problem, SyncReport
from ..tables.alerts import SYNC_ALERTS
from ..tables.columns import LOAD_ID
from ..text import percent
from ..warehouse.connection import SqlClient
from ..warehouse.sql import execute, id_lists, insert_rows, query_rows
from .alert_text import compose
from .history import read
from .notify import Recipient

_REPORT = "report"
_FIELDS = [column.name for column in SYNC_ALERTS.columns if column.name != "recipient"]
_OPEN_AND_KNOWN = f"""
    select cast(null as varchar) as recipient, priority, {", ".join(_FIELDS)} from {{suite_findings}}
    union all
    select recipient, 0, {", ".join(_FIELDS)} from {{_sync_alerts}}
    order by priority, severity, suite_name, suite_id, finding, message
"""
_INCIDENTS = """
    select * from (
        select incidents.suite_id, started_run_id, ending, passed_cases, scored_cases
        from {incidents} as incidents
        join {_analysis_suites} as suites on suites.suite_id = incidents.suite_id
    ) as ended where SUITES and ending is not null
"""
_ENDINGS: dict[Ending, str] = {
    "recovered": "A later run has recovered.",
    "baseline": "It was accepted by pinning a baseline.",
    "removed": "Its failing cases were deleted or disabled.",
    "deleted": "The suite was deleted.",
    "gone": "It no longer applies.",
}


def announce(sql: SqlClient, report: SyncReport, recipients: Sequence[Recipient]) -> None:
    """Fills in the report and sends the alerts. That takes one query if no finding has changed."""
    known: dict[str | None, list[Finding]] = {}
    for row in query_rows(sql, _OPEN_AND_KNOWN):
        known.setdefault(row["recipient"], []).append(Finding(**{name: row[name] for name in _FIELDS}))
    now, reported = known.get(None, []), known.get(_REPORT, [])
    critical = [finding for finding in now if finding.severity == "critical"]
    closed = _without(reported, now)
    cleared = {one.id: _in_other_suites(known.get(one.id, []), critical) for one in recipients}
    ended = _explain(sql, {*closed, *(one for some in cleared.values() for one in some)}, report)

    for recipient in recipients:
        told = known.get(recipient.id, [])
        raised = _in_other_suites(critical, told)
        if raised or cleared[recipient.id]:
            alert = compose(raised, [ended[one] for one in cleared[recipient.id]], recipient.longest_body)
            if failure := recipient.send(alert):
                message = f"The alert to {recipient} was not delivered: {failure}. The next sync tries again."
                report.problems.append(Problem(message))
                continue
        _record(sql, recipient.id, told, critical, report.sync_id)
    report.findings_opened, report.findings_closed = _without(now, reported), [ended[one] for one in closed]
    _record(sql, _REPORT, reported, now, report.sync_id)


def _identity(finding: Finding) -> tuple[str | None, ...]:
    """A finding stays the same one while its numbers move. A suite can have several of Runtype's warnings."""
    if finding.severity == "critical":
        return finding.suite_id, "incident", finding.run_id
    return finding.suite_id, finding.finding, finding.message if finding.finding == "suite_warning" else None


def _without(findings: list[Finding], others: list[Finding]) -> list[Finding]:
    identities = set(map(_identity, others))
    return [finding for finding in findings if _identity(finding) not in identities]


def _in_other_suites(findings: list[Finding], others: list[Finding]) -> list[Finding]:
    suite_ids = {other.suite_id for other in others}
    return [finding for finding in findings if finding.suite_id not in suite_ids]


def _record(sql: SqlClient, recipient: str, before: list[Finding], now: list[Finding], sync_id: str) -> None:
    def essentials(findings: list[Finding]) -> set[tuple[str, object]]:
        # How a critical finding ended is worked out from its runs, so those are kept current.
        return {
            (one.suite_id, replace(one, message="") if one.severity == "critical" else _identity(one))
            for one in findings
        }

    changed = {suite_id for suite_id, _ in essentials(before) ^ essentials(now)}
    if not changed:
        return
    outdated = sorted(changed & {finding.suite_id for finding in before})
    rows = [
        {"recipient": recipient, **{name: getattr(one, name) for name in _FIELDS}, LOAD_ID.name: sync_id}
        for one in now
        if one.suite_id in changed
    ]
    with sql.begin_transaction():
        for listed, some in id_lists(outdated):
            statement = f"delete from {{_sync_alerts}} where recipient = %s and suite_id in {listed}"
            execute(sql, statement, recipient, *some)
        insert_rows(sql, SYNC_ALERTS.name, rows)


def _explain(sql: SqlClient, closed: Collection[Finding], report: SyncReport) -> dict[Finding, Finding]:
    """Each closed finding with how it ended. Only an incident can end in a recovery."""
    critical_suites = {finding.suite_id for finding in closed if finding.severity == "critical"}
    incidents = read(sql, _INCIDENTS, critical_suites) if critical_suites else []
    by_start = {incident["started_run_id"]: incident for incident in incidents}
    ended = {}
    for finding in closed:
        ending: Ending = "deleted" if finding.suite_id in report.suites_deleted else "gone"
        message = finding.message
        if finding.severity == "critical":
            incident = by_start.get(finding.run_id, {})
            ending = incident.get("ending", ending)
            message = _ENDINGS[ending]
            if scored := incident.get("scored_cases"):
                passed = incident["passed_cases"]
                message += f" The score is now {percent(passed / scored)}: {passed} of {scored} passed."
        ended[finding] = replace(finding, ending=ending, message=message)
    return ended
