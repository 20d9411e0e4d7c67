"""After each sync: which findings opened and closed, and who has yet to hear of it.

Each recipient has its own record of the findings that it knows to be open. What it is told is the
difference between that record and `suite_findings`, so an alert that a kill or a failure held up is
still due at the next sync.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..report import Ending, Finding, Problem, SyncReport
from ..tables.alerts import SYNC_ALERTS
from ..tables.columns import LOAD_ID, Row
from ..text import percent
from ..views import compare_runs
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
_RUNS = """
    select suite_id, run_id, is_current, is_followed, is_latest_run, passed_cases, scored_cases,
        run_number <= baseline_number as is_accepted, {has_expired()} as has_expired
    from {_runs} where SUITES and is_scored order by run_number
"""
_ENDINGS: dict[Ending, str] = {
    "recovered": "A later run has recovered.",
    "baseline": "It was accepted by pinning a baseline.",
    "expired": "It ended by age: too many runs have followed it.",
    "deleted": "The suite was deleted.",
    "gone": "It no longer applies.",
}


def announce(sql: SqlClient, report: SyncReport, recipients: Sequence[Recipient], has_history: bool) -> None:
    """Fills in the report and sends the alerts. That takes one query if no finding has changed."""
    known: dict[str | None, list[Finding]] = {}
    for row in query_rows(sql, _OPEN_AND_KNOWN):
        known.setdefault(row["recipient"], []).append(Finding(**{name: row[name] for name in _FIELDS}))
    now, reported = known.get(None, []), known.get(_REPORT, [])
    critical = [finding for finding in now if finding.severity == "critical"]
    closed = _without(reported, now)
    cleared = {one.id: _in_other_suites(known.get(one.id, []), critical) for one in recipients}
    ended = _explain(sql, {*closed, *(one for some in cleared.values() for one in some)}, report, has_history)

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


def _explain(
    sql: SqlClient, closed: Iterable[Finding], report: SyncReport, has_history: bool
) -> dict[Finding, Finding]:
    """Each closed finding with how it ended. Only a run that passes its test makes that a recovery."""
    ended = {
        one: replace(one, ending="deleted" if one.suite_id in report.suites_deleted else "gone")
        for one in closed
    }
    critical = [one for one in ended if one.severity == "critical"]
    runs = read(sql, _RUNS, {one.suite_id for one in critical}) if critical and has_history else []
    by_id = {run["run_id"]: run for run in runs}
    latest = {run["suite_id"]: run for run in runs if run["is_latest_run"]}
    retests = {
        one: (run["run_id"], str(one.other_run_id))
        for one in critical
        if (run := latest.get(one.suite_id)) and run["run_id"] != one.run_id
    }
    tested = {(row["run_id"], row["other_run_id"]): row for row in compare_runs(sql, retests.values())}
    for one in critical:
        ending = _ending(one, by_id.get(one.run_id), tested.get(retests.get(one, ("", ""))))
        message = _ENDINGS[ending]
        if run := latest.get(one.suite_id):
            passed, scored = run["passed_cases"], run["scored_cases"]
            message += f" The score is now {percent(passed / scored)}: {passed} of {scored} passed."
        ended[one] = replace(one, ending=ending, message=message)
    return ended


def _ending(finding: Finding, run: Row | None, retest: Row | None) -> Ending:
    if run and not run["is_current"]:
        return "deleted"
    if run is None or not run["is_followed"]:
        return "gone"
    if run["is_accepted"]:
        return "baseline"
    if run["has_expired"]:
        return "expired"
    if retest is None or finding.finding in retest["findings"]:
        return "gone"
    # A collapse is tested whatever the evaluator.
    return "recovered" if finding.finding == "collapsed" or retest["verdict"] != "not_comparable" else "gone"
