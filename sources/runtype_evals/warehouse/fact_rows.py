"""The facts as rows of the bookkeeping tables, and back."""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from itertools import starmap
from typing import Any

from ..reconcile.facts import (
    FIRST_READS,
    FORMAT,
    Account,
    Agent,
    Inventory,
    Owner,
    ReadOrder,
    Run,
    State,
    Suite,
)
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
    account = max(starmap(Account, rows), key=lambda account: account.format, default=Account())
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
    for table in (SYNC_SUITES, SYNC_RUNS, SYNC_AGENTS):
        owners, replaced = ledger.inventory.books[table.owner].take_changes(batch.id)
        if owners:
            rows = [_row(owner) | _for_views(owner, ledger.inventory) for owner in owners]
            batch.part(table).replace(replaced, to_arrow(table, rows))


def add_account(batch: Batch, ledger: Ledger) -> None:
    """Always as a merge, so that the first sync sets up the staging dataset, or shows that it can't."""
    inventory = ledger.inventory
    if inventory.account != inventory.stored_account:
        row = to_arrow(SYNC_ACCOUNT, [inventory.account._asdict()])
        batch.part(SYNC_ACCOUNT).replace(range(1, FORMAT + 1), row)
        inventory.stored_account = inventory.account


def _row(owner: Suite | Run | Agent) -> Row:
    return dict(zip(STORED_COLUMNS[type(owner)], (*owner[:-1], *owner.receipts), strict=True))


def _for_views(owner: Suite | Run | Agent, inventory: Inventory) -> Row:
    """The columns that only repeat the others in a form that SQL can use."""
    if isinstance(owner, Agent):
        return {"is_behind": owner.is_behind}
    if isinstance(owner, Suite):
        return {
            "checked_at": _moment(owner.checked),
            "has_failed": owner.state in (State.FAILED, State.REFUSED),
            "lacks_runs": owner.list_state is not State.DONE,
        }
    if owner.state is State.DONE or owner.is_skipped:
        return dict.fromkeys(("reason", "since", "next_try_at"))
    is_reported = inventory.suite(owner.suite_id).running_run_id == owner.id
    return {
        "reason": State.UNREAD if owner.state in FIRST_READS else owner.state,
        "since": _moment(owner.waiting or owner.seen),
        "next_try_at": None if is_reported else _moment(owner.next_try or owner.seen),
    }


def _moment(seconds: float) -> datetime | None:
    return datetime.fromtimestamp(seconds, UTC) if seconds else None
