"""Judges the runs of a version that isn't live against the cases' records on `main`."""

from dataclasses import dataclass, replace

import numpy as np

from .arrays import Mask
from .breaks import BreakKind, is_collapse, is_plain_drop
from .detector import Detector
from .evidence import LONGEST_WINDOW, Counts, evidence, stands_out
from .records import History, Outcome

# Lower than for an incident: a preview has few runs, and a false alarm costs only another one.
_STOPS_AT = 10


@dataclass(frozen=True)
class Preview:
    finding: BreakKind | None
    counts: Counts  # its results, and the records on `main`
    broken: Mask  # the cases behind the finding, and any dependable ones that fail
    failing_on_main: Mask  # the cases that it fails, but so does `main`


@dataclass(frozen=True)
class CostRatio:
    ratio: float | None  # for the cases that are priced on both sides
    is_whole: bool  # false if unpriced steps could hide a higher cost


def judge_preview(main: History, preview: History) -> Preview:
    """Both have the same columns. The runs of `preview` have one `strict`, and the latest ten count."""
    preview = preview.select(range(len(preview.runs))[-LONGEST_WINDOW:]).without_outages()
    records = Detector(main).records[preview.runs[-1].strict]
    alike = main.select(records.rows)
    excused = alike.latest(alike.outcomes) > Outcome.PASSED
    excused |= (main.outcomes[-1:] > Outcome.PASSED).any(axis=0)
    latest = preview.latest(preview.outcomes)
    passed, failed = latest == Outcome.PASSED, latest > Outcome.PASSED
    failing_on_main = failed & excused
    failed &= ~excused & (preview.latest(preview.definitions) == records.definitions)

    counts = Counts(*preview.tally(records.definitions), *records.whole(across_gradings=True))
    own = counts.without(failing_on_main)
    if is_collapse(own, passed, failed & counts.is_judged):
        broken = failed & counts.is_judged & (counts.was_dependable | stands_out(own))
        return Preview(BreakKind.COLLAPSED, counts, broken, failing_on_main)

    counts = Counts(*preview.tally(records.definitions, records.gradings), *records.whole())
    failed &= counts.is_judged & (preview.latest(preview.gradings) == records.gradings)
    dependable = failed & counts.was_dependable
    if _evidence_against(counts, excused) >= _STOPS_AT:
        broken = dependable | (failed & stands_out(counts.without(excused)))
    elif is_plain_drop(counts, failed, passed & excused & counts.is_judged):
        broken = failed
    else:
        return Preview(None, counts, dependable, failing_on_main)
    return Preview(BreakKind.REGRESSED if broken.any() else None, counts, broken, failing_on_main)


def cost_ratio(main: History, preview: History) -> CostRatio:
    """The preview's mean cost of each case, against that of the case's last result on `main`."""
    # A case that errored stopped early, so it says nothing of what the case costs.
    main = replace(main, outcomes=main.outcomes * (main.outcomes != Outcome.ERRORED))
    is_shared = np.isin(preview.outcomes, (Outcome.PASSED, Outcome.FAILED))
    is_shared &= (main.latest(main.outcomes) > 0) & (preview.definitions == main.latest(main.definitions))
    usual = main.latest(np.where(main.has_unpriced_steps, np.nan, main.costs))
    is_priced = is_shared & ~np.isnan(preview.costs) & ~preview.has_unpriced_steps
    shared = is_shared.any(axis=0)
    priced = is_priced.any(axis=0) & ~np.isnan(usual)
    if not usual[priced].sum():
        return CostRatio(None, is_whole=False)
    costs = np.where(is_priced, preview.costs, 0).sum(axis=0)[priced] / is_priced.sum(axis=0)[priced]
    has_lost_a_price = (shared & ~priced & ~np.isnan(usual)).any()
    is_whole = not has_lost_a_price and 5 * priced.sum() >= 4 * shared.sum()
    return CostRatio(float(costs.sum() / usual[priced].sum()), bool(is_whole))


def _evidence_against(counts: Counts, excused: Mask) -> float:
    """Just leaving out the cases that fail on `main` would be unfair: the rest were picked for a pass.

    So either those cases stay in, and can only speak for the preview, or that pass is left out as well.
    The first does better on short records, and the second on flaky suites.
    """
    others = counts.without(excused)
    has_pass = others.results_before > others.failures_before
    others = others._replace(results_before=others.results_before - has_pass)
    return float(max(evidence(counts, excused), evidence(others)))
