"""Whether a suite has become dearer or slower, and when it is overdue."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from statistics import median

import numpy as np

from .evidence import RECORD_LENGTH, Floats
from .records import History, Outcome, Rise

_FACTOR = 1.5
_RUNS_IN_A_ROW = 3
_FEWEST_USUAL_RUNS = 3
FEWEST_RUNS_FOR_A_RISE = _FEWEST_USUAL_RUNS + _RUNS_IN_A_ROW
_SPIKE = 3  # times the usual. One such run would raise the usual enough to hide a later rise
_FEWEST_DAYS = 5


def cost_rise(history: History) -> Rise | None:
    return _rise(history, history.costs)


def latency_rise(history: History) -> Rise | None:
    return _rise(history, history.durations)


def overdue_after(times: Sequence[datetime]) -> datetime | None:
    """`times` are those of the scored runs, in order. None if they show no habit."""
    # The usual gap is between days with runs, or else a burst on each release day would make it minutes.
    days = sorted({time.astimezone(UTC).date() for time in times})
    if len(days) < _FEWEST_DAYS:
        return None
    gaps = [(after - before).days for before, after in pairwise(days[-RECORD_LENGTH - 1 :])]
    return times[-1] + timedelta(days=max(7, 3 * median(gaps)))


def _rise(history: History, amounts: Floats) -> Rise | None:
    """The rise that stands at the last run. Like an incident it doesn't end by age, but a pin accepts it."""
    # A case that errored stopped early, so it says nothing of what the case takes.
    has_run = (history.outcomes == Outcome.PASSED) | (history.outcomes == Outcome.FAILED)
    is_known = has_run & ~np.isnan(amounts)
    amounts = np.where(is_known, amounts, 0)
    usual_rows: list[int] = []
    high: list[tuple[int, float, float]] = []  # the runs in a row that are high: row, usual, now

    for row in np.flatnonzero(is_known.any(axis=1)).tolist():
        record = usual_rows[-RECORD_LENGTH:]
        alike = is_known[record] & (history.definitions[record] == history.definitions[row])
        results = alike.sum(axis=0)
        cases = is_known[row] & (results >= _FEWEST_USUAL_RUNS)
        usual = ((amounts[record] * alike).sum(axis=0)[cases] / results[cases]).sum()
        now = amounts[row, cases].sum()
        if usual > 0 and now >= _FACTOR * usual * (1 - 1e-9):
            high.append((row, usual / cases.sum(), now / cases.sum()))
        else:
            if len(high) < _RUNS_IN_A_ROW:  # it was noise, which is part of the usual
                usual_rows += [high_row for high_row, usual, now in high if now < _SPIKE * usual]
            usual_rows.append(row)
            high = []
        if high and row == history.baseline:
            usual_rows, high = [high_row for high_row, *_ in high], []

    if len(high) < _RUNS_IN_A_ROW:
        return None
    (first_row, *_), (_, usual, now) = high[0], high[-1]
    return Rise(history.runs[first_row], history.runs[usual_rows[-1]], float(usual), float(now))
