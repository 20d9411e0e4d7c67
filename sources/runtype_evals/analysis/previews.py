"""Judges the runs of a version that isn't live against the cases' records on `main`."""

from dataclasses import dataclass

import numpy as np

from .breaks import is_collapse, is_plain_drop
from .evidence import LONGEST_WINDOW, Counts, Integers, Mask, evidence, stands_out
from .incidents import Watch
from .records import Finding, History, Outcome

# Lower than for an incident: a preview has few runs, and a false alarm costs only another one.
_STOPS_AT = 10


@dataclass(frozen=True)
class Preview:
    finding: Finding | None
    counts: Counts  # its results, and the records on `main`
    broken: Mask  # the cases behind the finding, and any dependable ones that fail
    failing_on_main: Mask  # the cases that it fails, but so does `main`


def judge_preview(main: History, preview: History) -> Preview:
    """Both have the same columns. The runs of `preview` have one `strict`, and the latest ten count."""
    strict = preview.runs[-1].strict
    records = Watch(main).records[strict]
    outcomes = preview.outcomes[-LONGEST_WINDOW:]
    same_definition = preview.definitions[-LONGEST_WINDOW:] == records.definitions
    same_grading = same_definition & (preview.gradings[-LONGEST_WINDOW:] == records.gradings)

    def counts_of(comparable: Mask, *, across_gradings: bool) -> Counts:
        record = records.counts(np.array([0]), across_gradings=across_gradings).at(0)
        results, failures = comparable & (outcomes > Outcome.ABSENT), comparable & (outcomes > Outcome.PASSED)
        return record._replace(results=results.sum(axis=0), failures=failures.sum(axis=0))

    on_main = _last_outcomes(main.outcomes[records.rows])
    latest = _last_outcomes(outcomes)
    excused, passed = on_main > Outcome.PASSED, latest == Outcome.PASSED
    failed = (latest > Outcome.PASSED) & ~excused
    failing_on_main = (latest > Outcome.PASSED) & excused

    counts = counts_of(same_definition, across_gradings=True)
    own = counts.without(failing_on_main)
    if is_collapse(own, passed, failed):
        broken = failed & (counts.was_dependable | stands_out(own))
        return Preview(Finding.COLLAPSED, counts, broken, failing_on_main)

    counts = counts_of(same_grading, across_gradings=False)
    failed &= counts.is_judged
    dependable = failed & counts.was_dependable
    if _evidence_against(counts, excused) >= _STOPS_AT:
        broken = dependable | (stands_out(counts.without(excused)) & failed)
    elif is_plain_drop(counts, failed, passed & excused & counts.is_judged):
        broken = failed
    else:
        return Preview(None, counts, dependable, failing_on_main)
    return Preview(Finding.REGRESSED if broken.any() else None, counts, broken, failing_on_main)


def _evidence_against(counts: Counts, excused: Mask) -> float:
    """Just leaving out the cases that fail on `main` would be unfair: the rest were picked for a pass.

    So either those cases stay in, and can only speak for the preview, or that pass is left out as well.
    The first does better on short records, and the second on flaky suites.
    """
    others = counts.without(excused)
    has_pass = others.results_before > others.failures_before
    others = others._replace(results_before=others.results_before - has_pass)
    return float(max(evidence(counts, excused), evidence(others)))


def _last_outcomes(outcomes: Integers) -> Integers:
    """Each case's last outcome, since one run may have aborted it."""
    last: Integers = np.zeros(outcomes.shape[1], np.int8)
    for row in outcomes:
        last = np.where(row, row, last)
    return last
