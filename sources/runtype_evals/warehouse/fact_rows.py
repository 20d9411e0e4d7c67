"""The facts as rows of the bookkeeping tables, and back."""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from itertools import starmap
from typing import Any

from ..reconcile.facts import FIRST_READS, NOTHING, Account, Held, Receipt, Run, State, Suite, Turn
from ..reconcile.ledger import Changes, Owner
from ..tables.bookkeeping import SUITE_TABLES, SYNC_RUNS, SYNC_SUITES
from ..tables.columns import Row, Table
from ..tables.history import RUN_TABLES

_COVERED = {Suite: [table.name for table in SUITE_TABLES], Run: [table.name for table in RUN_TABLES]}
_CONVERSIONS: dict[type, Callable[[Any], Any]] = {State: {one.value: one for one in State}.get, bool: bool}


def stored_columns(kind: type[Suite] | type[Run]) -> list[str]:
    return [*kind._fields[:-1], *(f"{table}_{part}" for table in _COVERED[kind] for part in Receipt._fields)]


def account_of(rows: Sequence[Sequence[Any]]) -> Account:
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
    by_table = [map(Receipt, *receipts[start : start + 3]) for start in range(0, len(receipts), 3)]
    by_owner = (dict(zip(_COVERED[kind], each, strict=True)) for each in zip(*by_table, strict=True))
    return list(map(kind, *fields, by_owner))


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
    receipts = (part for table in _COVERED[type(owner)] for part in owner.receipts.get(table, NOTHING))
    return dict(zip(stored_columns(type(owner)), (*owner[:-1], *receipts), strict=True))
