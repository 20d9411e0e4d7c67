"""The destinations beside the three warehouses, each from `sync` and from the plain source."""

import dlt
import pytest

from runtype_evals import runtype_evals_source

from .support.api import history_requests
from .support.changes import CHANGES, populate
from .support.oracle import assert_up_to_date, snapshot
from .test_warehouses import AWKWARD_JSON, AWKWARD_TEXT

OWN_ENVIRONMENT = pytest.mark.own_environment
SQL_DESTINATIONS = [
    "sqlite",
    pytest.param("mariadb", marks=pytest.mark.slow),
    pytest.param("motherduck", marks=pytest.mark.slow),
    pytest.param("ducklake", marks=OWN_ENVIRONMENT),
    pytest.param("bigquery", marks=OWN_ENVIRONMENT),
]


@pytest.fixture(params=["sync", "plain source"])
def load(request, api, warehouse):
    def sync():
        assert warehouse.sync().status == "ok"

    def run_plain_source():
        pipeline = dlt.pipeline("mine", destination=warehouse.settings["destination"], dataset_name="runtype")
        pipeline.run(runtype_evals_source(history=True))

    return sync if request.param == "sync" else run_plain_source


def add_awkward_suites(account):
    suite = account.add_suite("Awkward", graders=[None, {"kind": "ai"}])
    for value in AWKWARD_JSON:
        account.add_case(suite, "json", input=value, expected=value)
    for text in [*AWKWARD_TEXT, ":name"]:
        account.add_case(suite, text, notes=text)
    account.add_case(suite, "large", input={"text": "é" * 100_000}, notes="x" * 100_000)
    account.run_suite(suite)
    twins = [account.add_suite(name, id=name) for name in ("evsuite_twin", "evsuite_TWIN")]
    for twin in twins:
        account.add_case(twin, "only case")
    return twins


@pytest.mark.parametrize("warehouse", SQL_DESTINATIONS, indirect=True)
def test_tables_follow_the_account_and_repair_themselves(api, account, warehouse, load):
    suite, twins = populate(account), add_awkward_suites(account)
    load()
    assert_up_to_date(warehouse, account)

    for change in ("case edited silently", "run finished", "review cleared", "warning cleared"):
        CHANGES[change](account, suite)
    account.delete_suite(twins[0])
    load()
    assert_up_to_date(warehouse, account)

    warehouse.query("delete from cases where name = 'outage'")
    warehouse.query("delete from case_results where case_name = 'late refund'")
    warehouse.query("drop table run_steps")
    load()
    assert_up_to_date(warehouse, account)

    before, _ = snapshot(warehouse), api.take_requests()
    load()
    assert (snapshot(warehouse), history_requests(api.requests)) == (before, [])
