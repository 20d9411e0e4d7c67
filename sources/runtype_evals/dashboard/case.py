"""The case page: its definition, its edits, and its results in one run and in all of them."""

from collections import Counter
from datetime import UTC, datetime
from itertools import pairwise

from ..tables.columns import Row
from .content import split_expected, split_input
from .reading import Dataset, Page

_SUITE = "select name, scored_run_id, checked_at from {suite_health} where suite_id = %s"
_LOADED = "select min(_dlt_load_id) as load_id from {case_results} where run_id = %s"
_DEFINITION = """
    case_id, name, enabled, origin, notes, updated_at, cast(input as varchar) as input,
    cast(expected as varchar) as expected
"""
_CASE = f"select {_DEFINITION}, tenant_id, end_user_id from {{cases}} where suite_id = %s and case_id = %s"
_CASES = "select case_id, name from {cases} where suite_id = %s"
_VERSIONS = f"""
    select {_DEFINITION}, cast(graders as varchar) as graders, content_hash, _dlt_load_id as load_id
    from {{case_versions}} where suite_id = %s and case_id = %s order by updated_at, _dlt_load_id, version_id
"""
_SUITE_VERSIONS = """
    select updated_at, cast(graders as varchar) as graders, _dlt_load_id as load_id
    from {suite_versions} where suite_id = %s order by updated_at, _dlt_load_id, version_id
"""
_GRADERS = """
    select kind, severity, defined_on, cast(config as varchar) as config
    from {case_graders} where suite_id = %s and case_id = %s order by grader_index
"""
_RESULT = "select * from {case_facts} where suite_id = %s and run_id = %s and result_index = %s"
# The results of each case that has this id now, or had it in some run.
_RESULTS = """
    select facts.* from {case_facts} as facts
    join {_analysis_results} as analysed
        on analysed.run_id = facts.run_id and analysed.result_index = facts.result_index
    where facts.suite_id = %s and analysed.suite_id = facts.suite_id and case_key in (
        select case_key from {_analysis_cases} where suite_id = %s and case_id = %s
        union
        select case_key from {_analysis_results} as keyed
        join {case_results} as results
            on results.run_id = keyed.run_id and results.result_index = keyed.result_index
        where results.suite_id = %s and keyed.suite_id = results.suite_id
            and (case_id = %s or (results.run_id = %s and results.result_index = %s))
    )
    order by coalesce(started_at, completed_at) desc nulls last, facts.run_id desc, facts.passed nulls last,
        facts.result_index
"""
_VERDICTS = """
    select outcomes.grader_index, outcomes.kind, outcomes.severity, outcomes.passed, outcomes.score,
        outcomes.verdict, outcomes.reasoning, cast(outcomes.evidence as varchar) as evidence, score_id
    from {grader_results} as outcomes where run_id = %s and result_index = %s order by grader_index
"""
_REVIEWS = "select score_id, human_verdict from {reviews} where run_id = %s"
_NAMESAKES = "select count(*) as results from {case_results} where run_id = %s and case_name = %s"
_RECORDS = "select distinct record_id from {run_steps} where run_id = %s and record_name = %s"
_TOOL_CALLS = """
    select steps.step_name, calls.tool_name, calls.status, calls.has_failed, calls.error_message,
        calls.duration_ms
    from {run_steps} as steps
    join {tool_calls} as calls on calls.run_id = steps.run_id and calls.step_result_id = steps.step_result_id
    where steps.run_id = %s and steps.record_name = %s
    order by steps.executed_at, steps.step_result_id, calls.call_index
"""
_COMPARED = {"name": "name", "input": "input", "expected": "expected value", "graders": "graders"}
_COMPARED |= {"enabled": "enabled", "notes": "notes", "origin": "origin"}


def read_case(
    dataset: Dataset, suite_id: str | None, case_id: str | None, run_id: str | None, index: str | None
) -> Page | None:
    """Finds the case by its id or, for a result without a case id, by `run_id` and its `index` there."""
    if suite_id is None:
        return None
    pointed = None
    if index is not None:
        is_number = index.isascii() and index.isdigit() and len(index) < 10
        pointed = dataset.row(_RESULT, suite_id, run_id, int(index)) if run_id and is_number else None
        if pointed is None:
            return None
        case_id = pointed["case_id"]
    elif case_id is None:
        return None
    current = dataset.row(_CASE, suite_id, case_id) if case_id else None
    versions = dataset.rows(_VERSIONS, suite_id, case_id) if case_id else []
    definition = current or (versions[-1] if versions else None)
    name = definition["name"] if definition else pointed["case_name"] if pointed else None
    place = _place(pointed) or (None, None)
    results = dataset.rows(_RESULTS, suite_id, suite_id, case_id, suite_id, case_id, *place)
    if not (definition or results or pointed):
        return None
    cases = dataset.rows(_CASES, suite_id)
    namesakes = [case["case_id"] for case in cases if case["name"] == name and case["case_id"] != case_id]
    # A deploy replaces a case by one with the same name and a new id.
    successor = namesakes[0] if not current and len(namesakes) == 1 else None
    shown = pointed or _choose(results, run_id)
    repeats = Counter(result["run_id"] for result in results)
    suite = dataset.row(_SUITE, suite_id)
    edits = _edits(versions, dataset.rows(_SUITE_VERSIONS, suite_id)) if versions else []
    return {
        "suite_id": suite_id,
        "suite_name": suite["name"] if suite else results[0]["suite_name"] if results else None,
        "checked_at": suite["checked_at"] if suite else None,
        "case_id": case_id,
        "name": name or (results[0]["case_name"] if results else None),
        "current": current,
        "successor": successor,
        "definition": definition,
        "input": split_input(definition["input"] if definition else None),
        "expected": split_expected(definition["expected"] if definition else None),
        "graders": dataset.rows(_GRADERS, suite_id, case_id) if current else [],
        "results": [
            result
            | {"is_shown": _place(result) == _place(shown), "is_repeated": repeats[result["run_id"]] > 1}
            for result in results
        ],
        "shown": shown,
        "verdicts": _verdicts(dataset, shown) if shown else [],
        "tool_calls": _tool_calls(dataset, shown) if shown else [],
        "first_seen_at": _seen_at(versions[0]) if versions else None,
        "edits": edits,
        "is_edited_since": shown is not None and _is_edited_since(dataset, shown, edits),
        "is_behind": suite is not None and _is_behind(dataset, suite),
    }


