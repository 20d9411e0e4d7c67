"""Proof that the tables are as the stored state believes.

dlt commits tables before state, so a sync that dies in between leaves rows that the state doesn't know.
Each load therefore breaks the seal first, and renews it once the state is in. A seal that is broken, or
that doesn't match the tables, means a crash, a dropped table or someone else's write.
"""

from collections.abc import Iterable
from typing import NamedTuple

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
BROKEN = "loading"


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


def lost_rows(sealed: Seal, measured: Seal, table: str) -> bool:
    before, now = sealed.get(table), measured.get(table)
    return not before or not now or before.row_count is None or (now.row_count or 0) < before.row_count
