"""The suite page: its failing cases, its trend, and a comparison of two of its runs."""

from ..tables.columns import Row
from ..warehouse.comparisons import Wanted, read_comparisons
from ..warehouse.dataset import read_dataset
from .charts import MAX_RUNS, run_charts
from .overview import describe
from .reading import Dataset, Page

_HEALTH = "select * from {suite_health} where suite_id = %s"
_RUNS = """
    select * from {run_summary} where suite_id = %s
    order by coalesce(started_at, completed_at) desc nulls last, run_id desc
"""
_FAILURES = """
    select run_id, result_index, case_id, case_name, tenant_id, outcome, failed_grader, grader_label,
        reasoning, error
    from {case_facts} where suite_id = %s and run_id = %s and outcome <> 'passed' order by result_index
"""
_CAUSES = (
    "select kind, cause, cases from {failure_causes} where suite_id = %s order by cases desc, kind, cause"
)
_TENANTS = """
    select tenant_id, score, passed_cases, total_cases from {tenant_scores}
    where suite_id = %s order by score, total_cases desc, tenant_id
"""
_STABILITY = "select * from {case_stability} where suite_id = %s order by flips desc, case_name, case_id"
_CASES = "select case_id, name, tenant_id, enabled from {cases} where suite_id = %s order by name, case_id"
_JUDGES = """
    select * from {judge_agreement} where suite_id = %s and reviewed > 0
    order by reviewed desc, evaluator_fingerprint, grader_index
"""
# By default an experiment is compared with `main`, and any other run with the one before it.
_USUAL_COMPARISON = """
    select * from {run_comparisons} where suite_id = %s and run_id = %s
        and compared_to in ('main', 'previous') order by compared_to
"""
_USUAL_CHANGES = "select * from {case_changes} where suite_id = %s and run_id = %s and compared_to = %s"
_CHANGES = ("regressed", "fixed", "redefined", "added", "removed")


def read_suite(
    dataset: Dataset, suite_id: str | None, run_id: str | None, other_id: str | None
) -> Page | None:
    if suite_id is None:
        return None
    health = dataset.row(_HEALTH, suite_id)
    runs = dataset.rows(_RUNS, suite_id)  # newest first
    if not (health or runs):
        return None
    suite = describe(suite_id, health)
    if is_deleted := health is None:
        suite |= {name: runs[0][name] for name in ("target_type", "target_id")}
        suite["name"] = runs[0]["suite_name"]
    # `errored_cases` is null until a run's results are loaded.
    scored = [run for run in runs if run["scored_cases"] and run["errored_cases"] is not None]
    latest = next((run for run in scored if run["is_latest_run"] or is_deleted), None)
    failures = dataset.rows(_FAILURES, suite_id, latest["run_id"]) if latest else []
    stability = dataset.rows(_STABILITY, suite_id)
    track = latest["track"] if latest else "main"
    loaded = {run["run_id"] for run in scored}
    is_behind = suite["scored_run_id"] is not None and suite["scored_run_id"] not in loaded
    return {
        "suite": suite,
        "is_deleted": is_deleted,
        "is_behind": is_behind,
        "runs": runs,
        "scored_runs": scored,
        "latest": latest,
        "track": track,
        "charts": run_charts(runs[:MAX_RUNS][::-1], track, suite if is_behind else None),
        "charted_runs": min(len(runs), MAX_RUNS),
        "failures": failures,
        "causes": dataset.rows(_CAUSES, suite_id),
        "tenants": dataset.rows(_TENANTS, suite_id),
        "stability": {case["case_id"]: case for case in stability},
        # One flip is a case that broke or was fixed. It takes two to go back and forth.
        "flaky": [case for case in stability if case["flips"] >= 2],
        "judges": dataset.rows(_JUDGES, suite_id),
        "cases": dataset.rows(_CASES, suite_id),
        "comparison": _compare(dataset, scored, latest, run_id, other_id),
    }


def _compare(
    dataset: Dataset, scored: list[Row], latest: Row | None, run_id: str | None, other_id: str | None
) -> Row:
    by_id = {run["run_id"]: run for run in scored}
    unknown = [one for one in (run_id, other_id) if one and one not in by_id]
    run = by_id.get(run_id or "", latest)
    other, result, cases = by_id.get(other_id or ""), None, list[Row]()
    if run and other and run is not other and not unknown:
        totals, cases = read_comparisons(
            read_dataset(dataset.warehouse), [Wanted(run["suite_id"], run["run_id"], other["run_id"])]
        )
        result = next(iter(totals), None)
    elif run and not other and not unknown:
        result = dataset.row(_USUAL_COMPARISON, run["suite_id"], run["run_id"])
        if result and (other := by_id.get(result["other_run_id"])):
            cases = dataset.rows(_USUAL_CHANGES, run["suite_id"], run["run_id"], result["compared_to"])
    failures = dataset.rows(_FAILURES, run["suite_id"], run["run_id"]) if run and cases else []
    reasons = {failure["result_index"]: failure for failure in failures}
    changes: dict[str, list[Row]] = {kind: [] for kind in _CHANGES}
    for case in sorted(cases, key=lambda case: (case["result_index"] or 0, case["other_result_index"] or 0)):
        if case["change"] in changes:
            changes[case["change"]].append(case | {"failure": reasons.get(case["result_index"])})
    return {"unknown": unknown, "run": run, "other": other, "result": other and result, "changes": changes}
