"""What `run_comparisons` and `case_changes` would say of any two scored runs of a suite."""

from ..tables.columns import Row
from .arrays import NONE
from .comparisons import Change, Comparisons, Pair
from .suite import Analysis


def compare_runs(analysis: Analysis, pair: Pair) -> Row | None:
    """None if there is no case to show."""
    for row in Comparisons([pair], analysis.results, analysis.lineup_of).totals():
        gain, paired = row["fixed"] - row["regressed"], row["paired_cases"]
        return row | _about(analysis, pair) | {"delta": gain / paired if paired else None}
    return None


def changed_cases(analysis: Analysis, pair: Pair) -> list[Row]:
    """Unchanged cases too. `failed_grader` and `reasoning` are left to `case_facts`."""
    results = analysis.results
    found = Comparisons([pair], results, analysis.lineup_of)
    return [
        {
            **_about(analysis, pair),
            "result_index": None if here == NONE else int(results.index[here]),
            "other_result_index": None if there == NONE else int(results.index[there]),
            "case_id": results.case_id[either := there if here == NONE else here],
            "case_name": results.case_name[either],
            "tenant_id": results.tenant_id[either],
            "change": Change(change).name.lower(),
            "passed": None if here == NONE else bool(results.passed[here]),
            "other_passed": None if there == NONE else bool(results.passed[there]),
        }
        for here, there, change in zip(found.here, found.there, found.change, strict=True)
        if change != Change.LEFT_OUT
    ]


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
