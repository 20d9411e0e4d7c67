"""Takes a sync's memory from the destination, and commits batches together with it."""

from collections.abc import Iterator
from contextlib import contextmanager

import dlt
from dlt.common.schema.utils import new_table, pipeline_state_table
from dlt.destinations.job_client_impl import SqlJobClientBase
from dlt.extract import DltSource
from pydantic_core import to_jsonable_python

from ..configuration import NAME
from ..errors import DestinationError
from ..incremental.memory import Memory
from ..report import SyncReport
from ..tables import CURRENT_TABLES, DATA_TABLES, HISTORY_TABLES, LOG_TABLES
from ..tables.columns import Row, Table
from ..tables.current import SUITES
from ..tables.history import REVIEWS, RUNS
from ..views import update_views
from .batch import Batch
from .connection import SqlClient, Warehouse, existing_tables
from .locks import Lock
from .resources import column_hints, table_resources
from .seal import BROKEN, SEAL, Imprint, Seal, lost_rows, measure, read_seal, write_seal
from .sql import distinct_rows
from .sync_log import SyncLog

_BOOKKEEPING = (*LOG_TABLES, SEAL)
_DLT_TABLES = ("_dlt_loads", "_dlt_version", "_dlt_pipeline_state")
_DLT_OPTIONS = {
    "restore_from_destination": True,
    "load.delete_completed_jobs": True,
    "destination.snowflake.keep_staged_files": False,  # or every row ever loaded would stay in a stage
}


