"""What `run_comparisons` and `case_changes` would say of any two runs of a suite."""

from collections.abc import Sequence

from ..tables.columns import Row
from .arrays import NONE
from .comparisons import Change, Comparisons, Pair
from .suite import Analysis


def compare_runs(analysis: Analysis, pairs: Sequence[Pair]) -> list[Row]:
    """A pair that has no case to show gets no row."""
    rows = []
    for pair, row in _compare(analysis, pairs).totals():
        gain, paired = row["fixed"] - row["regressed"], row["paired_cases"]
        rows.append(row | _about(analysis, pair) | {"delta": gain / paired if paired else None})
    return rows


def changed_cases(analysis: Analysis, pairs: Sequence[Pair]) -> list[Row]:
    """Unchanged cases too. `failed_grader` and `reasoning` are left to `case_facts`."""
    found, results = _compare(analysis, pairs), analysis.results
    return [
        {
            **_about(analysis, found.pairs[int(pair)]),
            "result_index": None if here == NONE else int(results.index[here]),
            "other_result_index": None if there == NONE else int(results.index[there]),
            "case_id": results.case_id[either := there if here == NONE else here],
            "case_name": results.case_name[either],
            "tenant_id": results.tenant_id[either],
            "change": Change(change).name.lower(),
            "passed": None if here == NONE else bool(results.passed[here]),
            "other_passed": None if there == NONE else bool(results.passed[there]),
        }
        for pair, here, there, change in zip(found.pair, found.here, found.there, found.change, strict=True)
        if change != Change.LEFT_OUT
    ]


def _compare(analysis: Analysis, pairs: Sequence[Pair]) -> Comparisons:
    loaded = [pair for pair in pairs if pair.run.has_results and pair.other.has_results]
    return Comparisons(loaded, analysis.results, analysis.lineup_of)


def _about(analysis: Analysis, pair: Pair) -> Row:
    return {
        "run_id": pair.run.run_id,
        "compared_to": pair.compared_to,
        "other_run_id": pair.other.run_id,
        "suite_id": analysis.suite_id,
        "suite_name": analysis.suite_name,
        "started_at": pair.run.started_at,
        "is_latest_run": pair.run.is_latest_run,
        "track": pair.run.track,
    }
