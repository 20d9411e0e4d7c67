"""Tries the key, each endpoint and the destination, and writes nothing."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

from ..api.client import RUN_LIST, SUITE_LIST, RuntypeClient
from ..api.suite_models import Suite
from ..configuration import settings_in_force
from ..errors import SKIP_HISTORY, ApiError, NotFoundError, RuntypeEvalsError, UnauthorizedError
from ..reconcile.deployments import is_denied
from ..settings import Settings
from ..tables import ALL_TABLES, HISTORY_TABLES
from ..tables.alerts import SYNC_ALERTS
from ..tables.bookkeeping import BOOKKEEPING_TABLES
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


def _attempt(subject: str, action: Callable[[], str], *, is_history: bool = False) -> Check:
    try:
        return Check(subject, "ok", action())
    except RuntypeEvalsError as error:
        if is_history:
            return Check(subject, "failed", f"{error} {SKIP_HISTORY}", 3)
        return Check(subject, "failed", str(error), error.exit_code)


def _check_api(api: RuntypeClient, settings: Settings) -> Iterator[Check]:
    try:
        key = Check("key", "ok", f"belongs to {api.get_account()}")
    except RuntypeEvalsError as error:
        key = Check("key", "skipped", f"Its owner is unknown, which a sync can do without. {error}")
        if isinstance(error, UnauthorizedError):
            # Only the eval endpoints can tell a bad key from one that this endpoint alone refuses.
            others = list(_check_endpoints(api, settings))
            is_bad = all(check.exit_code == error.exit_code for check in others if check.result != "skipped")
            yield from [Check("key", "failed", str(error), error.exit_code)] if is_bad else [key, *others]
            return
    yield key
    yield from _check_endpoints(api, settings)


def _check_endpoints(api: RuntypeClient, settings: Settings) -> Iterator[Check]:
    listed: list[str] = []

    def list_suites() -> str:
        for query in settings.listing_filters:
            listed.extend(SUITE_LIST.first_ids(api.transport.get, query))
        return "answers" if listed else "answers, with no suites"

    if settings.listing_filters:
        yield _attempt("suite list", list_suites)
    suites: list[Suite] = []
    for suite_id in dict.fromkeys([*settings.suite_ids, *listed[:_SUITES_TO_TRY]]):
        if suite_id in settings.suite_ids or not any(suite.latest_run and suite.agent_id for suite in suites):
            yield _check_suite(api, suite_id, suites)
    if settings.history:
        yield from _check_history(api, suites)
        yield from _check_deployments(api, suites, settings.live_alias)


def _check_suite(api: RuntypeClient, suite_id: str, found: list[Suite]) -> Check:
    subject = f"suite {suite_id}"
    try:
        found.append(api.get_suite(suite_id))
    except NotFoundError as error:
        return Check(subject, "failed", f"{error} Check the id.", 3)
    except RuntypeEvalsError as error:
        return Check(subject, "failed", str(error), error.exit_code)
    return Check(subject, "ok", f"{found[-1].name}, {len(found[-1].cases)} case(s)")


def _check_history(api: RuntypeClient, suites: list[Suite]) -> Iterator[Check]:
    run_id = next((suite.latest_run.run_id for suite in suites if suite.latest_run), None)

    def list_runs() -> str:
        RUN_LIST.first_ids(api.transport.get, {"evalSuiteId": suites[-1].id})
        return "answers"

    if suites:
        yield _attempt("run list", list_runs, is_history=True)
    if run_id is None:
        yield Check("run scores and results", "skipped", "found no run to try them on")
        return
    yield _attempt("run scores", lambda: f"{len(api.get_scores(run_id).cases)} case(s)", is_history=True)
    yield _attempt("run results", lambda: f"status {api.get_results(run_id).status}", is_history=True)


def _check_deployments(api: RuntypeClient, suites: list[Suite], live_alias: str) -> Iterator[Check]:
    agent_id = next((suite.agent_id for suite in suites if suite.agent_id and suite.latest_run), None)
    if agent_id is None:
        yield Check("deployments", "skipped", "found no agent with a run to try them on")
        return
    reads: dict[str, Callable[[], str]] = {
        "live aliases": lambda: f"{len(api.get_aliases(live_alias.lower()).data)} agent(s) have one",
        "deployments": lambda: "answers" if api.get_deployment_page(agent_id).data else "answers, with none",
        "agent versions": lambda: f"{len(api.get_agent_versions(agent_id).versions)} version(s)",
    }
    for subject, read in reads.items():
        try:
            yield Check(subject, "ok", read())
        except ApiError as error:
            if is_denied(error):
                yield Check(subject, "skipped", f"A sync can do without them. {error}")
            else:
                yield Check(subject, "failed", f"{error} {SKIP_HISTORY}", 3)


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
