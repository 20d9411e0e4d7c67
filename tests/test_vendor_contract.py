"""Holds the synthetic server and our models to the types in Runtype's own client, `runtype-sdk`."""

from typing import Any, Literal, get_args, get_origin

import pytest
from pydantic import BaseModel, ValidationError
from runtype import RuntypeClient
from runtype._generated.errors import NotFoundError, UnauthorizedError
from runtype._generated.types import Error, EvalSuiteDetail, EvalSuiteSummary

from runtype_evals.api.suite_models import Suite
from runtype_evals.demo.server import API_KEY
from runtype_evals.demo.story import build_account, deploy_a_regression

pytestmark = pytest.mark.usefixtures("tables_only")

# In Runtype's reference page for a suite, which is newer than the client.
NEWER_THAN_THE_SDK = {"identityDefaults", "platformAbortedCases"}


@pytest.fixture
def account():
    account = build_account()
    deploy_a_regression(account)
    account.start_run(next(iter(account.suites.values())))
    return account


@pytest.fixture
def sdk(api):
    with RuntypeClient(api_key=API_KEY, base_url=api.url) as client:
        yield client.api


@pytest.fixture
def read(api):
    """Calls the client, then checks again strictly, since it coerces types and lets unknown values pass."""

    def read(method, *arguments, **parameters):
        answer = method(*arguments, **parameters)
        _, body = api.answer(api.requests[-1])
        assert not list(surprises(type(answer).model_validate(body, strict=True)))
        return answer

    return read


def surprises(value):
    if isinstance(value, BaseModel):
        yield from value.model_extra.keys() - NEWER_THAN_THE_SDK
        for name, field in type(value).model_fields.items():
            member = getattr(value, name)
            known = [
                choice
                for arm in get_args(field.annotation)
                if get_origin(arm) is Literal
                for choice in get_args(arm)
            ]
            if known and member not in (*known, None):
                yield f"{name}={member}"
            yield from surprises(member)
    elif isinstance(value, list | dict):
        for member in value.values() if isinstance(value, dict) else value:
            yield from surprises(member)


def field_paths(annotation, path=""):
    """Every field below a type, as the API spells it."""
    if get_origin(annotation) is None and annotation is not Any and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield (child := f"{path}.{field.alias or name}")
            yield from field_paths(field.annotation, child)
    for argument in get_args(annotation):
        if isinstance(argument, type) or get_origin(argument):
            yield from field_paths(argument, path)


def test_the_owner_of_the_key(sdk, read, account):
    assert read(sdk.authentication.get_current_user_info).org_id == account.org_id


def test_the_suite_list_with_its_pages_and_filters(sdk, read, account):
    def names(**parameters):
        return [suite.name for suite in read(sdk.evals.list_eval_suites, **parameters).suites]

    every_name = [suite["name"] for suite in account.suites.values()]
    assert names() == every_name
    assert names(limit="2", offset="1") == every_name[1:3]
    assert names(agent_id="agent_sales") == ["Sales handover"]
    assert names(flow_id="flow_triage") == ["Ticket triage"]


def test_each_suite_and_its_run_list(sdk, read, account):
    for suite_id, suite in account.suites.items():
        detail = read(sdk.evals.get_eval_suite, suite_id)
        runs = read(sdk.evals.list_eval_batches, eval_suite_id=suite_id, limit="100")

        assert [case.id for case in detail.cases] == [case["id"] for case in suite["cases"]]
        assert {run["id"] for run in runs.batches} == {run.id for run in account.runs_of(suite_id)}


def test_the_scores_and_results_of_each_run(sdk, read, account):
    assert {run.status for run in account.runs.values()} == {"completed", "processing"}
    for run in account.runs.values():
        scores = read(sdk.evals.get_persisted_grader_scores_for_an_eval_run, run.id)
        results = read(sdk.evals.get_eval_results, run.id)

        assert [case.name for case in scores.cases] == [case["name"] for case in run.cases]
        assert (results.status, results.results_by_record.keys()) == (run.status, run.steps.keys())


def test_an_agents_alias_deployments_and_versions(sdk, read, account):
    agent, aliases = account.agent(), sdk.agent_aliases

    [live] = read(aliases.list_release_aliases_with_one_name_across_the_organization, alias="live").data
    first = read(aliases.list_deployment_receipts_for_an_agent, agent.id, limit="4")
    rest = read(
        aliases.list_deployment_receipts_for_an_agent, agent.id, cursor=first.pagination["nextCursor"]
    )
    versions = read(sdk.agent_versions.list_versions_for_an_agent, agent.id).versions

    assert (live.agent_id, live.version_id) == (agent.id, "agentver_4")
    assert [item.id for item in first.data + rest.data] == [item["id"] for item in agent.deployments[::-1]]
    assert [version.version_number for version in versions] == [1, 2, 3, 4, 5]


def test_refusals(sdk, api):
    with pytest.raises(NotFoundError) as missing:
        sdk.evals.get_eval_suite("evsuite_unknown")
    with (
        RuntypeClient(api_key="rt_live_revoked", base_url=api.url) as stranger,
        pytest.raises(UnauthorizedError) as refused,
    ):
        stranger.api.evals.list_eval_suites()

    for caught in (missing, refused):
        assert not list(surprises(Error.model_validate(caught.value.body, strict=True)))


@pytest.mark.parametrize(
    ("field", "value"), [("caseCount", "24"), ("targetType", "robot"), ("colour", "red")]
)
def test_a_departure_from_the_types_is_caught(sdk, read, account, field, value):
    suite = next(iter(account.suites.values()))
    suite[field] = value

    with pytest.raises((AssertionError, ValidationError), match="target_type" if value == "robot" else field):
        read(sdk.evals.get_eval_suite, suite["id"])


@pytest.mark.parametrize("theirs", [EvalSuiteDetail, EvalSuiteSummary])
def test_our_suite_model_knows_every_field_of_theirs(theirs):
    their_fields = set(field_paths(theirs))

    assert {".latestRun.passedCases", ".warnings.code"} <= their_fields
    assert their_fields - set(field_paths(Suite)) == set()
