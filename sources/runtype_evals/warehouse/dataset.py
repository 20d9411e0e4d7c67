"""Reads what a dataset holds: its bookkeeping, where the tables contradict it, and stored rows."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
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
from .connection import SqlClient
from .fact_rows import account_of, facts_of, stored_columns
from .layout import Layout
from .sql import marks

IMPORTING = 0  # in place of the format, until an import has finished
_IDS_PER_QUERY = 900  # SQLite's limit on parameters can be as low as 999

# An owner whose receipt matches appears twice with the same values.
_MISMATCHES = """
    select '{name}', owner_id, max(suite_id), max(held * row_count), max(case when held = 1 then load_id end)
    from (
        select {owner} as owner_id, max(suite_id) as suite_id, count(*) as row_count,
            {load_id} as load_id, 1 as held
        from {table} as loaded where {owner} is not null group by {owner}
        union all
        select {owner}, suite_id, {name}_rows, {name}_load, 0 from {book} as receipts where {name}_rows > 0
    ) as both_sides
    group by owner_id
    having min(held) = max(held) or min(row_count) <> max(row_count) or min(load_id) <> max(load_id)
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
        def select(table: Table, columns: Iterable[str]) -> Sequence[Sequence[Any]]:
            query = f"select {', '.join(map(sql.escape_column_name, columns))} from {self.name(sql, table)}"
            return (sql.execute_sql(query) or ()) if self.has(table) else ()

        account = account_of(select(SYNC_ACCOUNT, Account._fields))
        require_known_format(account.format)
        suites = facts_of(Suite, select(SYNC_SUITES, stored_columns(Suite)))
        runs = facts_of(Run, select(SYNC_RUNS, stored_columns(Run))) if with_runs else []
        return Held.of(account, suites, runs)

    def mismatches(self, sql: SqlClient, tables: Iterable[Table]) -> list[Mismatch]:
        by_name = {table.name: table for table in tables}
        queries = [query for table in by_name.values() if (query := self._mismatch_query(sql, table))]
        rows = sql.execute_sql("union all".join(queries)) if queries else None
        return [Mismatch(by_name[name], *values) for name, *values in rows or ()]

    def read_rows(self, table: Table, columns: Sequence[str], owner_ids: Collection[str]) -> list[Row]:
        types = {column.name: column.data_type for column in table.columns}
        present, ids, rows = [one for one in columns if self.has(table, one)], list(owner_ids), list[Row]()
        if not present:
            return []
        with self.connect() as sql:
            escaped = {name: sql.escape_column_name(name) for name in present}
            names = (
                f"cast({text} as text)" if types[name] == "json" else text for name, text in escaped.items()
            )
            query = f"select {', '.join(names)} from {self.name(sql, table)} where {owner_column(table)} in "
            for some in (ids[start : start + _IDS_PER_QUERY] for start in range(0, len(ids), _IDS_PER_QUERY)):
                found = sql.execute_sql(f"{query} ({marks(some)})", *some) or ()
                rows += [dict.fromkeys(columns) | dict(zip(present, row, strict=True)) for row in found]
        for name in (name for name in present if types[name] in _AS_WRITTEN):
            for row in rows:
                row[name] = row[name] if row[name] is None else _AS_WRITTEN[types[name]](row[name])
        return rows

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
            # Versions are only added, so their count says it all, and a wrong clock can't upset that.
            load_id="cast(null as text)" if table in VERSION_TABLES else f"max({LOAD_ID.name})",
            table=self.name(sql, table) if has_rows else no_rows,
            book=self.name(sql, book) if self.has(book) else no_receipts,
        )


def _in_utc(moment: datetime | str) -> datetime:
    """SQLite keeps a time as text, with no zone."""
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


_AS_WRITTEN: dict[str, Callable[[Any], Any]] = {"timestamp": _in_utc, "bool": bool, "double": float}
