"""An analysis as the rows of its tables, less `suite_id` and the checksum."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..tables import analysis as tables
from ..tables.columns import Row, Table
from .arrays import NONE, Floats, Ints, ints, join, pick, texts_at
from .comparisons import Change, Comparisons, usual_pairs
from .findings import findings_of
from .records import Ending, Incident, Outcome
from .results import best_misses
from .runs import Run
from .stability import case_rows
from .standing import Standing, standing_of
from .suite import Analysis

_OUTCOMES = ["aborted" if outcome is Outcome.ABSENT else outcome.name.lower() for outcome in Outcome]
_CHANGES = [change.name.lower() for change in Change if change is not Change.LEFT_OUT]


def rows_of(analysis: Analysis) -> dict[Table, list[Row] | pa.Table]:
    """The tables that grow with each result come as Arrow. Those with nothing to say may be left out."""
    standing, incidents = standing_of(analysis), analysis.detection.incidents
    rows: dict[Table, list[Row] | pa.Table] = {
        tables.ANALYSIS_SUITES: [_suite_row(analysis, standing)],
        tables.ANALYSIS_FINDINGS: [vars(finding) for finding in findings_of(analysis, standing)],
        tables.ANALYSIS_CASES: case_rows(analysis),
        tables.INCIDENTS: [_incident_row(incident, analysis.followed_track) for incident in incidents],
        tables.INCIDENT_CASES: list(_incident_case_rows(analysis)),
        tables.ANALYSIS_RUNS: [_run_row(run) for run in analysis.runs],
    }
    if not analysis.runs:
        return rows
    missed = best_misses(analysis.results, analysis.history.misses)
    rows[tables.ANALYSIS_RESULTS] = _result_rows(analysis, missed)
    if pairs := list(usual_pairs(analysis.runs)):
        comparisons = analysis.compare(pairs)
        rows[tables.ANALYSIS_COMPARISONS] = comparisons.totals()
        rows[tables.ANALYSIS_CHANGES] = _change_rows(analysis, comparisons, missed)
    return rows


def _counts(run: Run) -> Row:
    low, high = run.interval
    return {
        "score_low": low,
        "score_high": high,
        "scored_cases": run.scored_cases,
        "aborted_cases": run.aborted_cases,
        "errored_cases": run.errored_cases,
    }


def _suite_row(analysis: Analysis, standing: Standing) -> Row:
    row: Row = {
        **analysis.last_seen,
        "suite_name": analysis.suite_name,
        "followed_track": analysis.followed_track,
        "is_lagging": standing.is_lagging,
    }
    if run := standing.scored:
        row |= {
            **_counts(run),
            "scored_run_id": run.run_id,
            "scored_at": run.ended_at,
            "score": run.score,
            "passed_cases": run.passed_cases,
            "track": standing.track,
            "newer_runs": standing.newer_runs,
            "agent_version_id": run.agent_version_id,
        }
    return row


def _run_row(run: Run) -> Row:
    return {
        "run_id": run.run_id,
        "run_number": run.run_number,
        "run_at": run.run_at,
        "track": run.track,
        "is_scored": run.is_scored,
        "is_followed": run.is_followed,
        "is_latest_run": run.is_latest_run,
        "is_baseline": run.is_baseline,
        "is_incomplete": run.is_incomplete,
        "superseded_at": run.superseded_at,
        "models": run.models,
        **_counts(run),
        **run.spending,
    }


def _incident_row(incident: Incident, track: str) -> Row:
    started, ended = incident.started, incident.ended
    is_recovered = incident.ending is Ending.RECOVERED
    return {
        "incident_id": incident.incident_id,
        "finding": incident.finding.value,
        "started_run_id": started.run_id,
        "started_at": started.run_at,
        "last_good_run_id": incident.last_good.run_id,
        "detected_run_id": incident.detected.run_id,
        "detected_at": incident.detected.run_at,
        "agent_version_id": started.agent_version_id,
        "previous_agent_version_id": incident.last_good.agent_version_id,
        "models": started.models,
        "previous_models": incident.last_good.models,
        "cases": len(incident.cases),
        "errored_cases": incident.errored_cases,
        "failing_cases": incident.failing_cases,
        "ending": incident.ending and incident.ending.value,
        "ended_run_id": ended and ended.run_id,
        "ended_at": ended and ended.run_at,
        "fixed_agent_version_id": ended.agent_version_id if ended and is_recovered else None,
        "track": track,
    }


def _incident_case_rows(analysis: Analysis) -> Iterator[Row]:
    for incident in analysis.detection.incidents:
        for member in incident.cases:
            case = analysis.recorded_cases[member.column]
            yield {
                "incident_id": incident.incident_id,
                "case_id": case.case_id,
                "tenant_id": case.tenant_id,
                "runs_before": member.runs_before,
                "passes_before": member.passes_before,
                "is_failing": member.is_failing,
                "fixed_at": member.fixed and member.fixed.run_at,
                "case_key": case.case_key,
            }


def _result_rows(analysis: Analysis, missed: Ints) -> pa.Table:
    results, spending, definitions = analysis.results, analysis.spending, analysis.definitions
    misses, version_ids = analysis.history.misses, pa.array(definitions.version_ids, pa.string())
    return pa.table(
        {
            "run_id": texts_at(results.run_ids, results.run),
            "result_index": results.index,
            "case_key": _nullable(analysis.keys),
            "outcome": texts_at(_OUTCOMES, results.outcome.astype(np.int64)),
            "passed": pa.array(results.passed, mask=~results.is_scored),
            "case_version_id": version_ids.take(_nullable(definitions.version)),
            "missed_score_id": misses["score_id"].take(_nullable(missed)),
            "graders_version_id": version_ids.take(_nullable(definitions.graders_versions())),
            "cost": _amounts(spending.cost),
            "duration_ms": _amounts(spending.duration).cast(pa.int64(), safe=False),
            "models": spending.models,
            "unpriced_steps": _amounts(spending.unpriced_steps).cast(pa.int64()),
        }
    )


def _change_rows(analysis: Analysis, comparisons: Comparisons, missed: Ints) -> pa.Table:
    """Only the exceptions. The view takes any other result for a clean pass, as before and in that place."""
    results, pairs = analysis.results, comparisons.pairs
    pair, here, there, change = comparisons.pair, comparisons.here, comparisons.there, comparisons.change
    is_usual = (change == Change.UNCHANGED) & (pick(results.index, here) == pick(results.index, there))
    is_usual &= pick(results.passed & (missed == NONE), here, False)
    is_stored = ~is_usual & ((change != Change.LEFT_OUT) | (here != NONE))
    pair, here, there, change = pair[is_stored], here[is_stored], there[is_stored], change[is_stored]

    # Where a run repeats a case, all but the worst result are left out.
    run_numbers = ints(run.run_number for run, *_ in pairs)
    repeats = np.flatnonzero(results.stand_in != np.arange(len(results)))
    their_pairs, their_repeats = join(run_numbers, results.run[repeats])
    nothing = np.full(len(their_pairs), NONE)
    pair, here = np.append(pair, their_pairs), np.append(here, repeats[their_repeats])
    there, change = np.append(there, nothing), np.append(change, nothing)
    return pa.table(
        {
            "run_id": texts_at(results.run_ids, run_numbers[pair]),
            "compared_to": texts_at([compared_to for *_, compared_to in pairs], pair),
            "result_index": _nullable(pick(results.index, here)),
            "other_result_index": _nullable(pick(results.index, there)),
            "change": texts_at(_CHANGES, change),
            "passed": pa.array(pick(results.passed, here, False), mask=here == NONE),
            "missed_score_id": analysis.history.misses["score_id"].take(_nullable(pick(missed, here))),
            "other_passed": pa.array(pick(results.passed, there, False), mask=there == NONE),
        }
    )


def _nullable(values: Ints) -> pa.Array:
    return pa.array(values, mask=values == NONE)


def _amounts(values: Floats) -> pa.Array:
    return pa.array(values, mask=np.isnan(values))
