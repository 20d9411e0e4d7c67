"""Reads what a dataset holds: its bookkeeping, where the tables contradict it, and stored rows."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from ..errors import DestinationError
from ..reconcile.audit import Mismatch
from ..reconcile.facts import FORMAT, Account, Held, Run, Suite
from ..tables.bookkeeping import SYNC_ACCOUNT, SYNC_RUNS, SYNC_SUITES, owner_column
from ..tables.columns import LOAD_ID, Row, Table
from ..tables.history import RUN_TABLES, VERSION_TABLES
from ..tables.log import SYNCS
from .adapters.base import ROWS_AT_A_TIME
from .connection import SqlClient
from .fact_rows import STORED_COLUMNS, account_of, facts_of
from .layout import Layout
from .sql import id_lists

IMPORTING = 0  # in place of the format, until an import has finished

# A full join, written as two left joins because SQLite has it only from 3.39 on.
_MISMATCHES = """
    select * from (
        with loaded as (
            select {owner} as owner_id, max(suite_id) as suite_id, count(*) as row_count, {load_id} as load_id
            from {table} as stored where {owner} is not null group by {owner}
        )
        select '{name}' as table_name, loaded.*
        from loaded left join {book} as receipts on receipts.{owner} = owner_id
        where row_count <> coalesce({name}_rows, 0) or load_id <> {name}_load
        union all
        select '{name}', receipts.{owner}, receipts.suite_id, 0, load_id
        from {book} as receipts left join loaded on receipts.{owner} = owner_id
        where {name}_rows > 0 and owner_id is null
    ) as mismatches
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
    connect: Callable[[], AbstractContextManager[SqlClient]]
    layout: Layout  # a table that isn't in it counts as empty
    renamed: Mapping[str, str] = field(default_factory=dict)

    def has(self, table: Table, *columns: str) -> bool:
        return self.layout.get(table.name, set()).issuperset(
            columns or (c.name for c in table.stored_columns)
        )

    def name(self, sql: SqlClient, table: Table) -> str:
        return sql.make_qualified_table_name(self.renamed.get(table.name, table.name))

    def read_held(self, sql: SqlClient, *, with_runs: bool) -> Held:
        """Refuses a newer format, and an import that didn't finish."""
        rows = sql.execute_sql(self._small_tables_query(sql)) or ()
        suite_start = 1 + len(Account._fields)
        account = account_of({tuple(row[1:suite_start]) for row in rows if row[1] is not None})
        require_known_format(account.format)
        suites = facts_of(Suite, [row[suite_start:] for row in rows if row[suite_start] is not None])
        return Held.of(account, suites, self._read_runs(sql) if with_runs else [], last_status=rows[0][0])

    def mismatches(self, sql: SqlClient, tables: Iterable[Table]) -> list[Mismatch]:
        by_name = {table.name: table for table in tables}
        queries = [query for table in by_name.values() if (query := self._mismatch_query(sql, table))]
        rows = sql.execute_sql("union all".join(queries)) if queries else None
        return [Mismatch(by_name[name], *values) for name, *values in rows or ()]

    def read_rows(self, table: Table, columns: Sequence[str], owner_ids: Collection[str]) -> list[Row]:
        types = {column.name: column.data_type for column in table.columns}
        present, rows = [one for one in columns if self.has(table, one)], list[Row]()
        if not present:
            return []
        with self.connect() as sql:
            escaped = {name: sql.escape_column_name(name) for name in present}
            names = (
                f"cast({text} as text)" if types[name] == "json" else text for name, text in escaped.items()
            )
            query = f"select {', '.join(names)} from {self.name(sql, table)} where {owner_column(table)} in "
            for listed, some in id_lists(owner_ids):
                found = sql.execute_sql(query + listed, *some) or ()
                rows += [dict.fromkeys(columns) | dict(zip(present, row, strict=True)) for row in found]
        for name in (name for name in present if types[name] in _AS_WRITTEN):
            for row in rows:
                row[name] = row[name] if row[name] is None else _AS_WRITTEN[types[name]](row[name])
        return rows

    def _small_tables_query(self, sql: SqlClient) -> str:
        """The last sync's status, the account and the suites in one query, to save round trips."""
        wanted = {SYNCS: ["status"], SYNC_ACCOUNT: Account._fields, SYNC_SUITES: STORED_COLUMNS[Suite]}
        columns, sources = list[str](), ["(select 1 as one) as one"]
        for table, names in wanted.items():
            if not self.has(table):
                columns += [f"null as {table.name}_{name}" for name in names]
                continue
            columns += [f"{table.name}.{sql.escape_column_name(name)}" for name in names]
            newest = " order by started_at desc limit 1" if table is SYNCS else ""
            sources.append(f"(select * from {self.name(sql, table)}{newest}) as {table.name} on 1 = 1")
        return f"select {', '.join(columns)} from {' left join '.join(sources)}"

    def _read_runs(self, sql: SqlClient) -> Iterator[Run]:
        columns = ", ".join(map(sql.escape_column_name, STORED_COLUMNS[Run]))
        if self.has(SYNC_RUNS):
            with sql.execute_query(f"select {columns} from {self.name(sql, SYNC_RUNS)}") as cursor:
                for rows in cursor.iter_fetch(ROWS_AT_A_TIME):
                    yield from facts_of(Run, rows)

    def _mismatch_query(self, sql: SqlClient, table: Table) -> str | None:
        owner, book = owner_column(table), SYNC_RUNS if table in RUN_TABLES else SYNC_SUITES
        has_rows = self.has(table, owner, "suite_id", LOAD_ID.name)
        if not (has_rows or self.has(book)):
            return None
        texts = ", ".join(f"cast(null as text) as {name}" for name in ("run_id", "suite_id"))
        no_rows = f"(select {texts}, cast(null as text) as {LOAD_ID.name})"
        no_receipts = f"(select {texts}, 0 as {table.name}_rows, cast(null as text) as {table.name}_load)"
        return _MISMATCHES.format(
            name=table.name,
            owner=owner,
            # Versions are only added, so their count is enough. Load ids would depend on the clock.
            load_id="cast(null as text)" if table in VERSION_TABLES else f"max({LOAD_ID.name})",
            table=self.name(sql, table) if has_rows else no_rows,
            book=self.name(sql, book) if self.has(book) else no_receipts,
        )


def _in_utc(moment: datetime | str) -> datetime:
    """SQLite keeps a time as text, with no zone."""
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


_AS_WRITTEN: dict[str, Callable[[Any], Any]] = {"timestamp": _in_utc, "bool": bool, "double": float}
