"""Reads what a dataset holds: its bookkeeping, where the tables contradict it, and stored rows.

The SQL here is what every destination of dlt understands.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import dlt
import pyarrow as pa

from ..errors import DestinationError
from ..reconcile.audit import Mismatch
from ..reconcile.facts import FORMAT, Account, Agent, Inventory, Owner, Run, Suite
from ..settings import Settings
from ..tables.bookkeeping import SYNC_ACCOUNT, SYNC_AGENTS, SYNC_RUNS, SYNC_SUITES, bookkeeping_of
from ..tables.columns import LOAD_ID, Row, Table
from ..tables.log import SYNCS
from .adapters import adapter_of
from .adapters.base import ROWS_AT_A_TIME, Layout, Warehouse
from .adapters.dialect import SqlClient
from .batch import schema_of, to_rows
from .catalog import OUR_TABLES, is_ours, refuse_foreign_tables
from .fact_rows import STORED_COLUMNS, account_of, facts_of
from .sql import id_lists, union_all

IMPORTING = 0  # in place of the format, until an import has finished
DLT_TABLES = ("_dlt_loads", "_dlt_version")
TABLE_NAMES = "runtype_tables"  # in the plain source's state: the names that the user gave our tables

_ROWS = """
    select {owner} as owner_id, max({suite_id}) as suite_id, count(*) as row_count, max({load_id}) as load_id,
        0 as receipt_count, '' as receipt_load_id
    from {table} where {owner} is not null group by {owner}
"""
_RECEIPTS = """
    select {owner} as owner_id, {suite_id} as suite_id, 0 as row_count, '' as load_id,
        {name}_rows as receipt_count, coalesce({name}_load, '') as receipt_load_id
    from {book} where {name}_rows > 0
"""
_MISMATCHES = """
    select '{name}', owner_id, max(suite_id), sum(row_count), max(load_id) from ({sides}) as sides
    group by owner_id
    having sum(row_count) <> sum(receipt_count) or max(receipt_load_id) not in ('', max(load_id))
