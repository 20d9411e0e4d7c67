"""What `status` prints."""

from datetime import UTC, datetime

from ..commands.status import Status
from ..report import Problem
from .output import print_problems, print_table, say


def print_status(status: Status) -> None:
    headers = ["suite", "score", "95% interval", "passed", "scored at", "last run", "warnings"]
    rows = [
        (
            suite["name"] or suite["suite_id"],
            None if suite["score"] is None else f"{suite['score']:.0%}",
            None if suite["score_low"] is None else f"{suite['score_low']:.0%} to {suite['score_high']:.0%}",
            suite["scored_cases"] and f"{suite['passed_cases']} of {suite['scored_cases']}",
            suite["scored_at"] and _moment(suite["scored_at"]),
            suite["last_run_status"] or "never ran",
            suite["warning_count"] or None,
        )
        for suite in status.suites
    ]
    print_table(headers, rows, numeric=["score", "passed", "warnings"]) if rows else say("No suites.")
    say()
    if last := status.last_sync:
        state = "running or killed" if last["status"] == "running" else last["status"]
        say(f"Last sync: {state}, started {_moment(last['started_at'])}, {last['requests']:,} requests.")
        if state != "ok":
            say(f"Last complete sync: {_moment(status.last_ok_at) if status.last_ok_at else 'none'}.")
    print_problems([Problem(**problem) for problem in status.problems], stderr=False)


def _moment(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
