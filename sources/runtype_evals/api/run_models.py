"""The answers of GET /v1/eval/runs/{id}/scores and GET /v1/eval/{id}/results."""

from typing import Annotated, Any

from .tolerant import ApiModel, Repair
from .values import Amount, Count, Id, JsonText, Timestamp

IN_FLIGHT = frozenset({"queued", "pending", "processing", "running"})
ABORTED = frozenset({"failed", "cancelled", "canceled"})


class Outcome(ApiModel):
    score_id: Id
    grader_index: Count | None = None
    kind: str | None = None
    severity: str | None = None
    passed: bool | None = None
    score: float | None = None
    verdict: str | None = None
    reasoning: str | None = None
    evidence: JsonText | None = None
    human_verdict: str | None = None


class CaseScore(ApiModel):
    outcomes: list[Outcome]
    case_id: str | None = None
    name: str | None = None
    passed: bool | None = None
    error: str | None = None
    output_excerpt: str | None = None
    execution_engine: str | None = None


def _with_outcomes(case: Any) -> Any:
    """A case that no grader saw may come without its empty list."""
    return {**case, "outcomes": []} if isinstance(case, dict) and case.get("outcomes") is None else case


class RunVersion(ApiModel, kw_only=True):
    """What both endpoints say about a run."""

    agent_version_id: str | None = None
    agent_target_alias: str | None = None
    agent_target_resolution: str | None = None
    case_manifest_hash: str | None = None
    evaluator_fingerprint: str | None = None


class Scores(RunVersion, kw_only=True):
    cases: list[Annotated[CaseScore, Repair(_with_outcomes)]]  # empty until graded
    run_id: str | None = None
    suite_id: str | None = None
    name: str | None = None
    score: float | None = None
    passed_cases: Count | None = None
    total_cases: Count | None = None
    platform_aborted_cases: Count | None = None
    strict: bool | None = None


class ToolCall(ApiModel, forbid_unknown_fields=False):
    """Its other fields hold inputs and outputs, which are never stored."""

    tool_execution_id: str | None = None
    tool_name: str | None = None
    status: str | None = None
    error_message: str | None = None
    execution_time_ms: Count | None = None
    executed_at: Timestamp | None = None


def _as_tool_call(item: Any) -> Any:
    """One odd item must not take the step's other calls with it."""
    return item if isinstance(item, dict) else {}


class Step(ApiModel, forbid_unknown_fields=False):
    """Its other fields hold prompts and outputs, which are never stored."""

    step_result_id: Id
    execution_session_id: str | None = None
    record_name: str | None = None
    step_name: str | None = None
    step_type: str | None = None
    model_used: str | None = None
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    reasoning_tokens: Count | None = None
    total_cost: Amount | None = None
    duration_ms: Count | None = None
    retry_count: Count | None = None
    tool_calls: list[Annotated[ToolCall, Repair(_as_tool_call)]] | None = None
    error_message: str | None = None
    executed_at: Timestamp | None = None


class Results(RunVersion, kw_only=True):
    results_by_record: dict[str, list[Step]]
    batch_execution_id: str | None = None
    status: str | None = None
    eval_name: str | None = None
    started_at: Timestamp | None = None
    completed_at: Timestamp | None = None
    total_records: Count | None = None
    failed_records: Count | None = None
    case_errors: Any = None  # the scores carry the same errors, per case

    @property
    def has_ended(self) -> bool:
        """The status is free text, so an unfamiliar one counts only with an end time."""
        if self.status in IN_FLIGHT:
            return False
        return self.status == "completed" or self.status in ABORTED or self.completed_at is not None
