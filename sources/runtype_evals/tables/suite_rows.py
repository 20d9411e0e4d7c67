"""A suite as rows."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from typing import Any

from orjson import Fragment

from ..api.json_text import dump, dump_canonical, parse
from ..api.suite_models import (
    Case,
    EndUser,
    IdentityDefaults,
    JudgeAgreement,
    LatestRun,
    Suite,
    Tenant,
)
from ..api.tolerant import ApiModel
from .columns import Row, Table
from .current import CASES, GRADERS, LATEST_RUNS, RUN_OUTCOME, SUITES, WARNINGS
from .history import CASE_VERSIONS, SUITE_VERSIONS


def extra_json(model: ApiModel) -> str | None:
    return dump(model.extra) if model.extra else None


def severity(value: Any) -> str | None:
    return "gate" if value is None else _text(value)


def current_rows(suite: Suite) -> dict[Table, list[Row]]:
    definition = _suite_definition(suite)
    return {
        SUITES: [_suite_row(suite, definition)],
        CASES: [_case_row(case, suite.id, definition) for case in suite.cases],
        LATEST_RUNS: [_latest_run_row(suite.latest_run, suite.id)] if suite.latest_run else [],
        GRADERS: list(_grader_rows(suite)),
        WARNINGS: [
            {
                "suite_id": suite.id,
                "warning_index": index,
                "code": warning.code,
                "message": warning.message,
                "agent_id": warning.agent_id,
                "extra": extra_json(warning),
            }
            for index, warning in enumerate(suite.warnings or [])
        ],
    }


def version_rows(suite: Suite) -> dict[Table, list[Row]]:
    """Stored rows depend on the version ids: a change to what is hashed would duplicate every version."""
    definition = {"suite_id": suite.id, **_suite_definition(suite), "graders": suite.graders}
    as_stored = {
        "version_id": _hash(definition),
        "updated_at": suite.updated_at,
        "graders": dump(suite.graders),
    }
    return {
        SUITE_VERSIONS: [definition | as_stored],
        CASE_VERSIONS: [_case_version_row(case, suite.id) for case in suite.cases],
    }


def stored_content_hash(case_input: str | None, expected: str | None) -> str:
    """The `content_hash` of a version that was stored without one, from its two JSON columns."""
    return _hash([parse((text or "null").encode()) for text in (case_input, expected)])


def run_outcome(run: LatestRun) -> Row:
    return {column.name: getattr(run, column.name) for column in RUN_OUTCOME}


def bad_suite_fields(suite: Suite) -> Counter[str]:
    """How often each field, as the API spells it, had a value of the wrong type."""
    bad = Counter(suite.bad_fields())
    parts = [*_nested_models(suite), *(("warnings[]", warning) for warning in suite.warnings or [])]
    parts += [("latestRun", suite.latest_run)] if suite.latest_run else []
    parts += [("cases[]", case) for case in suite.cases if case.extra]
    bad.update(f"{path}.{name}" for path, model in parts for name in model.bad_fields())
    for case_id, _, grader in _graders(suite):
        for name in ("kind", "severity"):
            if isinstance(grader, dict) and not isinstance(grader.get(name), str | None):
                bad[f"{'cases[].' if case_id else ''}graders[].{name}"] += 1
    for case in suite.cases:
        for role in ("tenant", "endUser"):
            if (own_id := _own_id(case, role)) is not None and not isinstance(own_id, str):
                bad[f"cases[].input.{role}.id"] += 1
    return bad


def _suite_definition(suite: Suite) -> Row:
    defaults = suite.identity_defaults or IdentityDefaults()
    end_user = defaults.end_user or EndUser()
    own_target = {"agent": suite.agent_id, "flow": suite.flow_id}
    return {
        "name": suite.name,
        "description": suite.description,
        "target_type": suite.target_type,
        "target_id": own_target.get(suite.target_type or "", suite.agent_id or suite.flow_id),
        "recorded_tool_mode": suite.recorded_tool_mode,
        "recorded_tool_unmatched_policy": suite.recorded_tool_unmatched_policy,
        "default_tenant_id": (defaults.tenant or Tenant()).id,
        "default_end_user_id": end_user.id,
        "default_end_user_email": end_user.email,
    }


def _suite_row(suite: Suite, definition: Row) -> Row:
    agreement = suite.judge_agreement or JudgeAgreement()
    extra = dict(suite.extra)
    for path, model in _nested_models(suite):
        if model.extra:
            parent = extra
            for name in path.split("."):
                parent = parent.setdefault(name, {})
            parent.update(model.extra)
    return {
        "suite_id": suite.id,
        **definition,
        "target_name": suite.target_name,
        "agent_id": suite.agent_id,
        "flow_id": suite.flow_id,
        "is_default": suite.is_default,
        "case_count": suite.case_count,
        "enabled_case_count": suite.enabled_case_count,
        "baseline_run_id": suite.baseline_batch_execution_id,
        "last_modified_source": suite.last_modified_source,
        "judge_agree": agreement.agree,
        "judge_total": agreement.total,
        "created_at": suite.created_at,
        "updated_at": suite.updated_at,
        "extra": dump(extra or None),
    }


def _nested_models(suite: Suite) -> Iterator[tuple[str, ApiModel]]:
    """The objects that are flattened into the suite's own row."""
    defaults = suite.identity_defaults
    for path, model in (
        ("judgeAgreement", suite.judge_agreement),
        ("identityDefaults", defaults),
        ("identityDefaults.tenant", defaults and defaults.tenant),
        ("identityDefaults.endUser", defaults and defaults.end_user),
    ):
        if model is not None:
            yield path, model


