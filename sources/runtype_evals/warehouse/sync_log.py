"""`syncs` and `sync_problems`: writing a report into them, and reading the last one back."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from datetime import datetime

from ..report import SyncReport
from ..tables.columns import LOAD_ID, Row, Table
from ..tables.log import SYNC_PROBLEMS, SYNCS
from .adapters.dialect import SqlClient
from .sql import execute, insert_rows, query_rows

_LAST_SYNC = """
    select sync_id, started_at, finished_at, status, requests, suites_checked, suites_changed, suites_left
    from {syncs} order by started_at desc limit 1
"""
_LAST_OK = "select max(finished_at) as finished_at from {syncs} where status = 'ok'"
_PROBLEMS = """
    select suite_id, run_id, severity, message from {sync_problems}
    where sync_id = %s order by severity, suite_id nulls first, run_id, message
"""


@dataclass(frozen=True)
class LastSync:
    last_sync: Row | None = None
    last_ok_at: datetime | None = None
    problems: list[Row] = field(default_factory=list)


def read_last_sync(sql: SqlClient) -> LastSync:
    for last in query_rows(sql, _LAST_SYNC):
        last_ok_at = query_rows(sql, _LAST_OK)[0]["finished_at"]
        return LastSync(last, last_ok_at, query_rows(sql, _PROBLEMS, last["sync_id"]))
    return LastSync()


class SyncLog:
    """Plain SQL instead of a load, so that `ok` is the very last thing that a sync writes."""

    def __init__(self, report: SyncReport, withhold: Callable[[dict[Table, list[Row]]], None]) -> None:
        self._report, self._withhold = report, withhold
        self._problems_written = 0
        self._may_have_row = False

    def write(self, sql: SqlClient, load_id: str | None) -> None:
        report = self._report
        ids = {"sync_id": report.sync_id, LOAD_ID.name: load_id or report.sync_id}
        problems = [asdict(problem) | ids for problem in report.problems[self._problems_written :]]
        self._withhold({SYNC_PROBLEMS: problems})
        is_one_statement = not (self._may_have_row or problems)
        with nullcontext() if is_one_statement else sql.begin_transaction():
            if self._may_have_row:
                execute(sql, "delete from {syncs} where sync_id = %s", report.sync_id)
            self._may_have_row = True
            insert_rows(sql, SYNCS.name, [{c.name: getattr(report, c.name) for c in SYNCS.columns} | ids])
            insert_rows(sql, SYNC_PROBLEMS.name, problems)
        self._problems_written += len(problems)
