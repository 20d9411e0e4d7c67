"""The vocabulary in which each table is declared once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

DataType = Literal["text", "bigint", "double", "bool", "timestamp", "json"]
Row = dict[str, Any]  # column name to value; a JSON column holds JSON text


@dataclass(frozen=True)
class Column:
    name: str
    data_type: DataType
    description: str
    is_content: bool = False  # left null under --no-content
    since: int = 1  # the format that added it to its table


LOAD_ID = Column("_dlt_load_id", "text", "The dlt load that wrote the row.")
TOMBSTONE = Column("_tombstone", "bool", "Always null. It marks the rows that a load removes.", since=3)
EXTRA = Column(
    "extra",
    "json",
    "Fields that this version doesn't know, and the originals of values that had the wrong type.",
    is_content=True,
)


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    grain: str
    key: tuple[str, ...]
    columns: tuple[Column, ...]
    owner: str = "suite_id"  # the column that names whose receipt covers a row
    merge_key: tuple[str, ...] = ()  # by default the owner

    @property
    def merged_by(self) -> tuple[str, ...]:
        return self.merge_key or (self.owner,)

    @property
    def replaced_by(self) -> str:
        """A load replaces the stored rows that share this column, and any further merge key, with its own."""
        return self.merged_by[0]

    @cached_property
    def column_names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def content_columns(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns if column.is_content)

    @property
    def description(self) -> str:
        return f"One row per {self.grain}."

    @property
    def stored_columns(self) -> tuple[Column, ...]:
        """Later columns go last, so that a new dataset has the same order as a migrated one."""
        return tuple(sorted((*self.columns, LOAD_ID), key=lambda column: column.since))

    @property
    def loaded_columns(self) -> tuple[Column, ...]:
        columns = (*self.stored_columns, TOMBSTONE)
        return tuple(sorted(columns, key=lambda column: column.since))


def rough_size(rows: list[Row]) -> int:
    """In bytes. Only the columns of a case can be large enough to matter."""
    if rows and "input" in rows[0]:
        return sum(300 + len(row["input"] or "") + len(row["expected"] or "") for row in rows)
    return 300 * len(rows)
