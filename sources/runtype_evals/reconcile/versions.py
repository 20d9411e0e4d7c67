"""Adds a version for each edit of a suite or a case."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from ..tables.columns import LOAD_ID, Row, Table, rough_size
from ..tables.history import CASE_VERSIONS, SUITE_VERSIONS
from .facts import with_mark, with_receipt
from .ledger import Ledger, Write
from .receipts import Receipt

_BYTES_AT_A_TIME = 8 * 2**20
_VERSION_OF = {SUITE_VERSIONS: "suite_id", CASE_VERSIONS: "case_id"}


class Definitions(NamedTuple):
    """A suite's rows in one table of versions as they are now, some of which may be stored already."""

    suite_id: str
    table: Table
    rows: list[Row]
    mark: str


class VersionWriter:
    """It takes a query to tell which versions are new, so suites wait until there are many."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._waiting: list[Definitions] = []
        self._waiting_bytes = 0

    def add(self, definitions: Definitions) -> None:
        suite = self._ledger.inventory.suites[definitions.suite_id]
        receipt = suite.receipts.of(definitions.table)
        if receipt.mark == definitions.mark:
            return
        if not receipt.rows:
            self._write(definitions, stored=[])
            return
        self._ledger.inventory.put(with_mark(suite, [definitions.table], None))
        self._waiting.append(definitions)
        self._waiting_bytes += rough_size(definitions.rows)
        if self._waiting_bytes >= _BYTES_AT_A_TIME:
            self.flush()

    def flush(self) -> None:
        for table, subject in _VERSION_OF.items():
            waiting = [definitions for definitions in self._waiting if definitions.table is table]
            suites = [self._ledger.inventory.suites[definitions.suite_id] for definitions in waiting]
            stored = self._ledger.stored(table, ["version_id", subject, LOAD_ID.name], suites)
            for definitions in waiting:
                self._write(definitions, stored[definitions.suite_id])
        self._waiting, self._waiting_bytes = [], 0

    def _write(self, definitions: Definitions, stored: Sequence[Row]) -> None:
        suite_id, table, rows, mark = definitions
        suite = self._ledger.inventory.suites[suite_id]
        if new := _edits(rows, stored, _VERSION_OF[table]):
            self._ledger.writes.append(Write(table, suite_id, new, replaces=False))
        receipt = Receipt(suite.receipts.of(table).rows + len(new), None, mark)
        self._ledger.inventory.put(with_receipt(suite, table, receipt))


def name_lost_versions(ledger: Ledger) -> None:
    """Call it once the suites are read, which brings back their current definitions."""
    for (suite_id, table), expected in ledger.expected_versions.items():
        lost = expected - ledger.inventory.suite(suite_id).receipts.of(table).rows
        if lost > 0 and suite_id not in ledger.rules.suites:
            ledger.warn(
                f"At least {lost} of its rows in `{table.name}` are gone. Runtype has only the current "
                "definitions, so restore earlier ones from a backup or an export.",
                suite_id,
            )


def _edits(rows: Sequence[Row], stored: Sequence[Row], subject: str) -> list[Row]:
    """The rows that differ from the last one stored of their case or suite.

    A return to an earlier definition is an edit too. Its id is that definition's, with a suffix.
    """
    known = {row["version_id"] for row in stored}
    in_order = sorted(stored, key=lambda row: row[LOAD_ID.name] or "")
    last_ids: dict[str, str] = {row[subject]: row["version_id"] for row in in_order}
    edits = []
    for row in rows:
        version_id: str = row["version_id"]
        if version_id not in known:
            edits.append(row)
        elif not last_ids.get(row[subject], version_id).startswith(version_id):
            suffix = next(number for number in count(2) if f"{version_id}-{number}" not in known)
            edits.append(row | {"version_id": f"{version_id}-{suffix}"})
    return edits
