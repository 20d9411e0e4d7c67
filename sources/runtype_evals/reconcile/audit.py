"""Marks for reloading each suite, run and agent whose receipt differs from its rows.

That follows a kill, a restored backup or a user's `delete`.
"""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from ..tables.columns import Table
from ..tables.deployments import AGENT_TABLES, AGENT_VERSIONS, ALIAS_PERIODS, DEPLOYMENTS
from ..tables.history import FROM_RESULTS, FROM_SCORES, RUN_TABLES, RUNS
from .facts import Agent, Inventory, Run, State, with_mark, with_receipt
from .receipts import SURPLUS, Receipt

# The field of a run or an agent that says whether the table's endpoint has been read. Suites always are.
_ENDPOINT = {
    **dict.fromkeys((RUNS, *FROM_SCORES), "scores"),
    **dict.fromkeys(FROM_RESULTS, "results"),
    **dict.fromkeys((DEPLOYMENTS, ALIAS_PERIODS), "deployments"),
    AGENT_VERSIONS: "versions",
}


class Mismatch(NamedTuple):
    """What a table really holds of an owner whose receipt says otherwise."""

    table: Table
    owner_id: str
    suite_id: str | None
    rows: int
    load: str | None


def distrust(
    inventory: Inventory, mismatches: Iterable[Mismatch], tables: Collection[Table], now: float
) -> None:
    if any(table in RUN_TABLES for table in tables):
        _recount_runs(inventory)
    for mismatch in mismatches:
        _correct_receipt(inventory, mismatch, now)
    for book, own_tables in ((inventory.runs, RUN_TABLES), (inventory.agents, AGENT_TABLES)):
        selected = [table for table in own_tables if table in tables]
        for owner in [owner for owner in book.values() if not owner.receipts.are_sure]:
            for table in selected:  # one that was read may lack a table that was not selected then
                if getattr(owner, _ENDPOINT[table]) is State.DONE and not owner.receipts.of(table).is_sure:
                    inventory.put(owner := _unread(owner, table))
    for run in [run for run in inventory.runs.values() if run.waiting and run.tried > now]:
        if run.scores is State.DONE:  # it settled because a day had passed on a clock that was wrong
            inventory.put(run._replace(scores=State.UNSETTLED))


def doubt_table(inventory: Inventory, table: Table) -> None:
    """For rows that may be wrong although their count is right."""
    for owner in list(inventory.books[table.owner].values()):
        inventory.put(with_mark(owner, [table], None))


def _recount_runs(inventory: Inventory) -> None:
    """A kill can fall between the commits of the two bookkeeping tables, so each suite counts its runs."""
    for suite in list(inventory.suites.values()):
        if (known_runs := len(inventory.run_ids[suite.id])) != suite.known_runs:
            inventory.put(suite._replace(known_runs=known_runs, list_state=State.UNREAD, listed_as=None))


def _correct_receipt(inventory: Inventory, mismatch: Mismatch, now: float) -> None:
    table, owner_id, suite_id, rows, load = mismatch
    owner: Any
    if table in RUN_TABLES:
        run = inventory.runs.get(owner_id) or Run(owner_id, suite_id or "", seen=now)
        if owner_id not in inventory.runs:
            inventory.put(inventory.suite(run.suite_id)._replace(list_state=State.UNREAD))
        owner = _unread(run._replace(obeys=None), table)
    elif table in AGENT_TABLES:
        owner = _unread(inventory.agent(owner_id), table)
    else:
        owner = inventory.suite(owner_id)._replace(obeys=None)
    mark = SURPLUS if 0 < owner.receipts.of(table).rows < rows else None
    inventory.put(with_receipt(owner, table, Receipt(rows, load, mark)))


def _unread(owner: Any, table: Table) -> Run | Agent:
    if table is RUNS:  # both endpoints and the suite's `latestRun` add to its row
        owner = owner._replace(results=State.UNREAD, latest_mark=None)
    unread: Run | Agent = owner._replace(**{_ENDPOINT[table]: State.UNREAD})
    return unread
