"""Compares any two scored runs of a suite, as `run_comparisons` and `case_changes` would. It only reads."""

from collections.abc import Iterable
from typing import NamedTuple

from ..analysis.comparisons import Pair
from ..analysis.pairs import changed_cases, compare_runs
from ..tables.columns import Row
from .analysis import read_analyses
from .dataset import Dataset


class Wanted(NamedTuple):
    suite_id: str
    run_id: str  # the newer or judged run
    other_run_id: str
    compared_to: str = "chosen"


def read_comparisons(dataset: Dataset, wanted: Iterable[Wanted]) -> tuple[list[Row], list[Row]]:
    """The totals and the cases. A pair gives no row unless both are scored runs of that suite."""
    by_suite: dict[str, list[Wanted]] = {}
    for request in dict.fromkeys(wanted):
        by_suite.setdefault(request.suite_id, []).append(request)
    totals, cases = [], []
    for analysis in read_analyses(dataset, by_suite):
        runs = {run.run_id: run for run in analysis.runs if run.is_scored}
        pairs = [
            Pair(runs[run_id], runs[other_run_id], compared_to)
            for _, run_id, other_run_id, compared_to in by_suite[analysis.suite_id]
            if run_id in runs and other_run_id in runs
        ]
        totals += compare_runs(analysis, pairs)
        cases += changed_cases(analysis, pairs)
    return totals, cases
