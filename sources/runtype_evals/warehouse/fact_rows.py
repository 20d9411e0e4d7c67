"""The facts as rows of the bookkeeping tables, and back."""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from itertools import starmap
from typing import Any

from ..reconcile.facts import FIRST_READS, Account, Held, Owner, Run, State, Suite, Turn
from ..reconcile.ledger import Changes
from ..reconcile.receipts import Receipt, Receipts
from ..tables.bookkeeping import SUITE_TABLES, SYNC_RUNS, SYNC_SUITES
from ..tables.columns import Row, Table
from ..tables.history import RUN_TABLES

STORED_COLUMNS = {
    kind: [*kind._fields[:-1], *(f"{table.name}_{part}" for table in tables for part in Receipt._fields)]
    for kind, tables in ((Suite, SUITE_TABLES), (Run, RUN_TABLES))
}
_CONVERSIONS: dict[type, Callable[[Any], Any]] = {State: {one.value: one for one in State}.get, bool: bool}


def account_of(rows: Iterable[Sequence[Any]]) -> Account:
    account = max(starmap(Account, rows), key=lambda one: one.format, default=Account())
    return account._replace(turn=Turn(account.turn) if account.turn in list(Turn) else Turn.USUAL)


def facts_of(kind: type[Owner], rows: Sequence[Sequence[Any]]) -> list[Owner]:
    """Column by column, which is what keeps a hundred thousand runs quick."""
    if not rows:
        return []
    columns: list[Iterable[Any]] = list(zip(*rows, strict=True))
    fields, receipts = columns[: len(kind._fields) - 1], columns[len(kind._fields) - 1 :]
    for position, name in enumerate(kind._fields):
        if convert := _CONVERSIONS.get(type(kind._field_defaults.get(name))):
            fields[position] = map(convert, fields[position])
    return list(map(kind._make, zip(*fields, map(Receipts, zip(*receipts, strict=True)), strict=True)))


def bookkeeping_rows(held: Held, changes: Changes) -> dict[Table, list[Row]]:
    return {
        SYNC_SUITES: [_suite_row(suite) for suite in changes.suites],
        SYNC_RUNS: [_run_row(run, held.suite(run.suite_id)) for run in changes.runs],
    }


def moment(seconds: float) -> datetime | None:
    return datetime.fromtimestamp(seconds, UTC) if seconds else None


def _suite_row(suite: Suite) -> Row:
    return _row(suite) | {
        "checked_at": moment(suite.checked),
        "has_failed": suite.state in (State.FAILED, State.REFUSED),
        "lacks_runs": suite.list_state is not State.DONE,
    }


def _run_row(run: Run, suite: Suite) -> Row:
    row = _row(run) | dict.fromkeys(("reason", "since", "next_try_at"))
    if run.state is State.DONE or run.is_skipped:
        return row
    is_reported = suite.is_running and suite.latest_run_id == run.run_id
    return row | {
        "reason": State.UNREAD if run.state in FIRST_READS else run.state,
        "since": moment(run.waiting or run.seen),
        "next_try_at": None if is_reported else moment(run.next_try or run.seen),
    }


def _row(owner: Suite | Run) -> Row:
    return dict(zip(STORED_COLUMNS[type(owner)], (*owner[:-1], *owner.receipts), strict=True))
