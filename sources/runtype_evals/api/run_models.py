"""The answers of GET /v1/eval/runs/{id}/scores and GET /v1/eval/{id}/results."""

from typing import Annotated, Any

from pydantic import Field

from .tolerant import ApiDict, ApiModel, Maybe, drops_unknown_fields, keeps_unknown_fields, tolerant
from .values import Amount, Count, Id, Items, Timestamp

IN_FLIGHT = frozenset({"queued", "pending", "processing", "running"})
ABORTED = frozenset({"failed", "cancelled", "canceled"})


@keeps_unknown_fields
class Outcome(ApiDict):
    score_id: Id
    grader_index: Maybe[Count]
    kind: Maybe[str]
    severity: Maybe[str]
    passed: Maybe[bool]
    score: Maybe[float]
    verdict: Maybe[str]
    reasoning: Maybe[str]
    evidence: Maybe[Any]
    human_verdict: Maybe[str]


@keeps_unknown_fields
class CaseScore(ApiDict):
    outcomes: Items[Annotated[Outcome, tolerant()]]
    case_id: Maybe[str]
    case_name: Annotated[Maybe[str], Field(alias="name")]
    passed: Maybe[bool]
    error: Maybe[str]
    output_excerpt: Maybe[str]
    execution_engine: Maybe[str]


def _with_outcomes(case: Any) -> Any:
    """A case that no grader saw may come without its empty list."""
    return {**case, "outcomes": []} if isinstance(case, dict) and case.get("outcomes") is None else case


class RunVersion(ApiModel):
    """What both endpoints say about a run."""

    agent_version_id: str | None = None
    agent_target_alias: str | None = None
    agent_target_resolution: str | None = None
    case_manifest_hash: str | None = None
    evaluator_fingerprint: str | None = None


class Scores(RunVersion):
    cases: Items[Annotated[CaseScore, tolerant(_with_outcomes)]]  # empty until graded
    run_id: str | None = None
    suite_id: str | None = None
    name: str | None = None
    score: float | None = None
    passed_cases: Count | None = None
    total_cases: Count | None = None
    platform_aborted_cases: Count | None = None
    strict: bool | None = None


@drops_unknown_fields
class ToolCall(ApiDict):
    """Its other fields hold inputs and outputs, which are never stored."""

    tool_execution_id: Maybe[str]
    tool_name: Maybe[str]
    status: Maybe[str]
    error_message: Maybe[str]
    duration_ms: Annotated[Maybe[Count], Field(alias="executionTimeMs")]
    executed_at: Maybe[Timestamp]


def _as_tool_call(item: Any) -> Any:
    """One odd item must not take the step's other calls with it."""
    return item if isinstance(item, dict) else {}


@drops_unknown_fields
class Step(ApiDict):
    """Its other fields hold prompts and outputs, which are never stored."""

    step_result_id: Id
    execution_session_id: Maybe[str]
    record_name: Maybe[str]
    step_name: Maybe[str]
    step_type: Maybe[str]
    model: Annotated[Maybe[str], Field(alias="modelUsed")]
    prompt_tokens: Maybe[Count]
    completion_tokens: Maybe[Count]
    reasoning_tokens: Maybe[Count]
    cost: Annotated[Maybe[Amount], Field(alias="totalCost")]
    duration_ms: Maybe[Count]
    retry_count: Maybe[Count]
    tool_calls: Maybe[list[Annotated[ToolCall, tolerant(_as_tool_call)]]]
    error_message: Maybe[str]
    executed_at: Maybe[Timestamp]


class Results(RunVersion):
    results_by_record: dict[str, Items[Annotated[Step, tolerant()]]]
    batch_execution_id: str | None = None
    status: str | None = None
    eval_name: str | None = None
    started_at: Timestamp | None = None
    completed_at: Timestamp | None = None
    total_records: Count | None = None
    failed_records: Count | None = None
    case_errors: Any = None  # usually a list of objects with `caseId`, `name` and `error`

    @property
    def steps(self) -> list[Step]:
        return [step for steps in self.results_by_record.values() for step in steps]

    @property
    def has_ended(self) -> bool:
        """The status is free text, so an unfamiliar one counts only with an end time."""
        if self.status in IN_FLIGHT:
            return False
        return self.status == "completed" or self.status in ABORTED or self.completed_at is not None
