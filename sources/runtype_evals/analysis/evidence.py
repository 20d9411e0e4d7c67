"""How strongly recent results say that cases broke. benchmarks/detector.py measures the constants.

A case has some failures in a window of runs, and some in its record before that. If nothing changed, each
failure was as likely to land on any of those results: the count in the window is hypergeometric. If the
odds of failing grew, it is Fisher's noncentral hypergeometric. Neither depends on the case's unknown rate of
failure, so their ratio is fair to dependable and flaky cases alike, and averages 1 while nothing changes.
"""

from functools import cache
from math import comb, exp, log
from typing import NamedTuple

import numpy as np

from .arrays import Floats, Ints, Mask

SIGNIFICANT = 0.05
RECORD_LENGTH = 20
LONGEST_WINDOW = 10

# Three ways to break, each as the share of cases that it hits and the growth of their odds of failing:
# a couple of cases outright, many outright, and all of them a little.
_FEW_CASES = 2
_SHARE_OF_MANY = 0.4
_ODDS_GROWTH = (1000.0, 100.0, 3.0)
_LARGEST_LOG = 600  # of evidence. More could overflow
_TABLE_SHAPE = (LONGEST_WINDOW + 1, LONGEST_WINDOW + 1, RECORD_LENGTH + 1, RECORD_LENGTH + 1)


class Counts(NamedTuple):
    """Results in a window of runs, and in the record before it. The last axis has the cases."""

    results: Ints
    failures: Ints
    results_before: Ints
    failures_before: Ints

    def at(self, index: int) -> "Counts":
        return Counts(*(counts[index] for counts in self))

    def without(self, cases: Mask) -> "Counts":
        return self._replace(results=self.results * ~cases, failures=self.failures * ~cases)

    @property
    def is_judged(self) -> Mask:
        return (self.results > 0) & (self.results_before > 0)

    @property
    def usual_record_length(self) -> float:
        return float(np.median(self.results_before[self.is_judged]))

    @property
    def failure_rate_before(self) -> Floats:
        return self.failures_before / np.maximum(self.results_before, 1)

    @property
    def was_dependable(self) -> Mask:
        """Whether the case passed at least nine times in ten."""
        return (self.results_before > 0) & (10 * self.failures_before <= self.results_before)

    @property
    def was_mixed(self) -> Mask:
        return (self.failures_before > 0) & (self.failures_before < self.results_before)

    @property
    def stray_rates(self) -> Floats:
        """How often each dependable case fails. One record is too short to say, so they share their rate."""
        dependable = self.was_dependable
        rate = self.failures_before[dependable].sum() / max(self.results_before[dependable].sum(), 1)
        return np.where(dependable, rate, 0)


def evidence(counts: Counts, excused: Mask | None = None) -> Floats:
    """For each window, how many times likelier its results are if something broke than if nothing did.

    An `excused` case can lower the evidence, but not raise it.
    """
    return np.exp(np.minimum(log_evidence(counts, excused), _LARGEST_LOG))


def log_evidence(counts: Counts, excused: Mask | None = None) -> Floats:
    mean: Floats = np.logaddexp.reduce(_log_evidence_by_way(counts, excused)) - log(len(_ODDS_GROWTH))
    return mean


def is_diffuse(counts: Counts) -> bool:
    """Whether one window looks more like all cases failing a little more than like some breaking outright."""
    few, many, all_a_little = _log_evidence_by_way(counts)
    return bool(all_a_little > max(few, many))


def diffuse_evidence(counts: Counts) -> float:
    """The evidence of one window that all cases fail a little more."""
    return exp(min(_log_evidence_by_way(counts)[-1], _LARGEST_LOG))


def _log_evidence_by_way(counts: Counts, excused: Mask | None = None) -> Floats:
    ratios = _tables()[0].take(np.ravel_multi_index(counts, _TABLE_SHAPE), axis=1)
    if excused is not None:
        ratios = np.where(excused, np.minimum(ratios, 1), ratios)
    cases = int(np.count_nonzero(np.atleast_2d(counts.results)[-1]))  # the longest window has them all
    shares = np.array([min(_FEW_CASES / max(cases, 1), 0.5), _SHARE_OF_MANY, 1.0])
    shares = shares.reshape(-1, *[1] * counts.results.ndim)
    logs: Floats = np.log(1 - shares + shares * ratios).sum(axis=-1)
    return logs


def chance_of_failures(counts: Counts) -> Floats:
    """For each case, the chance of so many failures in the window if nothing changed: Fisher's exact test."""
    return _tables()[1].take(np.ravel_multi_index(counts, _TABLE_SHAPE))


def stands_out(counts: Counts) -> Mask:
    """The cases that one window's evidence is about.

    The longer the window, the less likely a real break is by chance, so the bar rises with the worst case.
    """
    chances = chance_of_failures(counts)
    is_unlikely = (chances <= chances.min() ** (2 / 3)) & (chances <= 0.5)
    has_flipped = counts.is_judged & (counts.failures_before == 0) & (counts.failures == counts.results)
    standing_out: Mask = is_unlikely | has_flipped
    return standing_out


def paired_p_value(broke: int, fixed: int) -> float:
    """McNemar's exact test, two-sided: the chance of so uneven a split if each flip were a coin toss."""
    flips = broke + fixed
    ways = term = 1
    for rarer in range(min(broke, fixed)):
        term = term * (flips - rarer) // (rarer + 1)
        ways += term
    return min(2 * ways / (1 << flips), 1.0)


def is_paired_drop(broke: Mask, fixed: Mask, level: float = SIGNIFICANT) -> bool:
    broken_cases, fixed_cases = int(np.count_nonzero(broke)), int(np.count_nonzero(fixed))
    return broken_cases > fixed_cases and paired_p_value(broken_cases, fixed_cases) < level


@cache
def _tables() -> tuple[Floats, Floats]:
    """For all possible counts, the likelihood ratio of each way to break, and the chance. It is for speed."""
    results, failures, results_before, failures_before = np.indices(_TABLE_SHAPE).reshape(4, -1)
    sizes = range(RECORD_LENGTH + LONGEST_WINDOW + 1)
    choose = np.array([[comb(size, chosen) for chosen in sizes] for size in sizes], dtype=float)

    # The ways to split the same failures, with a row for each number that could be in the window.
    inside = np.arange(LONGEST_WINDOW + 1)[:, None]
    outside = failures + failures_before - inside
    ways = np.where(outside >= 0, choose[results, inside] * choose[results_before, outside], 0)
    ways[0, ways.sum(axis=0) == 0] = 1  # more failures than results: never looked up
    unchanged = ways / ways.sum(axis=0)

    ratios = [growth**failures / (unchanged * growth**inside).sum(axis=0) for growth in _ODDS_GROWTH]
    return np.array(ratios), (unchanged * (inside >= failures)).sum(axis=0)
