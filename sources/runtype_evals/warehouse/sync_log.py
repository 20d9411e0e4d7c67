"""Writes a report into `syncs` and `sync_problems`."""

from dataclasses import asdict

from ..report import SyncReport
from ..tables.columns import LOAD_ID
from ..tables.log import SYNC_PROBLEMS, SYNCS
from .connection import SqlClient
from .sql import insert_rows


class SyncLog:
    """Plain SQL instead of a load, so that `ok` is the very last thing that a sync writes."""

    def __init__(self, report: SyncReport) -> None:
        self._report = report
        self._problems_written = 0

    def write(self, sql: SqlClient, load_id: str | None) -> None:
        report = self._report
        ids = {"sync_id": report.sync_id, LOAD_ID.name: load_id or report.sync_id}
        problems = report.problems[self._problems_written :]
        with sql.begin_transaction():
            sql.execute_sql(
                f"delete from {sql.make_qualified_table_name(SYNCS.name)} where sync_id = %s", report.sync_id
            )
            insert_rows(sql, SYNCS.name, [{c.name: getattr(report, c.name) for c in SYNCS.columns} | ids])
            insert_rows(sql, SYNC_PROBLEMS.name, [asdict(problem) | ids for problem in problems])
        self._problems_written += len(problems)
