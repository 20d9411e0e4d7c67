"""Two runs side by side, case by case."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ..tables.columns import Row
from ..tables.matching import match
from .arrays import NONE, Ints, count_by, ints, pick
from .definitions import Definitions
from .evidence import paired_p_value
from .results import Results
from .runs import MAIN, Run

_SIGNIFICANT = 0.05


class Change(IntEnum):
    LEFT_OUT = NONE  # nothing is known, because one of the runs aborted the case
    UNCHANGED = 0
    FIXED = 1
    REGRESSED = 2
    ADDED = 3
    REMOVED = 4
    REDEFINED = 5


class Pair(NamedTuple):
    run: Run
    other: Run
    compared_to: str = "chosen"


def usual_pairs(runs: Sequence[Run]) -> Iterator[Pair]:
    """What `run_comparisons` holds. A run without a time is no run's predecessor."""
    scored = [run for run in runs if run.is_scored]
    baseline = next((run for run in scored if run.is_baseline), None)
    last: dict[tuple[str, bool], Run] = {}
    last_on_main = None
    for run in scored:
        if previous := last.get((run.track, run.strict)):
            yield Pair(run, previous, "previous")
        if run.track != MAIN and last_on_main:
            yield Pair(run, last.get((MAIN, run.strict), last_on_main), "main")
        if baseline and baseline is not run:
            yield Pair(run, baseline, "baseline")
        if run.run_at:
            last[run.track, run.strict] = run
            last_on_main = run if run.track == MAIN else last_on_main


class Comparisons:
    """`pair`, `here`, `there` and `change` have an item for each pair and case.

    `here` is the case's result in the run, and `there` that in the other run.
    """

    def __init__(self, pairs: Sequence[Pair], results: Results, definitions: Definitions) -> None:
        self.pairs = pairs
        self.pair, self.here, self.there = pair, here, there = _side_by_side(pairs, results)
        is_paired = (here != NONE) & (there != NONE)
        differences = definitions.between(here[is_paired], there[is_paired], pair[is_paired])
        flags = np.zeros((len(differences), len(pair)), np.bool_)
        flags[:, is_paired] = differences
        is_reworded, is_regraded, has_same_graders = flags

        passed, other_passed = results.passed[here], results.passed[there]
        rules = {
            Change.LEFT_OUT: ~pick(results.is_scored, here, True) | ~pick(results.is_scored, there, True),
            Change.ADDED: there == NONE,
            Change.REMOVED: here == NONE,
            Change.REDEFINED: is_reworded | is_regraded,
            Change.UNCHANGED: passed == other_passed,
            Change.FIXED: passed,
        }
        self.change: Ints = np.select(list(rules.values()), list(rules), Change.REGRESSED)

        # A new evaluator fingerprint is explained if only some cases' graders are behind it.
        is_compared = (self.change >= Change.UNCHANGED) & (self.change <= Change.REGRESSED)
        has_own_graders = definitions.has_own_graders(here) | definitions.has_own_graders(there)
        explains = (self.change > Change.REGRESSED) & (is_regraded | (has_own_graders & ~has_same_graders))
        doubts = count_by(pair[is_compared & ~has_same_graders], len(pairs))
        is_explained = (count_by(pair[explains], len(pairs)) > 0) & (doubts == 0)
        self.judged_alike = [
            explained or run.evaluator_fingerprint == other.evaluator_fingerprint
            for (run, other, _), explained in zip(pairs, is_explained.tolist(), strict=True)
        ]

    def totals(self) -> list[Row]:
        """The columns of `_analysis_comparisons`, for each pair that has any case to show."""
        counts = count_by(self.pair * len(Change) + self.change + 1, len(self.pairs) * len(Change))
        rows = []
        for (run, other, compared_to), judged_alike, tally in zip(
            self.pairs, self.judged_alike, counts.reshape(-1, len(Change))[:, 1:].tolist(), strict=True
        ):
            if not any(tally):
                continue
            unchanged, fixed, regressed, added, removed, redefined = tally
            paired, p_value = unchanged + fixed + regressed, paired_p_value(regressed, fixed)
            if not (paired and judged_alike and run.strict == other.strict):
                verdict = "not_comparable"
            elif p_value >= _SIGNIFICANT:
                verdict = "inconclusive"
            else:
                verdict = "improved" if fixed > regressed else "regressed"
            rows.append(
                {
                    "run_id": run.run_id,
                    "compared_to": compared_to,
                    "other_run_id": other.run_id,
                    "paired_cases": paired,
                    "fixed": fixed,
                    "regressed": regressed,
                    "added": added,
                    "removed": removed,
                    "redefined": redefined,
                    "p_value": p_value,
                    "verdict": verdict,
                }
            )
        return rows


def _side_by_side(pairs: Sequence[Pair], results: Results) -> tuple[Ints, Ints, Ints]:
    """Most runs have the same cases as many others, so each two lineups are matched once."""
    alignments: dict[tuple[bytes, bytes], tuple[Ints, Ints]] = {}
    with_gap = [np.append(positions, NONE) for positions in results.of_run]
    here, there = [ints([])], [ints([])]
    for run, other, _ in pairs:
        lineups = results.lineups[run.run_number], results.lineups[other.run_number]
        if lineups not in alignments:
            alignments[lineups] = _align(results, run, other)
        these, those = alignments[lineups]
        here.append(with_gap[run.run_number][these])
        there.append(with_gap[other.run_number][those])
    pair = np.repeat(np.arange(len(pairs)), ints(map(len, here[1:])))
    return pair, np.concatenate(here), np.concatenate(there)


def _align(results: Results, run: Run, other: Run) -> tuple[Ints, Ints]:
    """The run's cases with their matches, and then the cases that only the other run has."""
    others = results.labels(other.run_number)
    found = match(results.labels(run.run_number), others)
    removed = sorted(set(range(len(others))).difference(found))
    these = [*range(len(found)), *[NONE] * len(removed)]
    return ints(these), ints(NONE if position is None else position for position in (*found, *removed))
