"""What a suite, run or agent is known to have in each table."""

from typing import Any, NamedTuple

from ..tables.bookkeeping import SUITE_TABLES
from ..tables.columns import Table
from ..tables.deployments import AGENT_TABLES
from ..tables.history import RUN_TABLES

THIS_LOAD = "this load"  # stands for a load id that is yet to be chosen
ADOPTED = "adopted"  # the mark of rows that format 1 loaded whole
KEPT = "kept"  # the mark of rows that stay because a second read gave fewer
SURPLUS = "surplus"  # the mark of rows that are in doubt because there are too many
WITHOUT_TENANTS = " without tenants"  # ends the mark of results that came before their cases

_DOUBTFUL = frozenset({None, SURPLUS})
_START = {
    table: 3 * index
    for tables in (SUITE_TABLES, RUN_TABLES, AGENT_TABLES)
    for index, table in enumerate(tables)
}


class Receipt(NamedTuple):
    """One owner's rows in one table. An owner is a suite, a run or an agent."""

    rows: int = 0
    load: str | None = None  # the newest load id among them
    mark: str | None = None  # their cursor and fingerprint; None if they are in doubt

    @property
    def is_sure(self) -> bool:
        return self.mark not in _DOUBTFUL


class Receipts(tuple[Any, ...]):
    """All of one owner's receipts end to end, as they are stored, so that 100,000 runs are quick to read."""

    __slots__ = ()

    def of(self, table: Table) -> Receipt:
        start = _START[table]
        return Receipt._make(self[start : start + 3])

    def replacing(self, table: Table, receipt: Receipt) -> "Receipts":
        start = _START[table]
        return Receipts(self[:start] + receipt + self[start + 3 :])

    def stamped(self, load_id: str) -> "Receipts":
        return Receipts([load_id if part == THIS_LOAD else part for part in self])

    @property
    def has_rows(self) -> bool:
        return any(self[::3])

    @property
    def are_sure(self) -> bool:
        return _DOUBTFUL.isdisjoint(self[2::3])


NO_SUITE_ROWS = Receipts(Receipt() * len(SUITE_TABLES))
NO_RUN_ROWS = Receipts(Receipt() * len(RUN_TABLES))
NO_AGENT_ROWS = Receipts(Receipt() * len(AGENT_TABLES))
