"""Tries the key, each endpoint and the destination, and writes nothing."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Literal

from ..api.client import RUN_LIST, SUITE_LIST, RuntypeClient
from ..api.suite_models import Suite
from ..configuration import settings_in_force
from ..errors import (
    SKIP_HISTORY,
    ApiError,
    NotFoundError,
    PartialSyncError,
    RuntypeEvalsError,
    UnauthorizedError,
)
from ..reconcile.deployments import is_denied
from ..settings import Settings
from ..tables import ALL_TABLES, HISTORY_TABLES
from ..tables.alerts import SYNC_ALERTS
from ..tables.bookkeeping import BOOKKEEPING_TABLES
from ..text import counted
from ..views.install import refuse_taken_names
from ..warehouse.adapters.files import Files
from ..warehouse.connection import open_warehouse
from ..warehouse.dataset import read_dataset
from ..warehouse.destinations import with_default_history
from ..warehouse.whole_tables import require_writable
from .notify import recipients_of

_SUITES_TO_TRY = 5  # in search of an agent's suite that has run


@dataclass(frozen=True)
class Check:
    subject: str
    result: Literal["ok", "failed", "skipped"]
    detail: str
    exit_code: int = 0  # what a sync would end with


def run_checks(settings: Settings) -> Iterator[Check]:
    settings = with_default_history(settings)
    with closing(RuntypeClient(settings)) as api:
        yield from _check_api(api, settings)
    yield _attempt("destination", lambda: _reach_destination(settings))
    if settings.notify_urls:
        yield _attempt("alerts", lambda: _read_urls(settings))
    in_force = (f"{name}={json.dumps(value)}" for name, value in settings_in_force(settings).items())
    yield Check("settings", "ok", ", ".join(in_force))


def _attempt(subject: str, action: Callable[[], str]) -> Check:
    try:
        return Check(subject, "ok", action())
    except RuntypeEvalsError as error:
        return Check(subject, "failed", str(error), error.exit_code)


def _attempt_history(subject: str, action: Callable[[], str], *, may_be_denied: bool = False) -> Check:
    try:
        return Check(subject, "ok", action())
    except ApiError as error:
        if may_be_denied and is_denied(error):
            return Check(subject, "skipped", f"A sync can do without them. {error}")
        return Check(subject, "failed", f"{error} {SKIP_HISTORY}", PartialSyncError.exit_code)


def _check_api(api: RuntypeClient, settings: Settings) -> Iterator[Check]:
    others: Iterable[Check] = _check_endpoints(api, settings)
    try:
        yield Check("key", "ok", f"belongs to {api.get_account()}")
    except RuntypeEvalsError as error:
        if isinstance(error, UnauthorizedError):
            # Only the eval endpoints can tell a bad key from one that this endpoint alone refuses.
            others = list(others)
            if all(check.exit_code == error.exit_code for check in others if check.result != "skipped"):
                yield Check("key", "failed", str(error), error.exit_code)
                return
        yield Check("key", "skipped", f"Its owner is unknown, which a sync can do without. {error}")
    yield from others


def _check_endpoints(api: RuntypeClient, settings: Settings) -> Iterator[Check]:
    listed: list[str] = []
    suites: list[Suite] = []

    def list_suites() -> str:
        for query in settings.listing_filters:
            listed.extend(SUITE_LIST.first_ids(api.transport.get, query))
        return "answers" if listed else "answers, with no suites"

    def read_suite(suite_id: str) -> str:
        try:
            suites.append(suite := api.get_suite(suite_id))
        except NotFoundError as error:
            raise PartialSyncError(f"{error} Check the id.") from None
        return f"{suite.name}, {counted(len(suite.cases), 'case')}"

    if settings.listing_filters:
        yield _attempt("suite list", list_suites)
    for suite_id in dict.fromkeys([*settings.suite_ids, *listed[:_SUITES_TO_TRY]]):
        if suite_id in settings.suite_ids or not _agent_with_a_run(suites):
            yield _attempt(f"suite {suite_id}", partial(read_suite, suite_id))
    if settings.history:
        yield from _check_runs(api, suites)
        yield from _check_deployments(api, _agent_with_a_run(suites), settings.live_alias)


def _agent_with_a_run(suites: list[Suite]) -> str | None:
    return next((suite.agent_id for suite in suites if suite.agent_id and suite.latest_run), None)


def _check_runs(api: RuntypeClient, suites: list[Suite]) -> Iterator[Check]:
    def list_runs() -> str:
        RUN_LIST.first_ids(api.transport.get, {"evalSuiteId": suites[-1].id})
        return "answers"

    if suites:
        yield _attempt_history("run list", list_runs)
    if run_id := next((suite.latest_run.run_id for suite in suites if suite.latest_run), None):
        yield _attempt_history("run scores", lambda: counted(len(api.get_scores(run_id).cases), "case"))
        yield _attempt_history("run results", lambda: f"status {api.get_results(run_id).status}")
    else:
        yield Check("run scores and results", "skipped", "found no run to try them on")


def _check_deployments(api: RuntypeClient, agent_id: str | None, live_alias: str) -> Iterator[Check]:
    if agent_id is None:
        yield Check("deployments", "skipped", "found no agent with a run to try them on")
        return
    attempt = partial(_attempt_history, may_be_denied=True)
    yield attempt("live aliases", lambda: counted(len(api.get_aliases(live_alias.lower()).data), "agent"))
    yield attempt("deployments", lambda: "answers" if api.get_deployment_page(agent_id).data else "none yet")
    yield attempt(
        "agent versions", lambda: counted(len(api.get_agent_versions(agent_id).versions), "version")
    )


def _read_urls(settings: Settings) -> str:
    services = ", ".join(str(recipient.service.service_name) for recipient in recipients_of(settings))
    doubt = "" if settings.history else ", and under --no-history no regression shows"
    return f"the URLs are well formed ({services}); nothing was sent{doubt}"


def _reach_destination(settings: Settings) -> str:
    with open_warehouse(settings, read_only=True) as warehouse:
        if isinstance(warehouse, Files):
            require_writable(warehouse)
            return f"{warehouse} gets only the current tables; whether it can be written was not tried"
        exists = False
        if warehouse.may_exist:
            with warehouse.session(patient=False) as sql:
                if exists := sql.has_dataset():
                    read_dataset(warehouse)
                    if warehouse.has_views:
                        refuse_taken_names(sql)
        tables = [table for table in ALL_TABLES if settings.history or table not in HISTORY_TABLES]
        is_verified = warehouse.check_rights([*tables, *BOOKKEEPING_TABLES, SYNC_ALERTS])
        state = "exists" if exists else "will be created by the first sync"
        doubt = "" if is_verified else ", but this role's grants could not be read"
        return f"{warehouse} {state}{doubt}"
