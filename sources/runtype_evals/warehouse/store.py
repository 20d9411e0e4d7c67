"""Loads a sync's batches, each with its bookkeeping, and checks at the end that all of it arrived."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dlt
from dlt.extract import DltResource, DltSource

from ..configuration import NAME
from ..errors import DestinationError
from ..reconcile.facts import FORMAT, Account
from ..report import SyncReport
from ..tables import DATA_TABLES, LOG_TABLES
from ..tables.alerts import SYNC_ALERTS
from ..tables.bookkeeping import BOOKKEEPING_TABLES, SYNC_ACCOUNT, SYNC_RUNS, SYNC_SUITES
from ..tables.columns import LOAD_ID, Table
from ..tables.history import RUN_TABLES
from .batch import Batch, Part, to_arrow
from .catalog import refuse_foreign_tables
from .connection import SqlClient, Warehouse
from .dataset import Dataset
from .fact_rows import bookkeeping_rows, moment
from .layout import (
    DLT_STATE_TABLE,
    FORMAT_1_SEAL,
    column_hints,
    create_missing,
    is_complete,
    read_layout,
    reset_staging,
)
from .loads import as_file, emptied, load_id, replacing
from .locks import Lock
from .opening import open_ledger
from .sql import execute, insert_rows
from .sync_log import SyncLog, was_cut_off

# Under the pipeline's name, where they win over what the user has set for pipelines in general.
_DLT_OPTIONS = {f"{NAME}.load.raise_on_failed_jobs": True, f"{NAME}.load.delete_completed_jobs": True}
_IDS_PER_UPDATE = 5000


class Store:
    def __init__(
        self, warehouse: Warehouse, lock: Lock, tables: tuple[Table, ...], report: SyncReport
    ) -> None:
        self._warehouse, self._lock, self._report = warehouse, lock, report
        self._log = SyncLog(report)
        self._load_id: str | None = None
        self._is_staging_reset = False
        self._sql: SqlClient | None = None
        self.dataset = Dataset(self.session, {})
        if warehouse.may_exist:
            with warehouse.session() as client:
                self._sql, self.dataset.layout = client.sql_client, read_layout(client)
                refuse_foreign_tables(self.dataset.layout)
                if is_complete(self.dataset.layout, LOG_TABLES) and was_cut_off(self._sql):
                    # Before the audit: this waits for merges that a killed sync left running on the server.
                    reset_staging(self._sql, drop=(*DATA_TABLES, *BOOKKEEPING_TABLES))
                self._open(tables)
            self._sql = None
        else:
            self._open(tables)

    @contextmanager
    def session(self) -> Iterator[SqlClient]:
        if self._sql:
            yield self._sql
            return
        with self._warehouse.session() as client:
            self._sql = client.sql_client
            try:
                yield self._sql
            finally:
                self._sql = None

    def commit(self, batch: Batch, *, is_last: bool = False) -> None:
        held = self.ledger.held
        batch.add(self.ledger.take_writes(ends_load=True))
        with dlt.config.values(_DLT_OPTIONS), self.session() as sql:
            self._lock.check()
            self._create_tables(sql)
            is_upgrade = held.account.format > self._stored_account.format
            if batch.parts or held.changed_suites or held.changed_runs or is_upgrade:
                self._warehouse.adapter.allow_compaction(sql, is_last and self._load_id is None)
                self._load(sql, batch, is_upgrade)
            self._note_rechecks(sql)
            if held.account != self._stored_account:
                self._note_account(sql, is_upgrade)

    def verify(self) -> None:
        with self.session() as sql:
            if self._load_id and self.dataset.mismatches(sql, self.ledger.tables):
                raise DestinationError(
                    f"Something else wrote to {self._warehouse} during this sync. Sync again."
                )

    def write_log(self, *, patient: bool = True) -> None:
        if not is_complete(self.dataset.layout, LOG_TABLES):
            return
        if self._sql:
            self._log.write(self._sql, self._load_id)
            return
        with self._warehouse.session(patient=patient) as client:
            self._log.write(client.sql_client, self._load_id)

    def _open(self, tables: tuple[Table, ...]) -> None:
        warehouse = self._warehouse
        self.ledger = open_ledger(
            self.dataset, warehouse.pipeline.destination, warehouse.settings, tables, self._report
        )
        self._stored_account = self.ledger.held.stored_account

    def _create_tables(self, sql: SqlClient) -> None:
        layout, ledger = self.dataset.layout, self.ledger
        # Tables that aren't selected get their new columns too, since the views read them.
        has_runs = ledger.has_history or any(table.name in layout for table in RUN_TABLES)
        tables = [one for one in DATA_TABLES if one in ledger.tables or one.name in layout]
        tables += [*LOG_TABLES, SYNC_ALERTS, SYNC_ACCOUNT, SYNC_SUITES, *([SYNC_RUNS] if has_runs else [])]
        if is_complete(layout, tables):
            return
        for table in (one for one in tables if one.name in layout and not self.dataset.has(one)):
            book = SYNC_RUNS if table in RUN_TABLES else SYNC_SUITES
            if table in BOOKKEEPING_TABLES:
                sql.truncate_tables(table.name)  # it was read as empty
            elif table in DATA_TABLES and self._stored_account.format == FORMAT and self.dataset.has(book):
                # First, because once the lost column is back, nothing shows that it is empty.
                execute(sql, f"update {{{book.name}}} set {table.name}_mark = null")
        self.dataset.layout = create_missing(self._warehouse, tables)

    def _load(self, sql: SqlClient, batch: Batch, is_upgrade: bool) -> None:
        pipeline, held = self._warehouse.pipeline, self.ledger.held
        self._log.write(sql, self._load_id)  # first, or a problem that is named only once could be lost
        books = {SYNC_SUITES: held.changed_suites, SYNC_RUNS: held.changed_runs}
        books = {book: ids for book, ids in books.items() if ids or (book is SYNC_SUITES and is_upgrade)}
        # A load that replaces nothing is appended, which spares it the staging tables.
        merged = [table for table, part in batch.parts.items() if part.replaced]
        merged += [book for book, ids in books.items() if not held.stored_ids[book.name].isdisjoint(ids)]
        if merged and not self._is_staging_reset:
            reset_staging(sql, drop=DATA_TABLES if is_upgrade else ())
            self._is_staging_reset = True
        resources = [self._data(part, part.table in merged) for part in batch.parts.values()]
        facts: dict[Table, Any] = {}

        def write_book(book: Table) -> Iterator[Any]:
            dlt.current.source_state()["format"] = FORMAT  # by which release 0.1 refuses the dataset
            facts.update(facts or bookkeeping_rows(held, self.ledger.take_changes(load_id())))
            yield from as_file(book, to_arrow(book, facts[book]), self._warehouse.adapter)

        for book in books:
            resources.append(
                _resource(book, write_book(book), replacing(book) if book in merged else "append")
            )
        pipeline.config.restore_from_destination = is_upgrade  # only then is dlt's state stored
        pipeline.extract(DltSource(dlt.Schema(NAME), NAME, resources))
        pipeline.normalize(workers=1)  # a daemonic worker may not start processes
        self._load_id = next(iter(pipeline.load().loads_ids), self._load_id)
        if merged:
            with sql.with_staging_dataset():
                sql.truncate_tables(*(table.name for table in merged))
        batch.parts.clear()  # dlt's objects refer to the batch until the garbage collector comes by

    def _data(self, part: Part, is_merged: bool) -> DltResource:
        table, rows, destination = part.table, part.rows(), self._warehouse.pipeline.destination
        self._report.rows[table.name] += len(rows)
        disposition = (
            replacing(table, destination, emptied(table, part.replaced, rows)) if is_merged else None
        )
        return _resource(table, as_file(table, rows, self._warehouse.adapter), disposition or "append")

    def _note_rechecks(self, sql: SqlClient) -> None:
        held, now = self.ledger.held, self.ledger.now
        ids, held.rechecked_suites = sorted(held.rechecked_suites), set()
        for some in (ids[start : start + _IDS_PER_UPDATE] for start in range(0, len(ids), _IDS_PER_UPDATE)):
            statement = (
                "update {_sync_suites} set tried = %s, checked = %s, checked_at = %s where suite_id in"
            )
            execute(sql, f"{statement} ({', '.join(['%s'] * len(some))})", now, now, moment(now), *some)

    def _note_account(self, sql: SqlClient, is_upgrade: bool) -> None:
        """After the load, so that a migration that is cut off is repeated."""
        account: Account = self.ledger.held.account
        row = account._asdict() | {"turn": account.turn.value, LOAD_ID.name: self._load_id}
        with sql.begin_transaction():
            execute(sql, "delete from {_sync_account}")
            insert_rows(sql, SYNC_ACCOUNT.name, [row])
            if is_upgrade:
                condition = f"pipeline_name = %s and {LOAD_ID.name} <> %s"
                execute(sql, f"delete from {{{DLT_STATE_TABLE}}} where {condition}", NAME, self._load_id)
        if is_upgrade and FORMAT_1_SEAL in self.dataset.layout:
            sql.drop_tables(FORMAT_1_SEAL)
        self._stored_account = account


def _resource(table: Table, items: Iterator[Any], disposition: Any) -> DltResource:
    return dlt.resource(items, name=table.name, columns=column_hints(table), write_disposition=disposition)
