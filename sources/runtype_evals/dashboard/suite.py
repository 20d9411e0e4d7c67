"""The suite page: its incidents, its failing cases, its trend, and a comparison of two of its runs."""

from ..analysis.comparisons import Pair
from ..analysis.pairs import changed_cases, compare_runs
from ..tables.columns import Row
from ..views.reader import Reader
from ..warehouse.analysis import read_analyses
from .charts import run_charts
from .reading import Page
from .records import INCIDENTS_OF_SUITE, read_deployments, read_failures, read_labels, read_runs, read_suites

_CAUSES = (
    "select kind, cause, cases from {failure_causes} where suite_id = %s order by cases desc, kind, cause"
)
_TENANTS = "select * from {tenant_scores} where suite_id = %s order by score, total_cases desc, tenant_id"
_FLAKY = """
    select * from {case_stability} where suite_id = %s and status = 'flaky'
    order by flips desc, case_name, case_id
"""
_CASES = "select case_id, name, enabled from {cases} where suite_id = %s order by name, case_id"
_JUDGES = """
    select * from {judge_agreement} where suite_id = %s and reviewed > 0
    order by reviewed desc, evaluator_fingerprint, grader_index
"""
_REVIEWED = """
    select distinct outcomes.run_id, outcomes.grader_index, outcomes.kind, results.graders_version_id
    from {reviews} as reviews
    join {grader_results} as outcomes on outcomes.score_id = reviews.score_id
        and outcomes.run_id = reviews.run_id
    join {_analysis_results} as results on results.run_id = outcomes.run_id
        and results.result_index = outcomes.result_index
    where reviews.suite_id = %s
"""
# In this order, an experiment is first compared with `main`, and any other run with the one before it.
_COMPARISONS = """
    select * from {run_comparisons} where suite_id = %s and run_id = %s and compared_to <> 'baseline'
    order by compared_to
"""
_CHANGES = """
    select case_id, case_name, change, result_index, other_result_index from {case_changes}
    where suite_id = %s and run_id = %s and compared_to = %s and change <> 'unchanged'
    order by result_index, other_result_index
"""


def read_suite(reader: Reader, suite_id: str, run_id: str, other_id: str) -> Page | None:
    if not (suite := read_suites(reader, suite_id).get(suite_id)):
        return None
    runs, incidents = read_runs(reader, suite_id), reader.rows(INCIDENTS_OF_SUITE, suite_id)
    scored = {key: run for key, run in runs.items() if run["is_scored"]}
    latest = next((run for run in reversed(scored.values()) if run["is_followed"]), None)
    page = {
        "suite": suite,
        "version": runs.get(suite["scored_run_id"], {}).get("version"),
        "runs": runs,
        "scored_runs": list(reversed(scored.values())),
        "latest": latest,
        "incidents": incidents,
        "charts": run_charts(suite, runs, read_deployments(reader, suite), incidents),
        "failures": read_failures(reader, suite_id, latest["run_id"]) if latest else [],
        "causes": reader.rows(_CAUSES, suite_id),
        "tenants": reader.rows(_TENANTS, suite_id),
        "flaky": reader.rows(_FLAKY, suite_id),
        "judges": _read_judges(reader, suite_id, runs),
        "cases": reader.rows(_CASES, suite_id),
        "unknown_runs": [asked for asked in (run_id, other_id) if asked and asked not in scored],
    }
    run, other = scored.get(run_id, latest), scored.get(other_id)
    comparison = {"run": run, "other": other, "result": None, "is_swapped": False}
    if run and run is not other and not page["unknown_runs"]:
        comparison |= _compare(reader, scored, run, other)
    return page | {"comparison": comparison}


def _compare(reader: Reader, scored: dict[str, Row], run: Row, other: Row | None) -> Row:
    """Always from the earlier run to the later, since only that can be called a regression."""
    is_swapped = other is not None and other["run_number"] > run["run_number"]
    if other and is_swapped:
        run, other = other, run
    suite_id, run_id, changes = run["suite_id"], run["run_id"], []
    stored = reader.rows(_COMPARISONS, suite_id, run_id)
    result = next((row for row in stored if other is None or row["other_run_id"] == other["run_id"]), None)
    if result:
        other = scored.get(result["other_run_id"])
        changes = reader.rows(_CHANGES, suite_id, run_id, result["compared_to"])
    elif other:
        [analysis] = read_analyses(reader.dataset, [suite_id])
        runs = {known.run_id: known for known in analysis.runs if known.is_scored}
        if run_id in runs and other["run_id"] in runs:  # else it was deleted since the page listed it
            chosen = Pair(runs[run_id], runs[other["run_id"]])
            result, changes = compare_runs(analysis, chosen), changed_cases(analysis, chosen)
    failures = {row["result_index"]: row for row in read_failures(reader, suite_id, run_id)}
    for change in changes:
        change["failure"] = failures.get(change["result_index"])
    pair = {"run": run, "other": other, "is_swapped": is_swapped}
    return pair | {"result": other and result, "changes": changes}


def _read_judges(reader: Reader, suite_id: str, runs: dict[str, Row]) -> list[Row]:
    """A judge is a position among the graders, so it has several criteria if cases have their own graders."""
    reviewed = [row for row in reader.rows(_REVIEWED, suite_id) if row["run_id"] in runs]
    criteria: dict[tuple[str, int], set[str | None]] = {}
    for outcome, label in zip(reviewed, read_labels(reader, reviewed), strict=True):
        key = runs[outcome["run_id"]]["evaluator_fingerprint"], outcome["grader_index"]
        criteria.setdefault(key, set()).add(label)
    judges = reader.rows(_JUDGES, suite_id) if reviewed else []
    for judge in judges:
        labels = criteria.get((judge["evaluator_fingerprint"], judge["grader_index"]), set())
        judge["criteria"] = sorted(filter(None, labels))
    return judges