class Store:
    def __init__(
        self, warehouse: Warehouse, lock: Lock, tables: tuple[Table, ...], report: SyncReport
    ) -> None:
        self._warehouse = warehouse
        self._pipeline = warehouse.pipeline
        self._lock = lock
        self._tables = tables
        self._report = report
        self._log = SyncLog(report)
        self._present: dict[str, set[str]] = {}
        self._seal: Seal = {}  # the tables as this sync last saw them
        self._damaged: set[str] = set()
        self._is_sealed = False
        self._is_staging_checked = False
        self._load_id: str | None = None
        self.memory = Memory()
        if warehouse.may_exist:
            with self._session() as client:
                self._restore(client)

    def commit(self, batch: Batch, *, finish: bool = False) -> None:
        with self._session() as client:
            sql = client.sql_client
            self._lock.check()
            self._load(client, batch)
            if finish:
                update_views(sql, set(self._present))
                self._report.finish("partial" if self._report.errors else "ok")
                self._log.write(sql, self._load_id)

    def log_failure(self) -> None:
        if all(table.name in self._present for table in LOG_TABLES):
            with self._warehouse.session(patient=False) as client:
                self._log.write(client.sql_client, self._load_id)

    @contextmanager
    def _session(self) -> Iterator[SqlJobClientBase]:
        with dlt.config.values(_DLT_OPTIONS), self._warehouse.session() as client:
            yield client

    def _restore(self, client: SqlJobClientBase) -> None:
        sql = client.sql_client
        names = [*(table.name for table in (*DATA_TABLES, *_BOOKKEEPING)), *_DLT_TABLES]
        self._present = existing_tables(client, names)
        if not self._present:
            return
        sealed = read_seal(sql) if SEAL.name in self._present else {}
        if any(imprint.newest_load_id == BROKEN for imprint in sealed.values()):
            # Before measuring: this waits for statements that a killed sync left running on the server.
            _drop_staging_tables(sql, [table.name for table in DATA_TABLES])
        self._seal = self._measure(sql)
        self._pipeline.sync_destination()
        state = self._pipeline.state.get("sources", {}).get(NAME, {})
        self.memory = Memory.read(state)
        self._is_sealed = bool(state) and sealed == self._seal
        if not self._is_sealed:
            self._damaged = {
                table.name for table in HISTORY_TABLES if lost_rows(sealed, self._seal, table.name)
            }
            for table in HISTORY_TABLES:
                if table.name in self._damaged and table.name in self.memory.marks:
                    self.memory.begin_table(table)
            self.memory.distrust(*self._what_tables_hold(sql))

    def _what_tables_hold(self, sql: SqlClient) -> tuple[list[Row], list[Row], list[Row]]:
        def rows(table: Table, *columns: str) -> list[Row]:
            names = [name for name in columns if name in self._present.get(table.name, ())]
            return distinct_rows(sql, table.name, names) if "suite_id" in names else []

        suites = rows(SUITES, "suite_id", "agent_id", "flow_id")
        suites += [row for table in CURRENT_TABLES for row in rows(table, "suite_id")]
        runs = rows(RUNS, *(column.name for column in RUNS.columns if column.data_type != "json"))
        return suites, to_jsonable_python(runs), rows(REVIEWS, "suite_id", "run_id")

    def _measure(self, sql: SqlClient) -> Seal:
        return measure(sql, (table.name for table in DATA_TABLES if table.name in self._present))

    def _load(self, client: SqlJobClientBase, batch: Batch) -> None:
        sql = client.sql_client
        changes_tables = bool(batch.parts) or not self._is_sealed
        if changes_tables and self._measure(sql) != self._seal:
            raise DestinationError(f"Something else wrote to {self._warehouse} during this sync. Sync again.")
        changes_tables |= self._create_missing_tables()
        if changes_tables:
            counts = {
                name: None if name in self._damaged else count for name, (count, _) in self._seal.items()
            }
            write_seal(sql, {name: Imprint(count, BROKEN) for name, count in counts.items()})
        if batch.parts and not self._is_staging_checked:
            # dlt takes a stored schema version as proof that its staging tables exist.
            _drop_staging_tables(sql, ["_dlt_version"])
            self._is_staging_checked = True
        if changes_tables or self._report.problems:  # a problem that is named only once must not be lost
            self._log.write(sql, self._load_id)

        self._pipeline.extract(self._source(batch))
        self._pipeline.normalize()
        self._load_id = next(iter(self._pipeline.load().loads_ids), self._load_id)

        sql.execute_sql(
            f"delete from {sql.make_qualified_table_name('_dlt_pipeline_state')} "
            "where pipeline_name = %s and version < %s",
            NAME,
            self._pipeline.state["_state_version"],
        )
        if batch.parts:
            with sql.with_staging_dataset():
                sql.truncate_tables(*(table.name for table in batch.parts))
        if changes_tables:
            self._renew_seal(sql, batch)

    def _renew_seal(self, sql: SqlClient, batch: Batch) -> None:
        before, self._seal = self._seal, self._measure(sql)
        write_seal(sql, self._seal)
        self._is_sealed, self._damaged = True, set()
        for table, part in batch.parts.items():
            added = (self._seal[table.name].row_count or 0) - (before[table.name].row_count or 0)
            self._report.rows[table.name] += sum(map(len, part.pieces)) if table.replaced_by else added

    def _source(self, batch: Batch) -> DltSource:
        def batches() -> Iterator[Batch]:
            yield batch
            self.memory.write(dlt.current.source_state())

        # With nothing to write, one resource is enough to carry the state.
        resources = table_resources(batch.parts or self._tables[:1], batches)
        return DltSource(dlt.Schema(NAME), NAME, resources)

    def _create_missing_tables(self) -> bool:
        """dlt would create only tables that get rows, and never one that it has created before."""
        tables = (*self._tables, *_BOOKKEEPING)
        columns = {table.name: {column.name for column in table.stored_columns} for table in tables}
        has_all_columns = all(self._present.get(name, set()) >= wanted for name, wanted in columns.items())
        if has_all_columns and self._present.keys() >= set(_DLT_TABLES):
            return False
        with self._warehouse.session(_schema_of(tables)) as client:
            client.initialize_storage()
            client.update_stored_schema(force=True)
        self._present |= columns | {name: set() for name in _DLT_TABLES}
        self._seal = {table.name: Imprint(0, None) for table in self._tables} | self._seal
        return True


def _schema_of(tables: tuple[Table, ...]) -> dlt.Schema:
    """Under its own name, so that it never passes for the version that the loads use."""
    schema = dlt.Schema(f"{NAME}_tables")
    schema.update_table(pipeline_state_table(add_dlt_id=True))
    for table in tables:
        declared = new_table(table.name, columns=list(column_hints(table).values()))
        schema.update_table(declared | {"description": table.description})
    schema._bump_version()
    return schema


def _drop_staging_tables(sql: SqlClient, names: list[str]) -> None:
    with sql.with_staging_dataset():
        if sql.has_dataset():
            sql.drop_tables(*{*names, "_dlt_version"})
