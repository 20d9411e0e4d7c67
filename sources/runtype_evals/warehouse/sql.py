"""The few plain statements that run beside dlt's loads."""

import re
from collections.abc import Iterable, Iterator, Sequence, Sized
from datetime import UTC, datetime
from typing import Any, TypeVar

from ..tables.columns import Row
from .adapters.dialect import SqlClient

_ROWS_PER_INSERT = 200
IDS_PER_LIST = 900  # SQLite's limit on parameters can be as low as 999

Item = TypeVar("Item")


def chunks(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def marks(values: Sized) -> str:
    """One parameter mark for each value."""
    return ", ".join(["%s"] * len(values))


def id_lists(ids: Iterable[str]) -> Iterator[tuple[str, Sequence[str]]]:
    """What goes after `in`, and its parameters, in pieces that any warehouse takes."""
    for some in chunks(list(ids), IDS_PER_LIST):
        yield f"({marks(some)})", some


def execute(sql: SqlClient, statement: str, *parameters: Any) -> None:
    sql.execute_sql(_qualified(sql, statement), *parameters)


def query_rows(sql: SqlClient, query: str, *parameters: Any) -> list[Row]:
    with sql.execute_query(_qualified(sql, query), *parameters) as cursor:
        names = [name.lower() for name in cursor.columns_schema]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


def union_all(sql: SqlClient, queries: Iterable[str]) -> Sequence[Any]:
    """The rows of all these queries, in one round trip."""
    query = " union all ".join(queries)
    return (sql.execute_sql(query) or ()) if query else ()


def insert_rows(sql: SqlClient, table: str, rows: Sequence[dict[str, Any]]) -> None:
    for some in chunks(rows, _ROWS_PER_INSERT):
        names = ", ".join(map(sql.escape_column_name, some[0]))
        # BigQuery takes no null as a parameter.
        values = (", ".join("null" if value is None else "%s" for value in row.values()) for row in some)
        sql.execute_sql(
            f"insert into {sql.make_qualified_table_name(table)} ({names}) values ({'), ('.join(values)})",
            *(_parameter(sql, value) for row in some for value in row.values() if value is not None),
        )


def _parameter(sql: SqlClient, value: Any) -> Any:
    if isinstance(value, datetime) and sql.capabilities.sqlglot_dialect == "sqlite":
        return f"{value.astimezone(UTC):%Y-%m-%d %H:%M:%S.%f}"  # as dlt writes times there
    return value


def _qualified(sql: SqlClient, statement: str) -> str:
    """`{name}` stands for that table or view in the dataset."""
    return re.sub(r"\{(\w+)\}", lambda match: sql.make_qualified_table_name(match[1]), statement)
