"""Writes gathered as Arrow, which is compact and keeps JSON text exact."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

import pyarrow as pa

from ..incremental.context import Write
from ..tables.columns import Table

MAX_BYTES = 16 * 2**20

_ARROW_TYPES = {
    "text": pa.string(),
    "json": pa.string(),
    "bigint": pa.int64(),
    "double": pa.float64(),
    "bool": pa.bool_(),
    "timestamp": pa.timestamp("us", "UTC"),
}


@cache
def arrow_schema(table: Table) -> pa.Schema:
    return pa.schema([(column.name, _ARROW_TYPES[column.data_type]) for column in table.columns])


class Batch:
    def __init__(self) -> None:
        # Table, then the suite or run that owns the rows. An owner's later write replaces its earlier one.
        self.parts: dict[Table, dict[str, pa.Table]] = defaultdict(dict)
        self._bytes = 0

    @property
    def is_full(self) -> bool:
        return self._bytes >= MAX_BYTES

    def add(self, writes: Iterable[Write]) -> None:
        for write in writes:
            if write.rows or write.table.replaced_by:
                piece = pa.Table.from_pylist(write.rows, arrow_schema(write.table))
                self.parts[write.table][write.owner_id] = piece
                self._bytes += piece.get_total_buffer_size()

    def rows(self, table: Table) -> pa.Table:
        return pa.concat_tables([arrow_schema(table).empty_table(), *self.parts[table].values()])
