"""What the parts of one sync share."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from pydantic_core import to_json

from ..api.client import RuntypeClient
from ..report import Problem, SyncReport
from ..settings import Settings
from ..tables.columns import Row, Table
from ..tables.history import RUN_TABLES
from ..text import shortened
from .memory import Memory, fingerprint

_MOST_BYTES_PER_CHARACTER = 6  # as a JSON escape


@dataclass(frozen=True)
class Write:
    """All rows of one suite or run in one table. With no rows, it removes the ones that are there."""

    table: Table
    owner_id: str
    rows: list[Row]


# Each step is one suite's or run's writes. Memory matches the writes so far, so any step can be a commit.
Steps = Iterator[list[Write]]


def now() -> float:
    return time.time()


@dataclass
class Context:
    api: RuntypeClient
    settings: Settings
    memory: Memory
    tables: tuple[Table, ...]
    report: SyncReport
    max_row_bytes: int | None = None

    @cached_property
    def run_tables(self) -> set[str]:
        return {table.name for table in self.tables if table in RUN_TABLES}

    @cached_property
    def load_options(self) -> str:
        """Differs whenever the same answer would give other rows."""
        columns = [(table.name, [column.name for column in table.columns]) for table in self.tables]
        return fingerprint([columns, self.settings.content])

    def fail(self, message: object, suite_id: str | None = None, run_id: str | None = None) -> None:
        self.report.problems.append(Problem(str(message), suite_id, run_id))

    def warn(self, message: object, suite_id: str | None = None, run_id: str | None = None) -> None:
        self.report.problems.append(Problem(str(message), suite_id, run_id, "warning"))

    def warn_of_bad_fields(self, bad: Counter[str], suite_id: str, run_id: str | None = None) -> None:
        kept = "The original is kept in the row's JSON." if self.settings.content else ""
        for name, count in bad.items():
            times = f" ({count} times)" if count > 1 else ""
            message = f"`{name}` has a value of the wrong type{times} and is loaded as null. {kept}"
            self.warn(message.strip(), suite_id, run_id)

    def make_storable(self, table: Table, rows: list[Row]) -> None:
        """Withholds content if asked to, and values that the warehouse would choke on."""
        if not self.settings.content:
            withheld = dict.fromkeys(column.name for column in table.columns if column.is_content)
            for row in rows:
                row.update(withheld)
        if self.max_row_bytes:
            for row in rows:
                self._shrink(table, row, self.max_row_bytes)

    def _shrink(self, table: Table, row: Row, limit: int) -> None:
        texts = {name: value for name, value in row.items() if isinstance(value, str)}
        if sum(map(len, texts.values())) * _MOST_BYTES_PER_CHARACTER <= limit:
            return
        as_is = {column.name for column in table.columns if column.data_type == "json"}
        sizes = {name: len(text.encode() if name in as_is else to_json(text)) for name, text in texts.items()}
        while sum(sizes.values()) > limit:
            largest = max(sizes, key=sizes.__getitem__)
            key = shortened(row.get("case_id") or row[table.key[0]])
            self.fail(
                f"`{table.name}.{largest}` of {key} has {sizes.pop(largest):,} bytes and is loaded as null: "
                f"this warehouse takes {limit:,} bytes in a row. Shrink the value in Runtype.",
                row["suite_id"],
                row.get("run_id"),
            )
            row[largest] = None
