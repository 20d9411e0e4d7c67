"""Loads a sync's batches, each with its bookkeeping, and checks at the end that all of it arrived."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import NamedTuple

from dlt.common.storages.load_package import create_load_id
from dlt.destinations.job_client_impl import SqlJobClientBase

from ..errors import DestinationError
from ..reconcile.facts import FORMAT, Account
from ..reconcile.people import Trace
from ..report import SyncReport
from ..tables import DATA_TABLES, LOG_TABLES
from ..tables.alerts import SYNC_ALERTS
from ..tables.bookkeeping import BOOKKEEPING_TABLES, SYNC_ACCOUNT, SYNC_RUNS, SYNC_SUITES
from ..tables.columns import LOAD_ID, Row, Table
from ..tables.history import RUN_TABLES
from .adapters.base import Lock
from .background import Background
from .batch import Batch, to_arrow
from .catalog import refuse_foreign_tables
from .connection import SqlClient, Warehouse
from .dataset import Dataset
from .fact_rows import bookkeeping_rows, moment
from .format_1 import retire_state
from .layout import (
    FORMAT_1_SEAL,
    create_missing,
    is_complete,
    read_layout,
)
from .loads import emptied
from .opening import open_ledger
from .package import Package
from .rule_rows import write_traces
from .sql import execute, id_lists, insert_rows
from .sync_log import SyncLog


class _Commit(NamedTuple):
    """A batch, with the bookkeeping as it stood when the batch was closed."""

    load_id: str
    batch: Batch
    facts: dict[Table, list[Row]]
    merged: set[Table]  # the bookkeeping tables in which rows are replaced
    rechecked: list[str]
    traces: list[Trace]
    account: Account


class Store:
    def __init__(
        self, warehouse: Warehouse, lock: Lock, tables: tuple[Table, ...], report: SyncReport
    ) -> None:
        self._warehouse, self._lock, self._report = warehouse, lock, report
        self._log = SyncLog(report)
        self._load_id: str | None = None
        self._client: SqlJobClientBase | None = None
        self.background = Background()
        self.dataset = dataset = Dataset(self.session, {})
        with self.session() if warehouse.may_exist else nullcontext() as sql:
            if sql and self._client:
                dataset.layout = read_layout(self._client)
                refuse_foreign_tables(dataset.layout)
            self.ledger = open_ledger(
                dataset, warehouse.pipeline.destination, warehouse.settings, tables, report
            )
        self.ledger.read_stored = self._read_stored

    @contextmanager
    def session(self, *, patient: bool = True) -> Iterator[SqlClient]:
        """Waits for the background load. Inside another session, it reuses that connection."""
        self.background.wait()
        outer = self._client
        with nullcontext(outer) if outer else self._warehouse.session(patient=patient) as self._client:
            try:
                yield self._client.sql_client
            finally:
                self._client = outer

    def commit(self, batch: Batch, *, is_last: bool = False) -> None:
        self.background.wait()
        self._write(self._take(batch), is_last)

    def start_commit(self, batch: Batch) -> None:
        self.background.wait()  # so that only one batch at a time is in memory beside the next
        self.background.start(partial(self._write, self._take(batch), False))

    def verify(self) -> None:
        with self.session() as sql:
            if self._load_id and self.dataset.mismatches(sql, self.ledger.tables):
                raise DestinationError(
                    f"Something else wrote to {self._warehouse} during this sync. Sync again."
                )

    def write_log(self, *, patient: bool = True) -> None:
        self.background.wait()
        if is_complete(self.dataset.layout, LOG_TABLES):
            with self.session(patient=patient) as sql:
                self._log.write(sql, self._load_id)

    def create_tables(self) -> None:
        if self.has_tables:
            return
        dataset, is_current = self.dataset, self.ledger.held.stored_account.format == FORMAT
        with self.session() as sql:
            self._lock.check()
            for table in (one for one in self._tables if one.name in dataset.layout and not dataset.has(one)):
                book = SYNC_RUNS if table in RUN_TABLES else SYNC_SUITES
                if table in BOOKKEEPING_TABLES:
                    sql.truncate_tables(table.name)  # it was read as empty
                elif table in DATA_TABLES and is_current and dataset.has(book):
                    # Its rows are marked for rewriting first. Once the lost column is back, it looks whole.
                    execute(sql, f"update {{{book.name}}} set {table.name}_mark = null")
            dataset.layout = create_missing(self._warehouse, self._tables)

    @property
    def is_idle(self) -> bool:
        """Whether the last sync ended well, and this one has checked every suite and loaded nothing."""
        held = self.ledger.held
        suites = [suite for suite in held.suites.values() if not suite.is_gone]
        return held.last_status == "ok" and not self._load_id and self._report.suites_checked >= len(suites)

    @property
    def has_tables(self) -> bool:
        return is_complete(self.dataset.layout, self._tables)

    @property
    def _tables(self) -> list[Table]:
        """The tables to keep complete. That includes unselected ones that exist, since views read them."""
        data = [one for one in DATA_TABLES if one in self.ledger.tables or one.name in self.dataset.layout]
        books = [one for one in BOOKKEEPING_TABLES if one is not SYNC_RUNS or set(data) & set(RUN_TABLES)]
        return [*data, *books, *LOG_TABLES, SYNC_ALERTS]

    def _read_stored(self, table: Table, columns: Sequence[str], owner_ids: Collection[str]) -> list[Row]:
        self.background.wait()
        return self.dataset.read_rows(table, columns, owner_ids)

    def _take(self, batch: Batch) -> _Commit:
        """Takes all that has changed from the ledger, which may then move on."""
        ledger, held, load_id = self.ledger, self.ledger.held, create_load_id()
        batch.add(ledger.take_writes(ends_load=True))
        books = {SYNC_SUITES: held.changed_suites, SYNC_RUNS: held.changed_runs}
        merged = {book for book, ids in books.items() if not held.stored_ids[book.name].isdisjoint(ids)}
        facts = {
            book: rows for book, rows in bookkeeping_rows(held, ledger.take_changes(load_id)).items() if rows
        }
        rechecked, held.rechecked_suites = sorted(held.rechecked_suites), set()
        traces = ledger.rules.people.take_new_traces()
        return _Commit(load_id, batch, facts, merged, rechecked, traces, held.account)

    def _write(self, commit: _Commit, is_last: bool) -> None:
        stored = self.ledger.held.stored_account
        is_upgrade = commit.account.format > stored.format
        with self.session() as sql:
            self.create_tables()
            write_traces(sql, commit.traces)
            if commit.batch.parts or commit.facts or is_upgrade:
                self._lock.check()
                self._warehouse.adapter.allow_compaction(sql, is_last and self._load_id is None)
                self._log.write(sql, self._load_id)  # before the rows, or a kill could lose a warning on them
                self._load(commit)
            self._note_rechecks(sql, commit.rechecked)
            if commit.account != stored:
                self._note_account(sql, commit.account, is_upgrade)

    def _load(self, commit: _Commit) -> None:
        package, written = Package(self._warehouse, load_id=commit.load_id), {}
        while commit.batch.parts:
            table, part = commit.batch.parts.popitem()
            rows = part.rows()
            written[table.name] = len(rows)
            if part.replaced:
                package.replace(table, rows, emptied(table, part.replaced, rows))
            else:
                package.append(table, rows)
        for book, facts in commit.facts.items():
            (package.replace if book in commit.merged else package.append)(book, to_arrow(book, facts))
        package.load(self._client)
        self._load_id = package.load_id
        for name, count in written.items():
            self._report.rows[name] += count

    def _note_rechecks(self, sql: SqlClient, ids: list[str]) -> None:
        now = self.ledger.now
        statement = "update {_sync_suites} set tried = %s, checked = %s, checked_at = %s where suite_id in"
        for listed, some in id_lists(ids):
            execute(sql, f"{statement} {listed}", now, now, moment(now), *some)

    def _note_account(self, sql: SqlClient, account: Account, is_upgrade: bool) -> None:
        """After the load, so that a migration that is cut off is repeated."""
        row = account._asdict() | {"turn": account.turn.value, LOAD_ID.name: self._load_id}
        with sql.begin_transaction():
            execute(sql, "delete from {_sync_account}")
            insert_rows(sql, SYNC_ACCOUNT.name, [row])
            if is_upgrade:
                retire_state(sql, self._warehouse.pipeline, str(self._load_id))
        if is_upgrade and FORMAT_1_SEAL in self.dataset.layout:
            sql.drop_tables(FORMAT_1_SEAL)
        self.ledger.held.stored_account = account
