"""Proof that the tables are as the stored state believes.

dlt commits tables before state, so a sync that dies in between leaves rows that the state doesn't know.
Each load therefore breaks the seal first, and renews it once the state is in. A seal that is broken, or
that doesn't match the tables, means a crash, a dropped table or someone else's write.
"""

from collections.abc import Iterable
from typing import NamedTuple

from ..tables import DATA_TABLES
from ..tables.columns import LOAD_ID, Column, Table
from .connection import SqlClient
from .sql import distinct_rows, insert_rows

SEAL = Table(
    "_sync_seal",
    grain="table, as the last finished load left it",
    key=("table_name",),
    columns=(
        Column("table_name", "text", "The table."),
        Column("row_count", "bigint", "Its rows. Null while lost rows are being put back."),
    ),
)
_BROKEN = "loading"


class Imprint(NamedTuple):
    row_count: int | None
    newest_load_id: str | None


Seal = dict[str, Imprint]


def measure(sql: SqlClient, tables: Iterable[str]) -> Seal:
    query = " union all ".join(
        f"select '{name}', count(*), max({LOAD_ID.name}) from {sql.make_qualified_table_name(name)}"
        for name in tables
    )
    rows = sql.execute_sql(query) if query else None
    return {name: Imprint(count, load_id) for name, count, load_id in rows or ()}


def read_seal(sql: SqlClient) -> Seal:
    rows = distinct_rows(sql, SEAL.name, [column.name for column in SEAL.stored_columns])
    return {row["table_name"]: Imprint(row["row_count"], row[LOAD_ID.name]) for row in rows}


def write_seal(sql: SqlClient, seal: Seal) -> None:
    rows = [
        {"table_name": name, "row_count": count, LOAD_ID.name: load} for name, (count, load) in seal.items()
    ]
    with sql.begin_transaction():
        sql.execute_sql(f"delete from {sql.make_qualified_table_name(SEAL.name)}")
        insert_rows(sql, SEAL.name, rows)


def break_seal(sql: SqlClient, seal: Seal, damaged: set[str]) -> None:
    counts = {name: None if name in damaged else imprint.row_count for name, imprint in seal.items()}
    write_seal(sql, {name: Imprint(count, _BROKEN) for name, count in counts.items()})


def is_broken(seal: Seal) -> bool:
    return any(imprint.newest_load_id == _BROKEN for imprint in seal.values())


def tables_that_lost_rows(sealed: Seal, measured: Seal) -> set[str]:
    """Counts in every table that can't be shown to be whole."""
    whole = {
        name
        for name, (count, _) in sealed.items()
        if count is not None and name in measured and (measured[name].row_count or 0) >= count
    }
    return {table.name for table in DATA_TABLES} - whole
