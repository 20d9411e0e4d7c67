"""What `status` prints."""

from datetime import UTC, datetime

from ..commands.status import Status
from ..report import Problem
from ..tables.columns import Row
from ..text import percent, quoted
from .output import print_problems, print_table, say


def print_status(status: Status) -> None:
    _print_findings(status.findings)
    say()
    _print_suites(status.suites)
    say()
    if status.backlog:
        reasons = ", ".join(f"{runs:,} {reason}" for reason, runs in status.backlog.items())
        say(f"Runs still to be read: {reasons}. The view sync_backlog lists them.")
    if last := status.last_sync:
        state = "running or killed" if last["status"] == "running" else last["status"]
        say(f"Last sync: {state}, started {_moment(last['started_at'])}, {last['requests']:,} requests.")
        if state != "ok":
            say(f"Last complete sync: {_moment(status.last_ok_at) or 'none'}.")
    print_problems([Problem(**problem) for problem in status.problems], stderr=False)


def _print_findings(findings: list[Row] | None) -> None:
    if findings is None:
        say("Findings are not available yet. The next sync adds them.")
    elif not findings:
        say("No findings.")
    else:
        rows = [
            (row["severity"], row["finding"], row["suite_name"] or row["suite_id"], _what_happened(row))
            for row in findings
        ]
        print_table(["severity", "finding", "suite", "what happened"], rows)


def _what_happened(finding: Row) -> str:
    error = finding.get("error")  # the view of an earlier release lacks it
    return f"{finding['message']} {quoted(error)}" if error else finding["message"]


def _print_suites(suites: list[Row]) -> None:
    headers = [
        "suite",
        "score",
        "95% interval",
        "passed",
        "track",
        "version",
        "scored at",
        "last run",
        "checked",
    ]
    rows = [
        (
            suite["name"] or suite["suite_id"],
            percent(suite["score"]),
            None
            if suite["score_low"] is None
            else f"{percent(suite['score_low'])} to {percent(suite['score_high'])}",
            suite["scored_cases"] and f"{suite['passed_cases']} of {suite['scored_cases']}",
            suite["track"],
            suite["agent_version_id"],
            _moment(suite["scored_at"]),
            suite["last_run_status"] or "never ran",
            _moment(suite["checked_at"]),
        )
        for suite in suites
    ]
    print_table(headers, rows, numeric=["score", "passed"]) if rows else say("No suites.")


def _moment(moment: datetime | None) -> str | None:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if moment else None