def _case_definition(case: Case, suite_id: str) -> Row:
    return {
        "case_id": case.id,
        "suite_id": suite_id,
        "name": case.name,
        "enabled": case.enabled,
        "origin": case.origin,
        "notes": case.notes,
        "input": dump(case.input),
        "expected": dump(case.expected),
    }


def _own_id(case: Case, role: str) -> Any:
    """The id of the `tenant` or `endUser` in a case's input: None if unset, and not text if malformed."""
    identity = case.input.get(role) if isinstance(case.input, dict) else None
    if isinstance(identity, dict):
        return identity.get("id")
    return None if identity is None else [identity]


def _case_row(case: Case, suite_id: str, suite_definition: Row) -> Row:
    tenant, end_user = _own_id(case, "tenant"), _own_id(case, "endUser")
    return {
        **_case_definition(case, suite_id),
        # An unreadable id stays null: the suite's default would join the case to the wrong customer.
        "tenant_id": suite_definition["default_tenant_id"] if tenant is None else _text(tenant),
        "end_user_id": suite_definition["default_end_user_id"] if end_user is None else _text(end_user),
        "has_own_graders": None if "graders" in case.extra else case.graders is not None,
        "created_at": case.created_at,
        "updated_at": case.updated_at,
        "extra": extra_json(case),
    }


def _case_version_row(case: Case, suite_id: str) -> Row:
    definition = _case_definition(case, suite_id)
    # Encoded once, and hashed twice.
    case_input, expected = Fragment(dump_canonical(case.input)), Fragment(dump_canonical(case.expected))
    return {
        **definition,
        "version_id": _hash(
            {**definition, "input": case_input, "expected": expected, "graders": case.graders}
        ),
        "content_hash": _hash([case_input, expected]),
        "updated_at": case.updated_at,
        "graders": dump(case.graders),
    }


def _latest_run_row(run: LatestRun, suite_id: str) -> Row:
    is_countable = run.total_cases is not None and "platformAbortedCases" not in run.extra
    return {
        "suite_id": suite_id,
        "run_id": run.run_id,
        **run_outcome(run),
        "scored_cases": (run.total_cases or 0) - (run.platform_aborted_cases or 0) if is_countable else None,
        "extra": extra_json(run),
    }


def _graders(suite: Suite) -> Iterator[tuple[str | None, int, Any]]:
    for case_id, graders in ((None, suite.graders), *((case.id, case.graders) for case in suite.cases)):
        for index, grader in enumerate(graders or ()):
            yield case_id, index, grader


def _grader_rows(suite: Suite) -> Iterator[Row]:
    for case_id, index, grader in _graders(suite):
        is_object = isinstance(grader, dict)
        yield {
            "suite_id": suite.id,
            "case_id": case_id,
            "grader_index": index,
            "kind": _text(grader.get("kind")) if is_object else None,
            "severity": severity(grader.get("severity")) if is_object else None,
            "config": dump(grader),
        }


def _hash(value: Any) -> str:
    return hashlib.sha256(dump_canonical(value)).hexdigest()[:32]


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) else None
