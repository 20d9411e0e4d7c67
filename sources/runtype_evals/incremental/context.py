"""What the parts of one sync share."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from ..api.client import RuntypeClient
from ..report import Problem, SyncReport
from ..settings import Settings
from ..tables.columns import Row, Table
from ..tables.history import RUN_TABLES
from .memory import Memory, fingerprint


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
    fit: Callable[[Table, list[Row]], list[Problem]]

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
        self.report.problems += self.fit(table, rows)
