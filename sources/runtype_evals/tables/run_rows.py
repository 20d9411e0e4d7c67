"""A run as rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from ..api.json_text import dump
from ..api.run_models import Results, RunVersion, Scores, Step
from .columns import Row, Table
from .history import CASE_RESULTS, GRADER_RESULTS, REVIEWS
from .suite_rows import extra_json, severity

# A case's id, name, tenant and end user, as its suite has them now.
CaseIdentity = Sequence[str | None]


def case_identities(case_rows: list[Row]) -> list[CaseIdentity]:
    return [(row["case_id"], row["name"], row["tenant_id"], row["end_user_id"]) for row in case_rows]


def run_facts(answer: Results | Scores) -> Row:
    """The columns of `runs` that one answer can fill."""
    facts = {name: getattr(answer, name) for name in RunVersion.model_fields}
    if isinstance(answer, Results):
        times = {"started_at": answer.started_at, "completed_at": answer.completed_at}
        return {**facts, **times, "name": answer.eval_name, "status": answer.status}
    # Before grading the counts are zeros that mean "unknown".
    counts = ("passed_cases", "total_cases", "platform_aborted_cases") if answer.cases else ()
    return {**facts, **{name: getattr(answer, name) for name in ("name", "strict", "score", *counts)}}


def score_rows(scores: Scores, ids: Row, cases: list[CaseIdentity]) -> dict[Table, list[Row]]:
    """`ids` holds the run's `run_id` and `suite_id`."""
    results, outcomes, reviews = list[Row](), list[Row](), list[Row]()
    for index, (case, identity) in enumerate(zip(scores.cases, _identities(scores, cases), strict=True)):
        place = {**ids, "result_index": index, "case_id": case.case_id}
        results.append(
            {
                **place,
                "case_name": case.name,
                "passed": case.passed,
                "is_scored": bool(case.outcomes),
                "error": case.error,
                "output_excerpt": case.output_excerpt,
                "execution_engine": case.execution_engine,
                "tenant_id": identity and identity[2],
                "end_user_id": identity and identity[3],
                "extra": extra_json(case),
            }
        )
        for outcome in case.outcomes:
            outcomes.append(
                {
                    **place,
                    "score_id": outcome.score_id,
                    "grader_index": outcome.grader_index,
                    "kind": outcome.kind,
                    "severity": severity(outcome.extra.get("severity", outcome.severity)),
                    "passed": outcome.passed,
                    "score": outcome.score,
                    "verdict": outcome.verdict,
                    "reasoning": outcome.reasoning,
                    "evidence": dump(outcome.evidence),
                    "extra": extra_json(outcome),
                }
            )
            if outcome.human_verdict is not None:
                reviews.append({**ids, "score_id": outcome.score_id, "human_verdict": outcome.human_verdict})
    return {
        CASE_RESULTS: results,
        GRADER_RESULTS: _one_per("score_id", outcomes),
        REVIEWS: _one_per("score_id", reviews),
    }


def step_rows(results: Results, ids: Row) -> list[Row]:
    rows = [
        {
            **ids,
            "step_result_id": step.step_result_id,
            "record_name": step.record_name,
            "step_name": step.step_name,
            "step_type": step.step_type,
            "model": step.model_used,
            "prompt_tokens": step.prompt_tokens,
            "completion_tokens": step.completion_tokens,
            "reasoning_tokens": step.reasoning_tokens,
            "cost": step.total_cost,
            "duration_ms": step.duration_ms,
            "retry_count": step.retry_count,
            "tool_call_count": None if step.tool_calls is None else len(step.tool_calls),
            "error_message": step.error_message,
            "executed_at": step.executed_at,
            # A step's other fields hold prompts, and an unknown one may too.
            "extra": dump({name: step.extra[name] for name in step.bad_fields()} or None),
        }
        for step in _steps(results)
    ]
    return _one_per("step_result_id", rows)


def bad_run_fields(answer: Results | Scores) -> Counter[str]:
    """How often each field, as the API spells it, had a value of the wrong type."""
    bad = Counter(answer.bad_fields())
    if isinstance(answer, Results):
        bad.update(f"resultsByRecord[].{name}" for step in _steps(answer) for name in step.bad_fields())
        return bad
    for case in answer.cases:
        bad.update(f"cases[].{name}" for name in case.bad_fields())
        bad.update(f"cases[].outcomes[].{name}" for outcome in case.outcomes for name in outcome.bad_fields())
    return bad


def _steps(results: Results) -> Iterator[Step]:
    return (step for steps in results.results_by_record.values() for step in steps)


def _identities(scores: Scores, cases: list[CaseIdentity]) -> Iterator[CaseIdentity | None]:
    """Matches by id, else by a name that is unique in both the suite and the run."""
    by_id = {case[0]: case for case in cases}
    in_suite, in_run = Counter(case[1] for case in cases), Counter(case.name for case in scores.cases)
    by_name = {case[1]: case for case in cases if in_suite[case[1]] == in_run[case[1]] == 1}
    by_name.pop(None, None)
    return (by_id.get(case.case_id) or by_name.get(case.name) for case in scores.cases)


def _one_per(key: str, rows: list[Row]) -> list[Row]:
    by_key: dict[Any, Row] = {row[key]: row for row in rows}
    return [by_key[value] for value in sorted(by_key)]
