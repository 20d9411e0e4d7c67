"""A table or view as Arrow, a piece at a time, with JSON as its exact text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from ..tables.columns import Column
from ..warehouse.adapters.base import ROWS_AT_A_TIME, Warehouse
from ..warehouse.batch import MAX_BYTES, schema_of
from ..warehouse.connection import SqlClient

CASES_AT_A_TIME = 50  # a case's input can be a whole conversation
_CASTS = {"bigint": "bigint", "double": "double precision"}  # a view's sums and ratios can be decimals


def view_column(name: str, hints: Mapping[str, Any]) -> Column:
    """`hints` is what dlt finds in the catalog."""
    if hints["data_type"] in ("decimal", "wei"):
        return Column(name, "bigint" if hints.get("scale") == 0 else "double", "")
    return Column(name, hints["data_type"], "")


def read_pieces(
    warehouse: Warehouse, sql: SqlClient, name: str, columns: Sequence[Column]
) -> Iterator[pa.Table]:
    def selected(column: Column) -> str:
        value, cast = warehouse.as_written(sql, column), _CASTS.get(column.data_type)
        return f"cast({value} as {cast})" if cast and warehouse.has_views else value

    query = f"select {', '.join(map(selected, columns))} from {sql.make_qualified_table_name(name)}"
    schema = schema_of(columns)
    size = CASES_AT_A_TIME if "input" in schema.names else ROWS_AT_A_TIME
    return in_pieces(warehouse.dialect.read_batches(sql, query, schema, size))


def in_pieces(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    piece, size = [], 0
    for batch in batches:
        piece.append(batch)
        if (size := size + batch.nbytes) >= MAX_BYTES:
            yield pa.Table.from_batches(piece)
            piece, size = [], 0
    if piece:
        yield pa.Table.from_batches(piece)
