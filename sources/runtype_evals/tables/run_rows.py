"""A run as rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from ..api.json_text import dump, parse
from ..api.run_models import CaseScore, Outcome, Results, RunVersion, Scores, Step, ToolCall
from ..api.tolerant import ApiDict, bad_fields
from .columns import Row, Table
from .history import CASE_RESULTS, GRADER_RESULTS, REVIEWS, RUN_STEPS, TOOL_CALLS
from .matching import match
from .overrides import override_facts
from .suite_rows import severity

# A case's id, name, tenant and end user, as its suite has them now.
CaseIdentity = Sequence[str | None]

_FAILED_CALL = frozenset({"failed", "failure", "error", "errored", "timeout", "timed_out"})


def case_identities(case_rows: list[Row]) -> list[CaseIdentity]:
    return [(row["case_id"], row["name"], row["tenant_id"], row["end_user_id"]) for row in case_rows]


def run_facts(answer: Results | Scores) -> Row:
    """The columns of `runs` that one answer can fill."""
    facts = {name: getattr(answer, name) for name in RunVersion.model_fields}
    if isinstance(answer, Results):
        times = {"started_at": answer.started_at, "completed_at": answer.completed_at}
        models = (
            {step["model_used"] for step in _steps(answer) if step["model_used"]} if answer.has_ended else ()
        )
        return {
            **facts,
            **times,
            **setup_facts(answer),
            **error_facts(answer.case_errors),
            "name": answer.eval_name,
            "status": answer.status,
            "models": ", ".join(sorted(models)) or None,
        }
    # Before grading the counts are zeros that mean "unknown".
    counts = ("passed_cases", "total_cases", "platform_aborted_cases") if answer.cases else ()
    return {**facts, **{name: getattr(answer, name) for name in ("name", "strict", "score", *counts)}}


def error_facts(case_errors: Any) -> Row:
    entries = case_errors if isinstance(case_errors, list) else [case_errors]
    errors = (entry.get("error") if isinstance(entry, dict) else entry for entry in entries)
    first = next((error for error in errors if error and isinstance(error, str)), None)
    return {"case_errors": dump(case_errors or None), "first_error": first}


def count_errors(run: Row) -> int:
    entries = parse((run.get("case_errors") or "[]").encode())
    return len(entries) if isinstance(entries, list) else 1


def setup_facts(results: Results) -> Row:
    return {
        "agent_target_resolution": results.agent_target_resolution,
        "total_records": results.total_records,
        "failed_records": results.failed_records,
        **override_facts(results.extra.get("evalConfig")),
    }


def score_rows(scores: Scores, ids: Row, cases: list[CaseIdentity]) -> dict[Table, list[Row]]:
    """`ids` holds the run's `run_id` and `suite_id`."""
    results, outcomes, reviews = list[Row](), list[Row](), list[Row]()
    run_id, suite_id = ids["run_id"], ids["suite_id"]
    labels = [(case["case_id"], case["name"]) for case in scores.cases]
    positions = match(labels, [(case_id, name) for case_id, name, *_ in cases])
    real_kinds = {outcome["kind"] for case in scores.cases if case["passed"] for outcome in case["outcomes"]}
    for index, (case, position) in enumerate(zip(scores.cases, positions, strict=True)):
        identity = None if position is None else cases[position]
        results.append(
            {
                "run_id": run_id,
                "suite_id": suite_id,
                "result_index": index,
                "case_id": case["case_id"],
                "case_name": case["name"],
                "passed": case["passed"],
                "is_scored": bool(case["outcomes"]),
                "error": case["error"],
                "output_excerpt": case["output_excerpt"],
                "execution_engine": case["execution_engine"],
                "tenant_id": identity and identity[2],
                "end_user_id": identity and identity[3],
                "has_error": bool(case["error"]),
                "abort_signs": _abort_signs(case, real_kinds),
                "extra": dump(case["extra"]),
            }
        )
        for outcome in case["outcomes"]:
            outcomes.append(
                {
                    "run_id": run_id,
                    "suite_id": suite_id,
                    "result_index": index,
                    "case_id": case["case_id"],
                    "score_id": outcome["score_id"],
                    "grader_index": outcome["grader_index"],
                    "kind": outcome["kind"],
                    "severity": severity((outcome["extra"] or {}).get("severity", outcome["severity"])),
                    "passed": outcome["passed"],
                    "score": outcome["score"],
                    "verdict": outcome["verdict"],
                    "reasoning": outcome["reasoning"],
                    "evidence": dump(outcome["evidence"]),
                    "extra": dump(outcome["extra"]),
                }
            )
            if outcome["human_verdict"] is not None:
                reviews.append(
                    {**ids, "score_id": outcome["score_id"], "human_verdict": outcome["human_verdict"]}
                )
    return {
        CASE_RESULTS: results,
        GRADER_RESULTS: _one_per("score_id", outcomes),
        REVIEWS: _one_per("score_id", reviews),
    }


