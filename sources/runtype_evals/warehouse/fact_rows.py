"""The facts as rows of the bookkeeping tables, and back."""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from itertools import starmap
from typing import Any

from ..reconcile.facts import FIRST_READS, FORMAT, Account, Agent, Owner, ReadOrder, Run, State, Suite
from ..reconcile.ledger import Ledger
from ..reconcile.receipts import Receipt, Receipts
from ..tables.bookkeeping import SUITE_TABLES, SYNC_ACCOUNT, SYNC_AGENTS, SYNC_RUNS, SYNC_SUITES
from ..tables.columns import Row
from ..tables.deployments import AGENT_TABLES
from ..tables.history import RUN_TABLES
from .batch import Batch, to_arrow

STORED_COLUMNS = {
    kind: [*kind._fields[:-1], *(f"{table.name}_{part}" for table in tables for part in Receipt._fields)]
    for kind, tables in ((Suite, SUITE_TABLES), (Run, RUN_TABLES), (Agent, AGENT_TABLES))
}
_CONVERSIONS: dict[type, Callable[[Any], Any]] = {
    State: {state.value: state for state in State}.get,
    bool: bool,
}


def account_of(rows: Iterable[Sequence[Any]]) -> Account:
    account = max(starmap(Account, rows), key=lambda one: one.format, default=Account())
    return account._replace(
        turn=ReadOrder(account.turn) if account.turn in list(ReadOrder) else ReadOrder.USUAL
    )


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


def add_receipts(batch: Batch, ledger: Ledger) -> None:
    """Moves the bookkeeping that has changed from the ledger into the batch."""
    inventory = ledger.inventory
    replaced = {
        SYNC_SUITES: inventory.changed_suites & inventory.stored_ids[SYNC_SUITES.name],
        SYNC_RUNS: inventory.changed_runs & inventory.stored_ids[SYNC_RUNS.name],
        SYNC_AGENTS: inventory.changed_agents & inventory.stored_ids[SYNC_AGENTS.name],
    }
    changes = ledger.take_changes(batch.id)
    suites = [_suite_row(suite) for suite in changes.suites]
    runs = [_run_row(run, inventory.suite(run.suite_id)) for run in changes.runs]
    agents = [_row(agent) | {"is_behind": agent.is_behind} for agent in changes.agents]
    for book, rows in ((SYNC_SUITES, suites), (SYNC_RUNS, runs), (SYNC_AGENTS, agents)):
        if rows:
            batch.part(book).replace(replaced[book], to_arrow(book, rows))


def add_account(batch: Batch, ledger: Ledger) -> None:
    inventory = ledger.inventory
    if inventory.account != inventory.stored_account:
        replaced = range(1, FORMAT + 1) if inventory.stored_account != Account() else ()
        batch.part(SYNC_ACCOUNT).replace(replaced, to_arrow(SYNC_ACCOUNT, [inventory.account._asdict()]))
        inventory.stored_account = inventory.account


def _moment(seconds: float) -> datetime | None:
    return datetime.fromtimestamp(seconds, UTC) if seconds else None


def _suite_row(suite: Suite) -> Row:
    return _row(suite) | {
        "checked_at": _moment(suite.checked),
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
        "since": _moment(run.waiting or run.seen),
        "next_try_at": None if is_reported else _moment(run.next_try or run.seen),
    }


def _row(owner: Suite | Run | Agent) -> Row:
    return dict(zip(STORED_COLUMNS[type(owner)], (*owner[:-1], *owner.receipts), strict=True))
