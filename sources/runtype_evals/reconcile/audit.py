"""Doubts the facts that the tables don't bear out, whether after a kill, a restore or a `delete`."""

from collections.abc import Collection, Iterable
from itertools import product
from typing import NamedTuple

from ..tables.columns import Table
from ..tables.deployments import AGENT_TABLES, AGENT_VERSIONS
from ..tables.history import CASE_RESULTS, GRADER_RESULTS, REVIEWS, RUN_TABLES, RUNS
from .facts import Agent, Inventory, Owner, Run, State, with_mark, with_receipt
from .receipts import SURPLUS, Receipt

FROM_SCORES = (CASE_RESULTS, GRADER_RESULTS, REVIEWS)
FROM_RESULTS = tuple(table for table in RUN_TABLES if table not in (RUNS, *FROM_SCORES))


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
    run_tables = [table for table in tables if table in RUN_TABLES]
    # A kill can fall between the commits of the two bookkeeping tables, so each suite counts its runs.
    for suite in list(inventory.suites.values()):
        known_runs = len(inventory.runs_by_suite[suite.suite_id])
        if run_tables and suite.known_runs != known_runs:
            inventory.put_suite(
                suite._replace(known_runs=known_runs, list_state=State.UNREAD, listed_as=None)
            )
    for table, owner_id, suite_id, rows, load in mismatches:
        if table in RUN_TABLES:
            run = inventory.runs.get(owner_id) or Run(owner_id, suite_id or "", seen=now)
            if owner_id not in inventory.runs:
                inventory.put_suite(inventory.suite(run.suite_id)._replace(list_state=State.UNREAD))
            inventory.put_run(_doubted(_unread(run, table), table, rows, load)._replace(obeys=None))
        elif table in AGENT_TABLES:
            inventory.put_agent(_doubted(_unread_agent(inventory.agent(owner_id), table), table, rows, load))
        else:
            inventory.put_suite(_doubted(inventory.suite(owner_id), table, rows, load)._replace(obeys=None))
    for run in [run for run in inventory.runs.values() if not run.receipts.are_sure]:
        for table in run_tables:
            is_read = (run.results if table in FROM_RESULTS else run.scores) is State.DONE
            if is_read and not run.receipts.of(table).is_sure:  # as when the table was not selected then
                inventory.put_run(run := _unread(run, table))
    for agent, table in product(list(inventory.agents.values()), set(tables) & set(AGENT_TABLES)):
        is_read = (agent.versions if table is AGENT_VERSIONS else agent.deployments) is State.DONE
        if is_read and not agent.receipts.of(table).is_sure:
            inventory.put_agent(_unread_agent(inventory.agents[agent.id], table))
    for run in [run for run in inventory.runs.values() if run.waiting and run.tried > now]:
        if run.scores is State.DONE:  # it settled because a day had passed on a clock that was wrong
            inventory.put_run(run._replace(scores=State.UNSETTLED))


def doubt_table(inventory: Inventory, table: Table) -> None:
    """For rows that may be wrong although their count is right."""
    if table in RUN_TABLES:
        for run in list(inventory.runs.values()):
            inventory.put_run(with_mark(run, [table], None))
    elif table in AGENT_TABLES:
        for agent in list(inventory.agents.values()):
            inventory.put_agent(with_mark(agent, [table], None))
    else:
        for suite in list(inventory.suites.values()):
            inventory.put_suite(with_mark(suite, [table], None))


def _doubted(owner: Owner, table: Table, rows: int, load: str | None) -> Owner:
    mark = SURPLUS if 0 < owner.receipts.of(table).rows < rows else None
    return with_receipt(owner, table, Receipt(rows, load, mark))


def _unread_agent(agent: Agent, table: Table) -> Agent:
    if table is AGENT_VERSIONS:
        return agent._replace(versions=State.UNREAD)
    return agent._replace(deployments=State.UNREAD)


def _unread(run: Run, table: Table) -> Run:
    if table is RUNS:
        return run._replace(scores=State.UNREAD, results=State.UNREAD, latest_mark=None)
    return run._replace(scores=State.UNREAD) if table in FROM_SCORES else run._replace(results=State.UNREAD)
