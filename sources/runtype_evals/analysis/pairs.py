"""What `run_comparisons` and `case_changes` would say of any two scored runs of a suite."""

from collections.abc import Sequence

from ..tables.columns import Row
from .arrays import NONE
from .comparisons import Change, Pair
from .suite import Analysis


def compare_runs(analysis: Analysis, pairs: Sequence[Pair]) -> list[Row]:
    """A pair that has no case to show gets no row."""
    runs = {pair.run.run_id: pair for pair in pairs}
    rows = analysis.compare(pairs).totals()
    for row in rows:
        gain, paired = row["fixed"] - row["regressed"], row["paired_cases"]
        row |= _about(analysis, runs[row["run_id"]]) | {"delta": gain / paired if paired else None}
    return rows


def changed_cases(analysis: Analysis, pairs: Sequence[Pair]) -> list[Row]:
    """Unchanged cases too. `failed_grader` and `reasoning` are left to `case_facts`."""
    comparisons, results = analysis.compare(pairs), analysis.results
    shown = comparisons.change != Change.LEFT_OUT
    columns = (comparisons.pair, comparisons.here, comparisons.there, comparisons.change)
    labels = results.table.select(["case_id", "case_name", "tenant_id"])
    return [
        {
            "run_id": pairs[pair].run.run_id,
            "compared_to": pairs[pair].compared_to,
            "other_run_id": pairs[pair].other.run_id,
            **_about(analysis, pairs[pair]),
            "result_index": None if here == NONE else int(results.index[here]),
            "other_result_index": None if there == NONE else int(results.index[there]),
            **labels.slice(there if here == NONE else here, 1).to_pylist()[0],
            "change": Change(change).name.lower(),
            "passed": None if here == NONE else bool(results.passed[here]),
            "other_passed": None if there == NONE else bool(results.passed[there]),
        }
        for pair, here, there, change in zip(*(column[shown].tolist() for column in columns), strict=True)
    ]


def _about(analysis: Analysis, pair: Pair) -> Row:
    return {
        "suite_id": analysis.suite_id,
        "suite_name": analysis.suite_name,
        "started_at": pair.run.started_at,
        "is_latest_run": pair.run.is_latest_run,
        "track": pair.run.track,
    }
