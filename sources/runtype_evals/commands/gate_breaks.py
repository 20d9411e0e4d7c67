"""Adds to a suite's verdict what broke: the incidents on `main`, or a version against `main`. Pure."""

from collections.abc import Sequence

import numpy as np

from ..analysis.breaks import BreakKind
from ..analysis.comparisons import Pair
from ..analysis.detector import detect
from ..analysis.findings import describe_incident
from ..analysis.incident import Ending
from ..analysis.pairs import compare_runs
from ..analysis.previews import CostRatio, Preview, cost_ratio, judge_preview
from ..analysis.runs import MAIN, Run
from ..analysis.suite import Analysis
from ..analysis.version_runs import sides, stopped_with_other_strict
from ..tables.columns import Row
from .gate_results import Question, Reason, SuiteVerdict


def judge_live(
    verdict: SuiteVerdict, analysis: Analysis, runs: Sequence[Run], version: str | None = None
) -> None:
    """Fails on the incidents that are open after these runs. With `version`, only on those that it began."""
    if analysis.followed_track != MAIN:
        verdict.notes.append(f"The track {analysis.followed_track} stands in for main.")
    detection = analysis.detection if runs is analysis.followed_runs else detect(analysis.records(runs))
    for incident in detection.incidents:
        if incident.ending in (None, Ending.DELETED) and version in (None, incident.started.agent_version_id):
            pair = Pair(incident.started, incident.last_good, "reference")
            failing = [case for case in incident.cases if case.is_failing]
            cases = [_case(analysis, case.column, case.runs_before, case.passes_before) for case in failing]
            _add_comparison(verdict, analysis, pair, incident.finding, describe_incident(incident), cases)


def judge_version(verdict: SuiteVerdict, analysis: Analysis, run: Run, question: Question) -> None:
    if run.track == MAIN:
        so_far = [other for other in analysis.followed_runs if other.run_number <= run.run_number]
        judge_live(verdict, analysis, so_far, None if question.alias else run.agent_version_id)
    elif worse := stopped_with_other_strict(analysis, run):
        run = worse
        verdict.describe(run)
    own, main = sides(analysis, run)
    verdict.run_ids = [other.run_id for other in own]
    of_main, of_own = analysis.records_apart(main, own)
    preview = judge_preview(of_main, of_own)

    alike = [other for other in main if other.strict == run.strict]
    if alike and not verdict.reasons:
        _add_preview(verdict, analysis, Pair(run, alike[-1], "last"), preview)
    if obstacle := _obstacle(alike, preview):
        message = f"{obstacle} Run the suite on `main`, and then this one again."
        verdict.reasons.append(Reason("unknown", "not_comparable", message, run.run_id))
    if question.max_cost_ratio and main:
        _add_cost(verdict, cost_ratio(of_main, of_own), question.max_cost_ratio)


def _obstacle(alike: Sequence[Run], preview: Preview) -> str | None:
    if not alike:
        return "No other run on `main` has scores and the same `strict`."
    if all(run.is_incomplete for run in alike):
        return "The runs on `main` scored too few of their cases."
    return None if preview.counts.is_judged.any() else "The runs on `main` had other graders or other cases."


def _add_preview(verdict: SuiteVerdict, analysis: Analysis, pair: Pair, preview: Preview) -> None:
    _, _, runs, failures = (counts.tolist() for counts in preview.counts)
    columns = np.flatnonzero(preview.broken).tolist()
    cases = [_case(analysis, column, runs[column], runs[column] - failures[column]) for column in columns]
    compared, main, notes = int(preview.counts.is_judged.sum()), analysis.followed_track, verdict.notes
    summary = f"Of {compared} cases compared with {main}, {len(cases) or 'no case'} broke."
    _add_comparison(verdict, analysis, pair, preview.finding, summary, cases)
    if compared and not cases:
        notes.append(summary)
    elif cases and not preview.finding:
        notes.append(f"{len(cases)} dependable case(s) failed, which can be chance. Another run would tell.")
    if compared and (left_out := (pair.run.scored_cases or 0) - compared) > 0:
        notes.append(f"{left_out} case(s) are new or edited, and have no record to be judged against.")
    if preview.finding and analysis.were_replaced_unseen(pair.run, pair.other):
        notes.append(
            f"No sync saw the cases that {main} ran, so one that you edited counts as broken. "
            "A warehouse that is kept between jobs can tell."
        )
    if excused := int(preview.failing_on_main.sum()):
        notes.append(f"{excused} failing case(s) fail on {main} too, and don't count.")


def _add_cost(verdict: SuiteVerdict, cost: CostRatio, limit: float) -> None:
    verdict.cost_ratio = cost.ratio
    cases = "the same cases" if cost.is_whole else "the cases that have a price"
    message = f"It costs {cost.ratio or 0:.3g} times as much as main for {cases}, and the limit is {limit:g}."
    if cost.ratio and cost.ratio > limit * (1 + 1e-9):
        verdict.reasons.append(Reason("failed", "high_cost", message, verdict.run_id))
    elif cost.is_whole:
        verdict.notes.append(message)
    else:
        message = "Some of the steps have no price, so --max-cost-ratio can't be checked."
        verdict.reasons.append(Reason("unknown", "unpriced", message))


def _case(analysis: Analysis, column: int, runs_before: int, passes_before: int) -> Row:
    case = analysis.recorded_cases[column]
    labels = {"case_id": case.case_id, "case_name": case.case_name, "tenant_id": case.tenant_id}
    return {**labels, "runs_before": runs_before, "passes_before": passes_before}


def _add_comparison(
    verdict: SuiteVerdict,
    analysis: Analysis,
    pair: Pair,
    finding: BreakKind | None,
    why: str,
    cases: list[Row],
) -> None:
    if finding:
        verdict.reasons.append(Reason("failed", finding.value, why, pair.run.run_id, pair.other.run_id))
    verdict.cases += cases
    broken = [case["case_name"] or case["case_id"] for case in cases]
    if row := compare_runs(analysis, pair):
        for side, run in (("", pair.run), ("other_", pair.other)):
            row |= {f"{side}passed_cases": run.passed_cases, f"{side}scored_cases": run.scored_cases}
        row |= {"findings": [finding.value] if finding else [], "broken": broken, "broken_cases": len(broken)}
        verdict.comparisons.append(row)