def step_rows(results: Results, ids: Row) -> dict[Table, list[Row]]:
    by_id = {
        step["step_result_id"]: (record_id, step)
        for record_id, steps in results.results_by_record.items()
        for step in steps
    }
    steps, calls = list[Row](), list[Row]()
    for _, (record_id, step) in sorted(by_id.items()):
        steps.append(_step_row(step, record_id, ids))
        for index, call in enumerate(step["tool_calls"] or ()):
            calls.append(_call_row(call, index, step, ids))
    return {RUN_STEPS: steps, TOOL_CALLS: calls}


def _step_row(step: Step, record_id: str, ids: Row) -> Row:
    return {
        "run_id": ids["run_id"],
        "suite_id": ids["suite_id"],
        "step_result_id": step["step_result_id"],
        "record_id": record_id,
        "execution_session_id": step["execution_session_id"],
        "record_name": step["record_name"],
        "step_name": step["step_name"],
        "step_type": step["step_type"],
        "model": step["model_used"],
        "prompt_tokens": step["prompt_tokens"],
        "completion_tokens": step["completion_tokens"],
        "reasoning_tokens": step["reasoning_tokens"],
        "cost": step["total_cost"],
        "duration_ms": step["duration_ms"],
        "retry_count": step["retry_count"],
        "tool_call_count": None if step["tool_calls"] is None else len(step["tool_calls"]),
        "error_message": step["error_message"],
        "executed_at": step["executed_at"],
        "extra": dump(step["extra"]),
    }


def _call_row(call: ToolCall, index: int, step: Step, ids: Row) -> Row:
    return {
        "run_id": ids["run_id"],
        "suite_id": ids["suite_id"],
        "step_result_id": step["step_result_id"],
        "call_index": index,
        "tool_execution_id": call["tool_execution_id"],
        "tool_name": call["tool_name"],
        "status": call["status"],
        "error_message": call["error_message"],
        "has_failed": bool(call["error_message"]) or (call["status"] or "").lower() in _FAILED_CALL,
        "duration_ms": call["execution_time_ms"],
        "executed_at": call["executed_at"],
        "extra": dump(call["extra"]),
    }


def _abort_signs(case: CaseScore, real_kinds: set[str | None]) -> int:
    """Runtype says how many cases it aborted, but not which. The analysis picks those with the most signs."""
    if case["passed"] and case["outcomes"]:
        return 0
    kinds = [outcome["kind"] for outcome in case["outcomes"]]
    is_unjudged = len(kinds) <= 1 and real_kinds.isdisjoint(kinds)
    says_so = any("abort" in text.lower() for text in (case["error"], *kinds) if text)
    return is_unjudged + says_so + bool(case["error"]) + (not case["output_excerpt"])


def bad_run_fields(answer: Results | Scores) -> Counter[str]:
    """How often each field, as the API spells it, had a value of the wrong type."""
    bad = Counter(answer.bad_fields())
    parts: dict[str, tuple[type, Sequence[ApiDict]]]
    if isinstance(answer, Results):
        steps = list(_steps(answer))
        calls = [call for step in steps for call in step["tool_calls"] or ()]
        parts = {"resultsByRecord[]": (Step, steps), "resultsByRecord[].toolCalls[]": (ToolCall, calls)}
    else:
        outcomes = [outcome for case in answer.cases for outcome in case["outcomes"]]
        parts = {"cases[]": (CaseScore, answer.cases), "cases[].outcomes[]": (Outcome, outcomes)}
    for path, (shape, items) in parts.items():
        extras = [item["extra"] for item in items if item["extra"]]
        bad.update(f"{path}.{name}" for extra in extras for name in bad_fields(shape, extra))
    return bad


def _steps(results: Results) -> Iterator[Step]:
    return (step for steps in results.results_by_record.values() for step in steps)


def _one_per(key: str, rows: list[Row]) -> list[Row]:
    by_key: dict[Any, Row] = {row[key]: row for row in rows}
    return [by_key[value] for value in sorted(by_key)]
