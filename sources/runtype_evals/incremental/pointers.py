"""Turns what a suite says about its runs into work for the history. No request is made here."""

from pydantic_core import to_jsonable_python

from ..api.run_models import IN_FLIGHT
from ..api.suite_models import Suite
from ..tables.columns import Row
from ..tables.history import RUNS
from ..tables.suite_rows import run_outcome
from .context import Context, now
from .memory import Ledger, Memory, Run, Tally, fingerprint


def follow_pointers(context: Context, suite: Suite) -> None:
    ledger = context.memory.ledgers.setdefault(suite.id, Ledger(reviews_read_at=now()))
    latest = suite.latest_run
    pointers = (latest.run_id if latest else None, suite.baseline_batch_execution_id)
    # An unreadable `latestRun` could hide any change.
    if pointers != ledger.pointers or "latestRun" in suite.extra:
        ledger.pointers, ledger.is_listed = pointers, False
    for run_id in filter(None, pointers):
        ledger.runs.setdefault(run_id, Run.new())
    ledger.is_gone = False
    ledger.in_flight = latest.run_id if latest and latest.status in IN_FLIGHT else None
    if latest and (mark := fingerprint(run_outcome(latest))) != ledger.latest:
        ledger.latest = mark
        run = ledger.runs[latest.run_id]
        run.revive()
        run.has_final_row |= RUNS.name not in run.missing
        run.missing.add(RUNS.name)
        learn(run, run_outcome(latest))
    if (tally := _tally(suite)) != ledger.tally:
        ledger.tally, ledger.to_scan = tally, None
        if ledger.gap != (0, 0):
            ledger.reread_reviews()  # or a cleared review could pass for the gap closing


def note_deletion(memory: Memory, suite_id: str) -> None:
    """The suite's runs survive it, so those that are unfinished are still followed."""
    if ledger := memory.ledgers.get(suite_id):
        ledger.is_gone, ledger.in_flight = True, None


def reopen(ledger: Ledger) -> None:
    """For a full refresh: list again, take up what was abandoned, and read the reviews anew."""
    ledger.is_listed, ledger.gap, ledger.to_scan = False, (0, 0), None
    ledger.reread_reviews()
    for run in ledger.runs.values():
        run.revive()


def learn(run: Run, facts: Row) -> None:
    """A later answer can add to a run's row or correct it, but never blank it."""
    if started_at := facts.get("started_at"):
        run.started_at = started_at.timestamp()
    if RUNS.name in run.missing:
        run.facts = run.facts | to_jsonable_python({k: v for k, v in facts.items() if v is not None})


def _tally(suite: Suite) -> Tally | None:
    agreement = suite.judge_agreement
    if agreement is None:
        return None if "judgeAgreement" in suite.extra else (0, 0)
    return None if agreement.agree is None or agreement.total is None else (agreement.agree, agreement.total)
