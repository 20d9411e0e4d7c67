"""Writes gathered as Arrow, which is compact and keeps JSON text exact."""

from collections.abc import Iterable
from functools import cache

import pyarrow as pa
import pyarrow.compute as compute

from ..reconcile.ledger import Write
from ..tables.bookkeeping import owner_column
from ..tables.columns import Row, Table
from ..tables.history import VERSION_TABLES

MAX_BYTES = 16 * 2**20
_OWNERS_AT_A_TIME = 16  # one conversion for each would be slow, and dicts for all would be large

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


def to_arrow(table: Table, rows: list[Row]) -> pa.Table:
    records = pa.array(rows, pa.struct(arrow_schema(table)))
    return pa.Table.from_struct_array(records) if rows else arrow_schema(table).empty_table()


class Part:
    """One table's share of a batch."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.writes: dict[str, Write] = {}  # by owner, without their rows
        self.size = 0
        self._pieces = [to_arrow(table, [])]
        self._loose: list[list[Row]] = []

    @property
    def replaced(self) -> list[str]:
        return [owner_id for owner_id, write in self.writes.items() if write.replaces]

    def add(self, write: Write) -> None:
        if (earlier := self.writes.get(write.owner_id)) and self.table not in VERSION_TABLES:
            rows = self.rows()
            self._pieces = [rows.filter(compute.not_equal(rows[owner_column(self.table)], write.owner_id))]
            write = write._replace(replaces=earlier.replaces)
        self.writes[write.owner_id] = write._replace(rows=[])
        self._loose.append(write.rows)
        # The first is converted at once, and so is any after a large one, to keep the size up to date.
        if len(self._loose) >= _OWNERS_AT_A_TIME or self.size * _OWNERS_AT_A_TIME >= MAX_BYTES * (
            len(self.writes) - 1
        ):
            self._convert()

    def rows(self) -> pa.Table:
        self._convert()
        return pa.concat_tables(self._pieces)

    def _convert(self) -> None:
        self._pieces.append(to_arrow(self.table, [row for rows in self._loose for row in rows]))
        self.size += self._pieces[-1].get_total_buffer_size()
        self._loose = []


class Batch:
    def __init__(self) -> None:
        self.parts: dict[Table, Part] = {}

    @property
    def is_full(self) -> bool:
        return sum(part.size for part in self.parts.values()) >= MAX_BYTES

    def add(self, writes: Iterable[Write]) -> None:
        for write in writes:
            self.part(write.table).add(write)

    def part(self, table: Table) -> Part:
        return self.parts.get(table) or self.parts.setdefault(table, Part(table))
