"""`syncs` and `sync_problems`: writes a report into them."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict

from ..report import SyncReport
from ..tables.columns import LOAD_ID, Row, Table
from ..tables.log import SYNC_PROBLEMS, SYNCS
from .adapters.dialect import SqlClient
from .sql import execute, insert_rows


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