def _choose(results: list[Row], run_id: str | None) -> Row | None:
    """The result in the run that was asked for. By default, prefers the latest run and then `main`."""
    if run_id:
        return next((result for result in results if result["run_id"] == run_id), None)
    return min(results, key=lambda one: (not one["is_latest_run"], one["track"] != "main"), default=None)


def _place(result: Row | None) -> tuple[str, int] | None:
    return (result["run_id"], result["result_index"]) if result else None


def _load_of(dataset: Dataset, run_id: str) -> str | None:
    """The load that brought the run's results, if any has."""
    return (dataset.row(_LOADED, run_id) or {}).get("load_id")


def _is_behind(dataset: Dataset, suite: Row) -> bool:
    return suite["scored_run_id"] is not None and _load_of(dataset, suite["scored_run_id"]) is None


def _is_edited_since(dataset: Dataset, result: Row, edits: list[Row]) -> bool:
    """Whether the input or expected value was edited after the result's run started.

    An edit that didn't move `updatedAt` has no time, so the order of the loads decides.
    """
    return any(
        edit["at"] > result["started_at"]
        if edit["is_dated"] and result["started_at"]
        else (edit["load_id"] or "") > (_load_of(dataset, result["run_id"]) or "")
        for edit in edits
        if any(label in ("input", "expected value") for label, _, _ in edit["fields"])
    )


def _verdicts(dataset: Dataset, result: Row) -> list[Row]:
    reviews = {row["score_id"]: row["human_verdict"] for row in dataset.rows(_REVIEWS, result["run_id"])}
    verdicts = dataset.rows(_VERDICTS, result["run_id"], result["result_index"])
    # `case_facts` has a label for one failed grader but not its index, so match it by kind and reasoning.
    explained = [
        one
        for one in verdicts
        if not one["passed"]
        and (one["kind"], one["reasoning"]) == (result["failed_grader"], result["reasoning"])
    ]
    return [
        one
        | {
            "review": reviews.get(one["score_id"]),
            "label": result["grader_label"] if [one] == explained else None,
        }
        for one in verdicts
    ]


def _tool_calls(dataset: Dataset, result: Row) -> list[Row] | None:
    """Steps are tied to a case only by its name, so this is None if the name is not unique in the run."""
    place = result["run_id"], result["case_name"]
    namesakes = dataset.row(_NAMESAKES, *place)
    is_unique = namesakes and namesakes["results"] == 1 and len(dataset.rows(_RECORDS, *place)) <= 1
    return dataset.rows(_TOOL_CALLS, *place) if is_unique else None


def _edits(versions: list[Row], suite_versions: list[Row]) -> list[Row]:
    """Newest first. Includes edits to the suite's graders made while the case had none of its own."""
    edits = []
    for before, after in pairwise(versions):
        changed = [(label, before[name], after[name]) for name, label in _COMPARED.items()]
        changed = [(label, old, new) for label, old, new in changed if old != new]
        # Under --no-content the text is gone, and only the hash shows an edit.
        if any(one["input"] is None and one["expected"] is None for one in (before, after)):
            changed = [field for field in changed if field[0] not in ("input", "expected value", "notes")]
            old_hash, new_hash = before["content_hash"], after["content_hash"]
            if old_hash and new_hash and old_hash != new_hash:
                changed.append(("input or expected value", None, None))
        edits.append(_edit(before, after, changed))
    for before, after in pairwise(suite_versions):
        in_force = [one for one in versions if (one["load_id"] or "") <= (after["load_id"] or "")]
        if before["graders"] != after["graders"] and in_force and in_force[-1]["graders"] is None:
            edits.append(_edit(before, after, [("the suite's graders", before["graders"], after["graders"])]))
    return sorted(edits, key=lambda edit: edit["load_id"] or "")[::-1]


def _edit(before: Row, after: Row, fields: list[tuple[str, object, object]]) -> Row:
    """Not every edit moves `updatedAt`. For the others, all that is known is when a sync saw them."""
    is_dated = after["updated_at"] is not None and after["updated_at"] != before["updated_at"]
    at = after["updated_at"] if is_dated else _seen_at(after)
    return {"at": at, "is_dated": is_dated, "fields": fields, "load_id": after["load_id"]}


def _seen_at(version: Row) -> datetime | None:
    """dlt's load ids are Unix times."""
    return datetime.fromtimestamp(float(version["load_id"]), UTC) if version["load_id"] else None
