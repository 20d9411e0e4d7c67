"""Two sets of runs side by side, so that a case that broke stands out from one that flips by chance."""

from dataclasses import dataclass
from functools import cache
from math import comb

import numpy as np

from .arrays import Floats, Mask
from .evidence import SIGNIFICANT, Counts
from .records import History, Outcome

POOLED_RUNS = 20

_SIGNIFICANT_FOR_ANY_CASE = 0.01


@dataclass(frozen=True)
class Pooled:
    verdict: str  # as in `run_comparisons`
    p_value: float
    counts: Counts  # those "before" are the other side's
    changes: list[str | None]  # as in `case_changes`, for each column. None if neither side has the case


def compare_pooled(history: History, other: History) -> Pooled:
    """Both have the same columns, and one `strict` each. For one run a side this is the paired test."""
    history, other = history.without_outages(), other.without_outages()
    # Only the results under the definition that `history` last ran count, on either side.
    definitions, gradings = history.latest(history.definitions), history.latest(history.gradings)
    counts = Counts(*history.tally(definitions, gradings), *other.tally(definitions, gradings))
    is_paired = counts.is_judged & (history.runs[-1].strict == other.runs[-1].strict)
    failures = counts.failures + counts.failures_before
    varies = is_paired & (failures > 0) & (failures < counts.results + counts.results_before)

    # If the sides are alike, a case's failures fall on either at random. The sum of that is tested.
    total, case_p_values = np.ones(1), np.ones(len(varies))
    for column in np.flatnonzero(varies):
        chances = _chances(
            int(counts.results[column]), int(counts.results_before[column]), int(failures[column])
        )
        case_p_values[column] = _p_value(chances, int(counts.failures[column]))
        total = np.convolve(total, chances)
    observed = int(counts.failures[varies].sum())
    p_value = _p_value(total, observed)

    growth = is_paired * (counts.failures / np.maximum(counts.results, 1) - counts.failure_rate_before)
    is_sure = case_p_values <= _SIGNIFICANT_FOR_ANY_CASE / max(varies.sum(), 1)
    if not is_paired.any():
        verdict = "not_comparable"
    elif p_value < SIGNIFICANT:
        verdict = "regressed" if observed > total @ np.arange(len(total)) else "improved"
    elif len(directions := set((growth[is_sure] > 0).tolist())) == 1:
        # In a large suite the noise of all the others can drown a single case.
        verdict = "regressed" if directions.pop() else "improved"
        p_value = float(case_p_values.min() * varies.sum())
    else:
        verdict = "inconclusive"

    has_changed = is_sure | (abs(growth) >= 0.9)  # with few runs, no case is ever sure on its own
    is_here, is_there = counts.results > 0, (other.outcomes != Outcome.ABSENT).any(axis=0)
    rules: dict[str, Mask] = {
        "": ~is_here & ~is_there,
        "added": ~is_there,
        "removed": ~is_here,
        "redefined": ~is_paired,
        "regressed": has_changed & (growth > 0),
        "fixed": has_changed,
    }
    changes = np.select(list(rules.values()), list(rules), "unchanged").tolist()
    # A case that isn't paired still shows how it did on the other side.
    own_results, own_failures = other.tally(other.latest(other.definitions), other.latest(other.gradings))
    counts = counts._replace(
        results_before=np.where(counts.is_judged, counts.results_before, own_results),
        failures_before=np.where(counts.is_judged, counts.failures_before, own_failures),
    )
    return Pooled(verdict, p_value, counts, [change or None for change in changes])


@cache
def _chances(results: int, other_results: int, failures: int) -> Floats:
    """For each number, the chance that so many of a case's failures are among `results`."""
    ways = [
        comb(results, own) * comb(other_results, failures - own) for own in range(min(results, failures) + 1)
    ]
    total = sum(ways)
    return np.array([count / total for count in ways])


def _p_value(chances: Floats, observed: int) -> float:
    return min(2 * float(min(chances[: observed + 1].sum(), chances[observed:].sum())), 1.0)
