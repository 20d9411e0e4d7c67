"""A suite as rows."""

import hashlib
from collections.abc import Iterator
from typing import Any

from orjson import Fragment

from ..api.json_text import dump, dump_canonical, parse
from ..api.suite_models import Case, EndUser, IdentityDefaults, JudgeAgreement, LatestRun, Suite, Tenant
from ..api.tolerant import ApiModel
from .columns import Row, Table
from .current import CASE_DEFINITION, CASES, GRADERS, LATEST_RUNS, SUITE_DEFINITION, SUITES, WARNINGS
from .history import CASE_VERSIONS, SUITE_VERSIONS

# What a version's id hashes, beside its graders. A change would duplicate every stored version.
_SUITE_HASHED = ("suite_id", *(column.name for column in SUITE_DEFINITION))
_CASE_HASHED = ("case_id", "suite_id", *(column.name for column in CASE_DEFINITION))


def suite_rows(suite: Suite, *, with_versions: bool = True) -> dict[Table, list[Row]]:
    own_row = _suite_row(suite)
    rows = {
        SUITES: [own_row],
        CASES: [_case_row(case, own_row) for case in suite.cases],
        LATEST_RUNS: [_latest_run_row(suite.latest_run, suite.id)] if suite.latest_run else [],
        GRADERS: [_grader_row(suite.id, *grader) for grader in _graders(suite)],
        WARNINGS: [
            _row(WARNINGS, warning, suite_id=suite.id, warning_index=index)
            for index, warning in enumerate(suite.warnings or ())
        ],
    }
    if with_versions:
        rows[SUITE_VERSIONS] = [_suite_version_row(suite, own_row)]
        rows[CASE_VERSIONS] = list(map(_case_version_row, suite.cases, rows[CASES]))
    return rows


def stored_content_hash(case_input: str | None, expected: str | None) -> str:
    """The `content_hash` of a version that was stored without one, from its two JSON columns."""
    return _hash([parse((text or "null").encode()) for text in (case_input, expected)])


def severity(value: Any) -> str | None:
    return "gate" if value is None else _text(value)


def bad_suite_fields(suite: Suite) -> list[str]:
    """Each field, as the API spells it, that had a value of the wrong type."""
    parts = [*_nested_models(suite), *(("warnings[]", warning) for warning in suite.warnings or ())]
    parts += [("latestRun", suite.latest_run)] if suite.latest_run else []
    parts += [("cases[]", case) for case in suite.cases if case.extra]
    bad = suite.bad_fields() + [name for path, model in parts for name in model.bad_fields(f"{path}.")]
    for case_id, _, grader in _graders(suite):
        for name in ("kind", "severity"):
            if isinstance(grader, dict) and not isinstance(grader.get(name), str | None):
                bad.append(f"{'cases[].' if case_id else ''}graders[].{name}")
    for case in suite.cases:
        for role in ("tenant", "endUser"):
            if not isinstance(_own_id(case, role), str | None):
                bad.append(f"cases[].input.{role}.id")
    return bad


def _row(table: Table, model: ApiModel, **given: Any) -> Row:
    """A column that isn't given comes from the model's field of the same name."""
    values = {**vars(model), "extra": dump(model.extra or None), **given}
    return {name: values[name] for name in table.column_names}


def _suite_row(suite: Suite) -> Row:
    defaults, agreement = (
        suite.identity_defaults or IdentityDefaults(),
        suite.judge_agreement or JudgeAgreement(),
    )
    end_user = defaults.end_user or EndUser()
    own_target = {"agent": suite.agent_id, "flow": suite.flow_id}
    extra = dict(suite.extra)
    for path, model in _nested_models(suite):
        if model.extra:
            parent = extra
            for name in path.split("."):
                parent = parent.setdefault(name, {})
            parent.update(model.extra)
    return _row(
        SUITES,
        suite,
        suite_id=suite.id,
        target_id=own_target.get(suite.target_type or "", suite.agent_id or suite.flow_id),
        default_tenant_id=(defaults.tenant or Tenant()).id,
        default_end_user_id=end_user.id,
        default_end_user_email=end_user.email,
        baseline_run_id=suite.baseline_batch_execution_id,
        judge_agree=agreement.agree,
        judge_total=agreement.total,
        extra=dump(extra or None),
    )


def _nested_models(suite: Suite) -> list[tuple[str, ApiModel]]:
    """The objects that are flattened into the suite's own row."""
    defaults = suite.identity_defaults
    models = {
        "judgeAgreement": suite.judge_agreement,
        "identityDefaults": defaults,
        "identityDefaults.tenant": defaults and defaults.tenant,
        "identityDefaults.endUser": defaults and defaults.end_user,
    }
    return [(path, model) for path, model in models.items() if model]


def _case_row(case: Case, suite: Row) -> Row:
    tenant, end_user = _own_id(case, "tenant"), _own_id(case, "endUser")
    return _row(
        CASES,
        case,
        case_id=case.id,
        suite_id=suite["suite_id"],
        input=dump(case.input),
        expected=dump(case.expected),
        # An unreadable id stays null: the suite's default would join the case to the wrong customer.
        tenant_id=suite["default_tenant_id"] if tenant is None else _text(tenant),
        end_user_id=suite["default_end_user_id"] if end_user is None else _text(end_user),
        has_own_graders=None if "graders" in case.extra else case.graders is not None,
    )


def _own_id(case: Case, role: str) -> Any:
    """The id of the `tenant` or `endUser` in a case's input: None if unset, and not text if malformed."""
    identity = case.input.get(role) if isinstance(case.input, dict) else None
    if isinstance(identity, dict):
        return identity.get("id")
    return None if identity is None else [identity]


def _latest_run_row(run: LatestRun, suite_id: str) -> Row:
    scored = None
    if run.total_cases is not None and "platformAbortedCases" not in run.extra:
        scored = run.total_cases - (run.platform_aborted_cases or 0)
    return _row(LATEST_RUNS, run, suite_id=suite_id, scored_cases=scored)


def _graders(suite: Suite) -> Iterator[tuple[str | None, int, Any]]:
    for case_id, graders in ((None, suite.graders), *((case.id, case.graders) for case in suite.cases)):
        for index, grader in enumerate(graders or ()):
            yield case_id, index, grader


def _grader_row(suite_id: str, case_id: str | None, index: int, grader: Any) -> Row:
    is_object = isinstance(grader, dict)
    return {
        "suite_id": suite_id,
        "case_id": case_id,
        "grader_index": index,
        "kind": _text(grader.get("kind")) if is_object else None,
        "severity": severity(grader.get("severity")) if is_object else None,
        "config": dump(grader),
    }


def _suite_version_row(suite: Suite, row: Row) -> Row:
    definition = {name: row[name] for name in _SUITE_HASHED}
    version_id = _hash(definition | {"graders": suite.graders})
    return definition | {
        "version_id": version_id,
        "updated_at": suite.updated_at,
        "graders": dump(suite.graders),
    }


def _case_version_row(case: Case, row: Row) -> Row:
    definition = {name: row[name] for name in _CASE_HASHED}
    # Encoded once, and hashed twice.
    case_input, expected = Fragment(dump_canonical(case.input)), Fragment(dump_canonical(case.expected))
    return definition | {
        "version_id": _hash(
            definition | {"input": case_input, "expected": expected, "graders": case.graders}
        ),
        "content_hash": _hash([case_input, expected]),
        "updated_at": case.updated_at,
        "graders": dump(case.graders),
    }


def _hash(value: Any) -> str:
    return hashlib.sha256(dump_canonical(value)).hexdigest()[:32]


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) else None
