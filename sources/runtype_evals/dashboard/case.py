"""The case page: one result beside the definition that produced it, then all its results and edits."""

import re
from collections import Counter

from ..reconcile.sightings import is_stand_in
from ..tables.columns import Row
from ..views.reader import Reader
from .edits import DEFINITION, has_same_content, read_edits, read_versions_of
from .reading import Page
from .records import read_labels, read_runs, read_suites

_NO_KEY = -1  # no case has it
_CASE = f"select {DEFINITION}, tenant_id, end_user_id from {{cases}} where suite_id = %s and case_id = %s"
_KEY_OF_CASE = "select case_key from {_analysis_cases} where suite_id = %s and case_id = %s"
_KEY_OF_EARLIER_ID = """
    select analysed.case_key from {case_results} as results
    join {_analysis_results} as analysed on analysed.run_id = results.run_id
        and analysed.result_index = results.result_index
    where results.suite_id = %s and results.case_id = %s limit 1
"""
_RECORD = "select * from {_analysis_cases} where suite_id = %s and case_key = %s"
_RESULTS = """
    select facts.*, analysed.case_key, analysed.case_version_id, analysed.graders_version_id
    from {case_facts} as facts join {_analysis_results} as analysed on analysed.run_id = facts.run_id
        and analysed.result_index = facts.result_index
    where facts.suite_id = %s and
"""
_INCIDENTS = """
    select * from {incidents} where incident_id in (
        select incident_id from {incident_cases} where suite_id = %s and case_key = %s
    ) order by started_at desc
"""
_GRADERS = """
    select kind, severity, defined_on, cast(config as varchar) as config
    from {case_graders} where suite_id = %s and case_id = %s order by grader_index
"""
_VERDICTS = """
    select grader_index, kind, severity, passed, score, verdict, reasoning, score_id,
        cast(evidence as varchar) as evidence
    from {grader_results} where run_id = %s and result_index = %s order by grader_index
"""
_CONTENT_RULE = "select kind from {_forget_rules} where kind = 'content' and created_at is not null"
_REVIEWS = "select score_id, human_verdict from {reviews} where run_id = %s"
_TOOL_CALLS = """
    select steps.step_name, calls.tool_name, calls.status, calls.has_failed, calls.error_message,
        calls.duration_ms
    from {run_steps} as steps
    join {tool_calls} as calls on calls.run_id = steps.run_id and calls.step_result_id = steps.step_result_id
    where steps.run_id = %s and steps.record_name = %s
    order by steps.executed_at, steps.step_result_id, calls.call_index
"""


def read_case(reader: Reader, suite_id: str, case_id: str | None, run_id: str, index: str) -> Page | None:
    """Finds the case by its id, or by `run_id` and the `index` of its result there."""
    suite = read_suites(reader, suite_id).get(suite_id)
    asked = _read_result(reader, suite_id, run_id, index)
    if not suite or not (asked if index else case_id):
        return None
    case_id = asked["case_id"] if asked else case_id
    ids = suite_id, case_id or ""
    # The analysis follows a case through new ids by its key. A result that it can't follow stands alone.
    keyed = asked or reader.row(_KEY_OF_CASE, *ids) or reader.row(_KEY_OF_EARLIER_ID, *ids)
    key = suite_id, _NO_KEY if keyed.get("case_key") is None else keyed["case_key"]
    results = reader.rows(f"{_RESULTS} analysed.case_key = %s", *key) or ([asked] if asked else [])
    runs = read_runs(reader, suite_id)
    results.sort(key=lambda result: (-runs[result["run_id"]]["number"], bool(result["passed"])))
    current, versions = reader.row(_CASE, *ids), read_versions_of(reader, *ids)
    if not (current or versions or results):
        return None
    shown = asked or _choose(results, runs, case_id, run_id)
    if shown and shown["case_id"] not in (case_id, None):  # that run had the case under another id
        return read_case(reader, suite_id, None, run_id, str(shown["result_index"]))
    record = reader.row(_RECORD, *key)
    name = current["name"] if current else versions[-1]["name"] if versions else results[0]["case_name"]
    last_run_at = next((result["started_at"] for result in results if result["case_id"] == case_id), None)
    return {
        "suite": suite,
        "case_id": case_id,
        "name": name,
        "current": current,
        "successor": record["case_id"] if record.get("is_current") and not current else None,
        "is_erased": is_stand_in(name) or bool(reader.row(_CONTENT_RULE)),
        "incidents": reader.rows(_INCIDENTS, *key),
        "graders": reader.rows(_GRADERS, *ids) if current else [],
        "runs": runs,
        "results": results,
        "results_per_run": Counter(result["run_id"] for result in results),
        "shown": shown,
        "verdicts": _read_verdicts(reader, shown) if shown else [],
        "tool_calls": _read_tool_calls(reader, shown) if shown else [],
        "versions": versions,
        "edits": read_edits(reader, suite_id, versions, is_current=bool(current), last_run_at=last_run_at),
        **_read_definition(reader, shown, current, versions),
    }


def _read_result(reader: Reader, suite_id: str, run_id: str, index: str) -> Row:
    if not re.fullmatch("[0-9]{1,9}", index):
        return {}
    query = f"{_RESULTS} facts.run_id = %s and facts.result_index = %s"
    return reader.row(query, suite_id, run_id, int(index))


def _choose(results: list[Row], runs: dict[str, Row], case_id: str | None, run_id: str) -> Row | None:
    """By default the last result on the followed track, and never one of a case that had another id."""
    if run_id:
        return next((result for result in results if result["run_id"] == run_id), None)
    own = [result for result in results if result["case_id"] in (case_id, None)]
    return min(own, key=lambda result: not runs[result["run_id"]]["is_followed"], default=None)


def _read_definition(reader: Reader, shown: Row | None, current: Row, versions: list[Row]) -> Page:
    """The one that the result ran under. If no sync saw that, the oldest that one did see."""
    ran = []
    if shown and shown["case_version_id"]:
        ran = read_versions_of(reader, shown["suite_id"], shown["case_version_id"], by="version_id")
    newest = (versions[-1] if versions else {}) | current
    definition = next(iter(ran or versions), newest) if shown else newest
    is_newest = not newest or has_same_content(definition, newest)
    definition = definition | newest if is_newest else definition
    return {
        "is_definition_known": bool(ran) or not shown,
        "is_newest_definition": is_newest,
        "definition": definition,
        "newest": newest,
    }


def _read_verdicts(reader: Reader, result: Row) -> list[Row]:
    reviews = reader.by("score_id", _REVIEWS, result["run_id"])
    verdicts = reader.rows(_VERDICTS, result["run_id"], result["result_index"])
    labels = read_labels(reader, [result | verdict for verdict in verdicts])
    return [
        verdict | {"label": label, "review": reviews.get(verdict["score_id"], {}).get("human_verdict")}
        for verdict, label in zip(verdicts, labels, strict=True)
    ]


def _read_tool_calls(reader: Reader, result: Row) -> list[Row] | None:
    """None if the analysis could tie no step to the result, as where two cases share a name."""
    if all(result[column] is None for column in ("duration_ms", "cost", "models")):
        return None
    return reader.rows(_TOOL_CALLS, result["run_id"], result["case_name"])
