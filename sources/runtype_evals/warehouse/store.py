"""Loads a sync's batches, each with its bookkeeping, and checks at the end that all of it arrived."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial

from ..errors import DestinationError
from ..reconcile.facts import FORMAT
from ..report import SyncReport
from ..tables import DATA_TABLES, LOG_TABLES
from ..tables.alerts import SYNC_ALERTS
from ..tables.analysis import DERIVED_TABLES
from ..tables.bookkeeping import BOOKKEEPING_TABLES, HISTORY_BOOKS, bookkeeping_of
from ..tables.columns import Row, Table
from ..tables.history import has_history
from ..tables.rules import StoredRules, Trace
from .adapters.base import Warehouse
from .adapters.dialect import SqlClient
from .background import Background
from .batch import Batch
from .catalog import OUR_TABLES
from .dataset import read_dataset
from .fact_rows import add_account, add_receipts
from .formats import finish_upgrade
from .formats.format_2 import scored_runs
from .loading import create_tables, load
from .opening import open_ledger
from .sql import execute
from .sync_log import SyncLog
from .withholding import apply_rules, blank_current_tables, has_rules_to_apply, store_rules, tables_to_blank


class Store:
    def __init__(self, warehouse: Warehouse, tables: tuple[Table, ...], report: SyncReport) -> None:
        self._warehouse, self._report = warehouse, report
        self._log = SyncLog(report, lambda rows: self.ledger.rules.withhold(rows))
        self._load_id: str | None = None
        self._has_loaded_data = False
        self.background = Background()
        with warehouse.session() if warehouse.may_exist else nullcontext():
            self.dataset = read_dataset(warehouse)
            self.ledger = open_ledger(self.dataset, warehouse.settings, tables, report)
        self.ledger.read_stored = self._read_stored
        self._is_upgrade = bool(self.dataset.layout) and self.dataset.account.format < FORMAT
        self.runs_before_upgrade = scored_runs(self.ledger.inventory) if self._is_upgrade else set()
        # A kill may have come between creating the tables and finishing them.
        self._are_tables_finished = self.ledger.inventory.last_status in ("ok", "partial")

    @contextmanager
    def session(self, *, patient: bool = True) -> Iterator[SqlClient]:
        """Waits for the background load first."""
        self.background.wait()
        with self._warehouse.session(patient=patient) as sql:
            yield sql

    def commit(self, batch: Batch, *, is_last: bool = False) -> None:
        self.background.wait()
        self._write(batch, self._close(batch), is_last)
        if self._is_upgrade:
            self._record_upgrade()

    def start_commit(self, batch: Batch) -> None:
        self.background.wait()  # so that only one batch at a time is in memory beside the next
        if self._is_upgrade:
            self.commit(batch)
        else:
            self.background.start(partial(self._write, batch, self._close(batch), False))

    def apply_rules(self) -> None:
        """To the stored rows. Call it outside any session, and commit afterwards."""
        if has_rules_to_apply(self.ledger):
            self.create_tables()
            apply_rules(self.dataset, self.ledger)

    def blank_current_tables(self) -> None:
        """If content is switched off."""
        if tables := tables_to_blank(self.dataset, self.ledger):
            self.create_tables()
            blank_current_tables(self.dataset, self.ledger, tables)

    def verify(self) -> None:
        with self.session() as sql:
            if self._has_loaded_data and self.dataset.mismatches(sql, self.ledger.tables):
                raise DestinationError(
                    f"Something else wrote to {self._warehouse} during this sync. Sync again."
                )

    def write_log(self, *, patient: bool = True) -> None:
        self.background.wait()
        if all(map(self.dataset.has, LOG_TABLES)):
            with self.session(patient=patient) as sql:
                self._log.write(sql, self._load_id)

    def create_tables(self) -> None:
        dataset = self.dataset
        missing = [table for table in self._tables if not dataset.is_ready_for(table)]
        if self._are_tables_finished and not missing:
            return
        with self.session() as sql:
            self._warehouse.check_lock()
            for table in missing:
                self._doubt_if_damaged(sql, table)
            if missing:
                create_tables(dataset, missing)
            present = [table for table in OUR_TABLES if table.name in dataset.layout]
            self._warehouse.finish_tables(sql, {table: dataset.layout[table.name] for table in present})
            self._are_tables_finished = True

    @property
    def _tables(self) -> list[Table]:
        """The tables to keep complete. That includes unselected ones that exist, since views read them."""
        layout = self.dataset.layout
        data = [table for table in DATA_TABLES if table in self.ledger.tables or table.name in layout]
        books = [book for book in BOOKKEEPING_TABLES if book not in HISTORY_BOOKS or has_history(data)]
        others = [table for table in OUR_TABLES if table.name in layout]
        return list(dict.fromkeys([*data, *books, *LOG_TABLES, SYNC_ALERTS, *DERIVED_TABLES, *others]))

    def _doubt_if_damaged(self, sql: SqlClient, table: Table) -> None:
        """Comes before a lost column is put back, after which the table would look whole."""
        dataset = self.dataset
        if table.name not in dataset.layout or dataset.has(table):
            return
        if table in (*BOOKKEEPING_TABLES, *DERIVED_TABLES):
            sql.truncate_tables(table.name)  # it was read as empty
        elif table in DATA_TABLES and dataset.has(book := bookkeeping_of(table)):
            execute(sql, f"update {{{book.name}}} set {table.name}_mark = null where 1 = 1")

    def _read_stored(self, table: Table, columns: Sequence[str], owner_ids: Collection[str]) -> list[Row]:
        self.background.wait()
        return self.dataset.read_rows(table, columns, owner_ids)

    def _close(self, batch: Batch) -> list[Trace]:
        """Takes all that has changed from the ledger, which may then move on."""
        batch.add(self.ledger.take_writes(ends_load=True))
        add_receipts(batch, self.ledger)
        if not self._is_upgrade:
            add_account(batch, self.ledger)
        return self.ledger.rules.people.take_new_traces()

    def _write(self, batch: Batch, traces: list[Trace], is_last: bool) -> None:
        written = {
            table.name: len(part.rows()) for table, part in batch.parts.items() if table in DATA_TABLES
        }
        with self.session() as sql:
            self.create_tables()
            store_rules(self.dataset, StoredRules(traces=traces))
            if batch.parts:
                self._warehouse.allow_compaction(sql, is_last and self._load_id is None)
                self._log.write(sql, self._load_id)  # before the rows, or a kill could lose a warning on them
                load(self.dataset, batch)
                self._load_id = self.dataset.load_ids[batch.id]
        self._has_loaded_data |= bool(written)
        for name, count in written.items():
            self._report.rows[name] += count

    def _record_upgrade(self) -> None:
        """After the first load, so that a migration that is cut off is repeated."""
        add_account(batch := Batch(), self.ledger)
        self._write(batch, [], is_last=False)
        self._is_upgrade = False
        if self.ledger.inventory.account.format == FORMAT:
            with self.session() as sql:
                finish_upgrade(self.dataset, sql)
