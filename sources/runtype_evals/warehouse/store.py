"""Takes a sync's memory from the destination, and commits batches together with it."""

from collections.abc import Iterator
from typing import Any

import dlt
from dlt.destinations.job_client_impl import SqlJobClientBase
from dlt.extract import DltSource

from ..configuration import NAME
from ..errors import DestinationError
from ..incremental.memory import Memory
from ..report import SyncReport
from ..tables import DATA_TABLES, LOG_TABLES
from ..tables.columns import Table
from ..views import update_views
from .batch import Batch
from .catalog import refuse_foreign_tables
from .connection import SqlClient, Warehouse
from .layout import DLT_STATE_TABLE, Layout, create_missing, is_complete, read_layout, reset_staging
from .locks import Lock
from .repair import repair_memory
from .resources import table_resources
from .seal import SEAL, Seal, break_seal, is_broken, measure, read_seal, tables_that_lost_rows, write_seal
from .sync_log import SyncLog

# Under the pipeline's name, where they win over what the user has set for pipelines in general.
_DLT_OPTIONS = {
    f"{NAME}.load.raise_on_failed_jobs": True,
    f"{NAME}.load.delete_completed_jobs": True,
}


class Store:
    def __init__(
        self, warehouse: Warehouse, lock: Lock, tables: tuple[Table, ...], report: SyncReport
    ) -> None:
        self._warehouse = warehouse
        self._pipeline = warehouse.pipeline
        self._lock = lock
        self._tables = (*tables, *LOG_TABLES, SEAL)
        self._report = report
        self._log = SyncLog(report)
        self._layout: Layout = {}
        self._seal: Seal = {}  # the tables as this sync last saw them
        self._is_sealed = False
        self._damaged: set[str] = set()
        self._is_staging_reset = False
        self._load_id: str | None = None
        self._stored_state: dict[str, Any] = {}
        self.memory = Memory()
        if warehouse.may_exist:
            with warehouse.session() as client:
                self._restore(client)

    def commit(self, batch: Batch, *, finish: bool = False) -> None:
        with dlt.config.values(_DLT_OPTIONS), self._warehouse.session() as client:
            sql = client.sql_client
            self._lock.check()
            self._warehouse.adapter.allow_compaction(sql, finish and self._load_id is None)
            if batch.parts or not self._is_sealed:
                self._change_tables(sql, batch)
            elif self._state() != self._stored_state:
                self._load(sql, batch)
            batch.parts.clear()  # dlt's objects refer to the batch until the garbage collector comes by
            if finish:
                update_views(sql, set(self._layout))
                self._report.finish("partial" if self._report.errors else "ok")
                self._log.write(sql, self._load_id)

    def log_failure(self) -> None:
        if is_complete(self._layout, LOG_TABLES):
            with self._warehouse.session(patient=False) as client:
                self._log.write(client.sql_client, self._load_id)

    def _restore(self, client: SqlJobClientBase) -> None:
        sql = client.sql_client
        self._layout = read_layout(client)
        refuse_foreign_tables(self._layout)
        if not self._layout:
            return
        sealed = read_seal(sql) if SEAL.name in self._layout else {}
        if is_broken(sealed):
            # Before measuring: this waits for statements that a killed sync left running on the server.
            reset_staging(sql, drop=DATA_TABLES)
        self._seal = self._measure(sql)
        self._pipeline.sync_destination()
        state = self._pipeline.state.get("sources", {}).get(NAME, {})
        self.memory = Memory.read(state)
        self._stored_state = self._state()
        self._is_sealed = bool(state) and sealed == self._seal and is_complete(self._layout, self._tables)
        if not self._is_sealed:
            self._damaged = tables_that_lost_rows(sealed, self._seal)
            repair_memory(self.memory, sql, self._layout, self._damaged)

    def _change_tables(self, sql: SqlClient, batch: Batch) -> None:
        if self._measure(sql) != self._seal:
            raise DestinationError(f"Something else wrote to {self._warehouse} during this sync. Sync again.")
        if not is_complete(self._layout, self._tables):
            self._layout = create_missing(self._warehouse, self._tables)
            self._seal = self._measure(sql)
        before = self._seal
        for table, part in list(batch.parts.items()):
            if before[table.name].row_count == 0 and not any(map(len, part.values())):
                del batch.parts[table]  # nothing to add and nothing to remove
        break_seal(sql, before, self._damaged)
        if not self._is_staging_reset:
            reset_staging(sql)
            self._is_staging_reset = True
        self._load(sql, batch)
        if batch.parts:
            with sql.with_staging_dataset():
                sql.truncate_tables(*(table.name for table in batch.parts))
        self._seal = self._measure(sql)
        write_seal(sql, self._seal)
        self._is_sealed, self._damaged = True, set()
        for table, part in batch.parts.items():
            added = (self._seal[table.name].row_count or 0) - (before[table.name].row_count or 0)
            self._report.rows[table.name] += sum(map(len, part.values())) if table.replaced_by else added

    def _load(self, sql: SqlClient, batch: Batch) -> None:
        def changes() -> Iterator[Batch]:
            yield batch
            self.memory.write(dlt.current.source_state())

        self._log.write(sql, self._load_id)  # first, or a problem that is named only once could be lost
        # With no rows to write, any one resource can carry the state.
        resources = table_resources(batch.parts or self._tables[:1], changes)
        self._pipeline.extract(DltSource(dlt.Schema(NAME), NAME, resources))
        self._pipeline.normalize()
        self._load_id = next(iter(self._pipeline.load().loads_ids), self._load_id)
        self._stored_state = self._state()
        sql.execute_sql(
            f"delete from {sql.make_qualified_table_name(DLT_STATE_TABLE)} "
            "where pipeline_name = %s and version < %s",
            NAME,
            self._pipeline.state["_state_version"],
        )

    def _state(self) -> dict[str, Any]:
        state: dict[str, Any] = {}
        self.memory.write(state)
        return state

    def _measure(self, sql: SqlClient) -> Seal:
        return measure(sql, (table.name for table in DATA_TABLES if table.name in self._layout))
