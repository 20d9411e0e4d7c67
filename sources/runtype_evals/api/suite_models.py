"""The answer of GET /v1/eval/suites/{id}."""

from typing import Annotated, Any

from pydantic import BeforeValidator, field_validator

from .tolerant import ApiModel
from .values import Count, Id, Items, Timestamp


class Case(ApiModel):
    id: Id
    suite_id: str | None = None
    name: str | None = None
    enabled: bool | None = None
    origin: str | None = None
    notes: str | None = None
    input: Any = None
    expected: Any = None
    graders: list[Any] | None = None  # None means the suite's graders; [] means none at all
    created_at: Timestamp | None = None
    updated_at: Timestamp | None = None


class Tenant(ApiModel):
    id: str | None = None


class EndUser(ApiModel):
    id: str | None = None
    email: str | None = None


class IdentityDefaults(ApiModel):
    tenant: Tenant | None = None
    end_user: EndUser | None = None


class JudgeAgreement(ApiModel):
    agree: Count | None = None
    total: Count | None = None


class LatestRun(ApiModel):
    run_id: Id
    status: str | None = None
    score: float | None = None
    passed_cases: Count | None = None
    total_cases: Count | None = None
    platform_aborted_cases: Count | None = None
    started_at: Timestamp | None = None
    completed_at: Timestamp | None = None


class SuiteWarning(ApiModel):
    code: str | None = None
    message: str | None = None
    agent_id: str | None = None


def _as_warning(item: Any) -> Any:
    """One odd item must not take the other warnings with it."""
    return item if isinstance(item, dict) else {"message": item}


class Suite(ApiModel):
    id: Id
    cases: Items[Case]
    name: str | None = None
    description: str | None = None
    target_type: str | None = None
    target_name: str | None = None
    agent_id: str | None = None
    flow_id: str | None = None
    is_default: bool | None = None
    case_count: Count | None = None
    enabled_case_count: Count | None = None
    baseline_batch_execution_id: str | None = None
    recorded_tool_mode: str | None = None
    recorded_tool_unmatched_policy: str | None = None
    last_modified_source: str | None = None
    graders: list[Any] | None = None
    identity_defaults: IdentityDefaults | None = None
    judge_agreement: JudgeAgreement | None = None
    latest_run: LatestRun | None = None
    warnings: list[Annotated[SuiteWarning, BeforeValidator(_as_warning)]] | None = None
    created_at: Timestamp | None = None
    updated_at: Timestamp | None = None

    @field_validator("cases")
    @classmethod
    def _in_id_order(cls, cases: list[Case]) -> list[Case]:
        """The API promises no order, and a new order is not a change."""
        by_id: dict[str, Case] = {}
        for case in cases:
            first = by_id.setdefault(case.id, case)
            if first is not case and vars(first) != vars(case):
                raise ValueError("two different cases share an id")
        return [by_id[case_id] for case_id in sorted(by_id)]
