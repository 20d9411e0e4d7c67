"""A table or view as Arrow, a piece at a time, with JSON as its exact text."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any

import pyarrow as pa

from ..tables.columns import Column, DataType, Table
from ..warehouse.adapters import dialect_of
from ..warehouse.adapters.base import ROWS_AT_A_TIME
from ..warehouse.batch import MAX_BYTES, arrow_schema
from ..warehouse.connection import SqlClient
from ..warehouse.sql import query_rows

RESULTS_AT_A_TIME = 100_000

# Worked out whole, these take gigabytes at a million results, so they are read some suites at a time.
_OVER_EVERY_RESULT = ("case_changes", "run_comparisons", "case_facts", "case_stability")
_RESULTS_BY_SUITE = """
    select suite_id, count(*) as results from {case_results} where suite_id is not null
    group by suite_id order by suite_id
"""
_CASTS = {"bigint": "bigint", "double": "double precision"}


def as_stored(table: Table) -> Table:
    return Table(table.name, table.grain, table.key, table.stored_columns)


def view_as_table(name: str, columns: Mapping[str, Any]) -> Table:
    """`columns` is what dlt finds in the catalog."""
    return Table(
        name, "", (), tuple(Column(one.lower(), _type_of(hint), "") for one, hint in columns.items())
    )


def read_pieces(sql: SqlClient, table: Table) -> Iterator[pa.Table]:
    columns = ", ".join(_selected(sql, column) for column in table.columns)
    query = f"select {columns} from {sql.make_qualified_table_name(table.name)}"
    schema, read = arrow_schema(table), dialect_of(sql).read_batches
    parts = _ranges_of_suites(sql) if table.name in _OVER_EVERY_RESULT else ["true"]
    return in_pieces(
        batch
        for part in parts
        for batch in read(sql, f"{query} where {part}", schema, _rows_at_a_time(schema))
    )


def in_pieces(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    piece, size = [], 0
    for batch in batches:
        piece.append(batch)
        if (size := size + batch.nbytes) >= MAX_BYTES:
            yield pa.Table.from_batches(piece)
            piece, size = [], 0
    if piece:
        yield pa.Table.from_batches(piece)


def _ranges_of_suites(sql: SqlClient) -> list[str]:
    """Conditions of which each row meets exactly one."""
    starts, results = list[str](), 0
    for row in query_rows(sql, _RESULTS_BY_SUITE):
        if results and results + row["results"] > RESULTS_AT_A_TIME:
            starts.append(dialect_of(sql).literal(row["suite_id"]))
            results = 0
        results += row["results"]
    if not starts:
        return ["true"]
    between = (f"suite_id >= {start} and suite_id < {end}" for start, end in pairwise(starts))
    return [f"suite_id is null or suite_id < {starts[0]}", *between, f"suite_id >= {starts[-1]}"]


def _rows_at_a_time(schema: pa.Schema) -> int:
    """A case's input can be a whole conversation."""
    return min(ROWS_AT_A_TIME, 50) if "input" in schema.names else ROWS_AT_A_TIME


def _selected(sql: SqlClient, column: Column) -> str:
    name = sql.escape_column_name(column.name)
    if column.data_type == "json":
        return dialect_of(sql).json_as_text(name)
    return f"cast({name} as {_CASTS[column.data_type]})" if column.data_type in _CASTS else name


def _type_of(hint: Mapping[str, Any]) -> DataType:
    if hint["data_type"] in ("decimal", "wei"):
        return "bigint" if hint.get("scale") == 0 else "double"
    data_type: DataType = hint["data_type"]
    return data_type
