"""Doubts the facts that the tables don't bear out, whether after a kill, a restore or a `delete`."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from ..tables.columns import Table
from ..tables.history import CASE_RESULTS, GRADER_RESULTS, REVIEWS, RUN_TABLES, RUNS
from .facts import NOTHING, SURPLUS, Held, Receipt, Run, State, Suite

FROM_SCORES = (CASE_RESULTS, GRADER_RESULTS, REVIEWS)
FROM_RESULTS = tuple(table for table in RUN_TABLES if table not in (RUNS, *FROM_SCORES))


class Mismatch(NamedTuple):
    """What a table really holds of an owner whose receipt says otherwise."""

    table: Table
    owner_id: str
    suite_id: str | None
    rows: int
    load: str | None


def distrust(held: Held, mismatches: Iterable[Mismatch], tables: Collection[Table], now: float) -> None:
    # The two bookkeeping tables are committed apart too, so they vouch for each other.
    for suite in list(held.suites.values()) if set(tables) & set(RUN_TABLES) else ():
        known_runs = len(held.run_ids[suite.suite_id])
        if suite.known_runs != known_runs:
            held.put_suite(suite._replace(known_runs=known_runs, list_state=State.UNREAD, listed_as=None))
    for table, owner_id, suite_id, rows, load in mismatches:
        if table in RUN_TABLES:
            run = held.runs.get(owner_id) or Run(owner_id, suite_id or "", seen=now)
            if owner_id not in held.runs:
                held.put_suite(held.suite(run.suite_id)._replace(list_state=State.UNREAD))
            held.put_run(_unread(run, table)._replace(receipts=_doubted(run, table, rows, load)))
        else:
            suite = held.suite(owner_id)
            held.put_suite(suite._replace(receipts=_doubted(suite, table, rows, load)))
    for table in (table for table in tables if table in RUN_TABLES):
        for run in _lacking(held, table):
            held.put_run(_unread(run, table))
    for run in [run for run in held.runs.values() if run.waiting and run.tried > now]:
        if run.scores is State.DONE:  # it settled by the clock, and that clock was wrong
            held.put_run(run._replace(scores=State.UNSETTLED))


def doubt_table(held: Held, table: Table) -> None:
    """For rows that may be wrong although their count is right."""
    if table in RUN_TABLES:
        for run in list(held.runs.values()):
            held.put_run(
                run._replace(receipts=_doubted(run, table, *run.receipts.get(table.name, NOTHING)[:2]))
            )
    else:
        for suite in list(held.suites.values()):
            receipt = suite.receipts.get(table.name, NOTHING)
            held.put_suite(suite._replace(receipts=_doubted(suite, table, receipt.rows, receipt.load)))


def _lacking(held: Held, table: Table) -> list[Run]:
    """Runs that were read while this table was not selected."""
    lacking = [run for run in held.runs.values() if not run.receipts.get(table.name, NOTHING).is_sure]
    return [run for run in lacking if (run.results if table in FROM_RESULTS else run.scores) is State.DONE]


def _doubted(owner: Suite | Run, table: Table, rows: int, load: str | None) -> dict[str, Receipt]:
    mark = SURPLUS if 0 < owner.receipts.get(table.name, NOTHING).rows < rows else None
    return {**owner.receipts, table.name: Receipt(rows, load, mark)}


def _unread(run: Run, table: Table) -> Run:
    if table is RUNS:
        return run._replace(scores=State.UNREAD, results=State.UNREAD, latest_mark=None)
    return run._replace(scores=State.UNREAD) if table in FROM_SCORES else run._replace(results=State.UNREAD)
