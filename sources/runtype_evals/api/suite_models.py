"""The answer of GET /v1/eval/suites/{id}."""

from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from msgspec import ValidationError
from msgspec.structs import replace

from .json_text import dump, load
from .tolerant import ApiModel, Converted, Repair
from .values import Count, Id, JsonText, Timestamp


class Input(NamedTuple):
    """A case's `input` as JSON text, and the ids in it: None if unset, and not text if malformed."""

    text: str | None = None
    tenant_id: Any = None
    end_user_id: Any = None


def _read_input(value: Any) -> Input:
    fields = value if isinstance(value, dict) else {}
    return Input(dump(value), _id_of(fields.get("tenant")), _id_of(fields.get("endUser")))


def _id_of(identity: Any) -> Any:
    if isinstance(identity, dict):
        return identity.get("id")
    return None if identity is None else [identity]


if TYPE_CHECKING:
    InputField = Input
else:

    class InputField(metaclass=Converted):
        from_json = _read_input


class Case(ApiModel):
    id: Id
    suite_id: str | None = None
    name: str | None = None
    enabled: bool | None = None
    origin: str | None = None
    notes: str | None = None
    input: InputField | None = None
    expected: JsonText | None = None
    graders: list[Any] | None = None  # None means the suite's graders; [] means none at all
    created_at: Timestamp | None = None
    updated_at: Timestamp | None = None

    def parsed_content(self) -> tuple[Any, Any]:
        """The input and the expected value."""
        return load((self.input and self.input.text) or "null"), load(self.expected or "null")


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
    cases: list[Case]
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
    warnings: list[Annotated[SuiteWarning, Repair(_as_warning)]] | None = None
    created_at: Timestamp | None = None
    updated_at: Timestamp | None = None

    def __post_init__(self) -> None:
        """Puts the cases in id order. The API promises no order, and a new order is not a change."""
        by_id: dict[str, Case] = {}
        for case in self.cases:
            first = by_id.setdefault(case.id, case)
            if first is not case and _content(first) != _content(case):
                raise ValidationError("two different cases share an id")
        self.cases = [by_id[case_id] for case_id in sorted(by_id)]


def _content(case: Case) -> tuple[object, ...]:
    """Equal for cases that differ only in the order of their keys."""
    return replace(case, input=None, expected=None), case.extra, case.parsed_content()
