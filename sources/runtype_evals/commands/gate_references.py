"""The earlier runs that the gate holds a run to, and what the comparisons with them show."""

from collections.abc import Sequence

from ..tables.columns import Row
from ..warehouse.comparisons import Wanted, read_comparisons
from ..warehouse.dataset import Dataset

_REFERENCE_RUNS = 10
_FEWEST_COLLAPSED_CASES = 3


def references_of(run_id: str | None, runs: Sequence[Row]) -> list[Wanted]:
    """The followed run before it with the same `strict`, and the oldest of up to ten since the baseline."""
    run = next((run for run in runs if run["run_id"] == run_id and run["is_scored"]), None)
    if run is None:
        return []
    earlier = [
        other
        for other in runs[: run["run_number"]]
        if other["is_followed"] and other["is_scored"] and other["is_strict"] == run["is_strict"]
    ]
    baseline = max((other["run_number"] for other in runs if other["is_baseline"]), default=0)
    recent = [other for other in earlier if other["run_number"] >= baseline][-_REFERENCE_RUNS:-1]
    references = [("last", other) for other in earlier[-1:]] + [("oldest", other) for other in recent[:1]]
    return [Wanted(run["suite_id"], run["run_id"], other["run_id"], kind) for kind, other in references]


def compare_with_references(dataset: Dataset, wanted: Sequence[Wanted], runs: Sequence[Row]) -> list[Row]:
    """The columns of `run_comparisons`, both runs' counts, `findings`, and `broken`: the cases' names."""
    rows, cases = read_comparisons(dataset, wanted)
    by_id = {run["run_id"]: run for run in runs}
    broken: dict[tuple[str, str], list[str]] = {}
    for case in cases:
        if case["change"] == "regressed":
            name = case["case_name"] or case["case_id"] or f"case {case['result_index']}"
            broken.setdefault((case["run_id"], case["other_run_id"]), []).append(name)
    for row in rows:
        for side in ("", "other_"):
            run = by_id[row[f"{side}run_id"]]
            row |= {f"{side}{name}": run[name] for name in ("passed_cases", "scored_cases")}
        row["broken"] = broken.get((row["run_id"], row["other_run_id"]), [])
        row["broken_cases"] = len(row["broken"])
        has_halved = (
            2 * row["passed_cases"] * row["other_scored_cases"]
            <= row["other_passed_cases"] * row["scored_cases"]
        )
        is_collapse = has_halved and row["broken_cases"] >= _FEWEST_COLLAPSED_CASES
        row["findings"] = ["collapsed"] * is_collapse + ["regressed"] * (row["verdict"] == "regressed")
    return rows
