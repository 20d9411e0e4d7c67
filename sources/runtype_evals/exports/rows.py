"""A table or view as Arrow, a piece at a time, with JSON as its exact text."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from ..tables.columns import Column, DataType, Table
from ..warehouse.adapters.base import ROWS_AT_A_TIME, Warehouse
from ..warehouse.batch import MAX_BYTES, arrow_schema
from ..warehouse.connection import SqlClient

_CASTS = {"bigint": "bigint", "double": "double precision"}  # a view's sums and ratios can be decimals


def as_stored(table: Table) -> Table:
    return Table(table.name, table.grain, table.key, table.stored_columns)


def view_as_table(name: str, columns: Mapping[str, Any]) -> Table:
    """`columns` is what dlt finds in the catalog."""
    return Table(name, "", (), tuple(Column(column, _type_of(hint), "") for column, hint in columns.items()))


def read_pieces(warehouse: Warehouse, sql: SqlClient, table: Table) -> Iterator[pa.Table]:
    columns = ", ".join(_selected(warehouse, sql, column) for column in table.columns)
    query = f"select {columns} from {sql.make_qualified_table_name(table.name)}"
    schema = arrow_schema(table)
    return in_pieces(warehouse.dialect.read_batches(sql, query, schema, _rows_at_a_time(schema)))


def in_pieces(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    piece, size = [], 0
    for batch in batches:
        piece.append(batch)
        if (size := size + batch.nbytes) >= MAX_BYTES:
            yield pa.Table.from_batches(piece)
            piece, size = [], 0
    if piece:
        yield pa.Table.from_batches(piece)


def _rows_at_a_time(schema: pa.Schema) -> int:
    """A case's input can be a whole conversation."""
    return min(ROWS_AT_A_TIME, 50) if "input" in schema.names else ROWS_AT_A_TIME


def _selected(warehouse: Warehouse, sql: SqlClient, column: Column) -> str:
    name = sql.escape_column_name(column.name)
    if column.data_type == "json" and warehouse.has_json:
        return warehouse.dialect.json_as_text(name)
    if column.data_type in _CASTS and warehouse.has_views:
        return f"cast({name} as {_CASTS[column.data_type]})"
    return name


def _type_of(hint: Mapping[str, Any]) -> DataType:
    if hint["data_type"] in ("decimal", "wei"):
        return "bigint" if hint.get("scale") == 0 else "double"
    data_type: DataType = hint["data_type"]
    return data_type