"""


def require_known_format(stored: int) -> None:
    if stored == IMPORTING:
        raise DestinationError(
            "An import into this dataset did not finish. Run `runtype-evals import` again."
        )
    if stored > FORMAT:
        raise DestinationError("A newer dlt-source-runtype wrote this dataset. Upgrade this one.")


@dataclass
class Dataset:
    warehouse: Warehouse
    renamed: Mapping[str, str] = field(default_factory=dict)  # our name for a table to the user's
    layout: Layout = field(default_factory=dict)  # by our names; a table that isn't in it counts as empty
    account: Account = field(default_factory=Account)  # as it was stored when the dataset was opened
    load_ids: dict[str, str] = field(default_factory=dict)  # of the batches that were loaded since
    staging: Layout = field(default_factory=dict)  # by stored names, of the tables that are to be merged
    foreign: set[Table] = field(default_factory=set)  # those whose names a user's own tables have

    def has(self, table: Table, *columns: str) -> bool:
        """Whether it has these columns, or else all that it should have in the stored format."""
        expected = (column.name for column in table.stored_columns if column.since <= self.account.format)
        return self.layout.get(table.name, set()).issuperset(columns or expected)

    def is_complete(self, table: Table) -> bool:
        return self.has(table, *(column.name for column in table.loaded_columns))

    def is_ready_for(self, table: Table) -> bool:
        """Whether a load into it needs no new table or column, dlt's own tables included."""
        return self.is_complete(table) and self.layout.keys() >= {*DLT_TABLES}

    def stored_name(self, table: Table) -> str:
        return self.renamed.get(table.name, table.name)

    def name(self, sql: SqlClient, table: Table) -> str:
        return sql.make_qualified_table_name(self.stored_name(table))

    def read_layout(self) -> Layout:
        names = {table.name: self.stored_name(table) for table in OUR_TABLES if table not in self.foreign}
        names |= {name: name for name in DLT_TABLES}
        found = self.warehouse.existing_tables(set(names.values()))
        self.layout = {ours: found[stored] for ours, stored in names.items() if stored in found}
        return self.layout

    def read_account(self) -> None:
        """Refuses a newer format, and an import that didn't finish."""
        if self.has(SYNC_ACCOUNT):
            with self.warehouse.session() as sql:
                columns = ", ".join(map(sql.escape_column_name, Account._fields))
                rows = sql.execute_sql(f"select {columns} from {self.name(sql, SYNC_ACCOUNT)}")
            self.account = account_of(rows or ())
        require_known_format(self.account.format)

    def read_last_status(self, sql: SqlClient) -> str | None:
        syncs = self.name(sql, SYNCS)
        query = f"select status from {syncs} where started_at = (select max(started_at) from {syncs})"
        rows = sql.execute_sql(query) if self.has(SYNCS) else None
        return rows[0][0] if rows else None

    def read_inventory(self, sql: SqlClient, *, with_runs: bool) -> Inventory:
        runs = self._read_facts(sql, Run, SYNC_RUNS) if with_runs else ()
        suites, agents = self._read_facts(sql, Suite, SYNC_SUITES), self._read_facts(sql, Agent, SYNC_AGENTS)
        return Inventory(self.account, suites, runs, agents)

    def mismatches(
        self, sql: SqlClient, tables: Iterable[Table], book: Table | None = None
    ) -> list[Mismatch]:
        """The owners whose rows differ from their receipts in `book`, by default the table's own."""
        by_name = {table.name: table for table in tables}
        queries = [
            self._mismatch_query(sql, table, book or bookkeeping_of(table)) for table in by_name.values()
        ]
        found = []
        for name, owner_id, suite_id, count, load_id in union_all(sql, filter(None, queries)):
            # Rows merged by key never go, so their count is enough. Load ids would depend on the clock.
            has_load = load_id and not by_name[name].merge_key
            found.append(
                Mismatch(by_name[name], owner_id, suite_id, int(count), load_id if has_load else None)
            )
        return found

    def read(self, table: Table, columns: Sequence[str], owner_ids: Collection[Any]) -> pa.Table:
        """These owners' rows as they were written, with JSON as text. A column that is lacking is null."""
        declared = {column.name: column for column in table.stored_columns}
        present = [declared[name] for name in columns if self.has(table, name)]
        pieces = [schema_of(declared[name] for name in columns).empty_table()]
        if present and owner_ids:
            with self.warehouse.session() as sql:
                selected = ", ".join(self.warehouse.as_written(sql, column) for column in present)
                query = f"select {selected} from {self.name(sql, table)} where {table.owner} in "
                for listed, some in id_lists(owner_ids):
                    pieces.append(
                        self.warehouse.dialect.read_arrow(sql, query + listed, some, schema_of(present))
                    )
        return pa.concat_tables(pieces, promote_options="default")

    def read_rows(self, table: Table, columns: Sequence[str], owner_ids: Collection[Any]) -> list[Row]:
        return to_rows(self.read(table, columns, owner_ids))

    def _read_facts(self, sql: SqlClient, kind: type[Owner], book: Table) -> Iterator[Owner]:
        if not self.has(book):
            return
        columns = [
            sql.escape_column_name(name) if self.has(book, name) else f"null as {name}"
            for name in STORED_COLUMNS[kind]
        ]
        with sql.execute_query(f"select {', '.join(columns)} from {self.name(sql, book)}") as cursor:
            while rows := cursor.fetchmany(ROWS_AT_A_TIME):
                yield from facts_of(kind, rows)

    def _mismatch_query(self, sql: SqlClient, table: Table, book: Table) -> str | None:
        sides = []
        for source, query, needed in (
            (table, _ROWS, (book.owner, LOAD_ID.name)),
            (book, _RECEIPTS, (f"{table.name}_rows", f"{table.name}_load")),
        ):
            if self.has(source, *needed) and (source is table or self.has(book)):
                names = {"table": self.name(sql, table), "book": self.name(sql, book), "name": table.name}
                suite_id = "suite_id" if self.has(source, "suite_id") else "''"
                load_id = sql.escape_column_name(LOAD_ID.name)
                sides.append(query.format(owner=book.owner, suite_id=suite_id, load_id=load_id, **names))
        return _MISMATCHES.format(name=table.name, sides=" union all ".join(sides)) if sides else None


def read_dataset(warehouse: Warehouse) -> Dataset:
    """Refuses a dataset that a sync must not write to."""
    dataset = Dataset(warehouse)
    refuse_foreign_tables(dataset.read_layout())
    dataset.read_account()
    return dataset


def dataset_of(
    pipeline: dlt.Pipeline, settings: Settings, renamed: Mapping[str, str] | None = None
) -> Dataset:
    """The dataset of a user's pipeline, less those of their own tables that have one of our names."""
    if renamed is None:
        states = pipeline.state.get("sources", {}).values()
        renamed = {ours: own for state in states for ours, own in state.get(TABLE_NAMES, {}).items()}
    dataset = Dataset(adapter_of(pipeline.destination)(settings, pipeline), renamed)
    dataset.read_layout()
    for table in OUR_TABLES:
        if table.name in dataset.layout and not is_ours(table, dataset.layout[table.name]):
            del dataset.layout[table.name]
            dataset.foreign.add(table)
    dataset.read_account()
    return dataset


def in_utc(moment: datetime | str) -> datetime:
    """SQLite keeps a time as text, with no zone."""
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
