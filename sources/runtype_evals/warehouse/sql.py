"""The few plain statements that run beside dlt's loads."""

import re
from collections.abc import Sequence, Sized
from itertools import chain
from typing import Any

from ..tables.columns import Row
from .connection import SqlClient

_ROWS_PER_INSERT = 200


def marks(values: Sized) -> str:
    """One parameter mark for each value."""
    return ", ".join(["%s"] * len(values))


def execute(sql: SqlClient, statement: str, *parameters: Any) -> None:
    sql.execute_sql(_qualified(sql, statement), *parameters)


def query_rows(sql: SqlClient, query: str, *parameters: Any) -> list[Row]:
    with sql.execute_query(_qualified(sql, query), *parameters) as cursor:
        names = [column[0].lower() for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


def insert_rows(sql: SqlClient, table: str, rows: Sequence[dict[str, Any]]) -> None:
    for start in range(0, len(rows), _ROWS_PER_INSERT):
        some = rows[start : start + _ROWS_PER_INSERT]
        names = ", ".join(map(sql.escape_column_name, some[0]))
        values = ", ".join([f"({marks(some[0])})"] * len(some))
        sql.execute_sql(
            f"insert into {sql.make_qualified_table_name(table)} ({names}) values {values}",
            *chain.from_iterable(row.values() for row in some),
        )


def _qualified(sql: SqlClient, statement: str) -> str:
    """`{name}` stands for that table or view in the dataset."""
    return re.sub(r"\{(\w+)\}", lambda match: sql.make_qualified_table_name(match[1]), statement)
