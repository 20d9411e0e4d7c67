"""Work that keeps failing, or keeps coming, never keeps healthy work out for ever.

These take many syncs, so most use real HTTP and a dict for a warehouse. Those on DuckDB show that the order
of the work is stored too. test_plan.py tries seeded mixtures of budgets and faults.
"""

import time
from contextlib import closing

import pytest

from runtype_evals.api.client import RuntypeClient
from runtype_evals.configuration import load_settings
from runtype_evals.tables.current import SUITES
from runtype_evals.tables.history import CASE_RESULTS

from .support.changes import add_suites
from .support.faults import back_in_ten_minutes, stall
from .support.simulation import Warehouse

pytestmark = pytest.mark.usefixtures("tables_only", "kept_open")


class InMemory(Warehouse):
    def status_of_a_sync(self, **settings):
        settings = load_settings(**settings)
        with closing(RuntypeClient(settings)) as client:
            return self.sync(client, time.time(), settings=settings).status

    def sync_until_loaded(self, run, syncs, **settings):
        for _ in range(syncs):
            assert self.status_of_a_sync(**settings) in ("partial", "failed")
            if self.rows(CASE_RESULTS, run.id):
                return
        pytest.fail(f"The run is still missing after {syncs} syncs.")


@pytest.fixture
def memory():
    return InMemory()


@pytest.mark.parametrize("what", ["suites", "named suites", "run lists", "runs"])
@pytest.mark.parametrize(
    ("fault", "concurrency"),
    [pytest.param(stall, 8, marks=pytest.mark.slow), (back_in_ten_minutes, 8), (back_in_ten_minutes, 1)],
    ids=["stall", "503", "503, one request at a time"],
)
def test_many_broken_ones_starve_no_healthy_suite(api, account, memory, impatient, fault, what, concurrency):
    *broken, healthy = add_suites(account, 10)
    named = list(account.suites) if what == "named suites" else None
    memory.status_of_a_sync(suite_ids=named)
    for suite in broken:
        run = account.run_suite(suite)
        api.on({"runs": run.id, "run lists": f"/batches.*{suite['id']}"}.get(what, suite["id"]), fault)
    memory.status_of_a_sync(suite_ids=named, concurrency=concurrency)

    # A sync tries at least three of the nine, so this covers the open round, the next, and its history.
    memory.sync_until_loaded(account.run_suite(healthy), 8, suite_ids=named, concurrency=concurrency)


@pytest.mark.parametrize(
    "fault", [pytest.param(stall, marks=pytest.mark.slow), back_in_ten_minutes], ids=["stall", "503"]
)
def test_suites_that_break_in_the_middle_of_a_backfill_starve_no_other(
    api, account, memory, impatient, fault
):
    *broken, healthy = add_suites(account, 5, runs=1)
    api.reply("/batches", 429, {"error": "Slow down"}, {"Retry-After": "3600"}, times=1)
    memory.status_of_a_sync(concurrency=1)
    for suite in broken:
        api.on(f"/suites/{suite['id']}", fault)

    memory.sync_until_loaded(account.run_suite(healthy), 4)


@pytest.mark.parametrize(("concurrency", "hours"), [(1, 12), (8, 40)])  # with eight, chance picks the refused
def test_nothing_starves_when_every_suite_changes_every_hour(api, account, memory, concurrency, hours):
    suites = add_suites(account, 25, runs=1)
    for hour in range(hours):
        for suite in suites:
            suite["name"] = f"hour {hour}"
        api.budget = 14
        assert memory.status_of_a_sync(concurrency=concurrency) == "partial"

    assert all(memory.rows(CASE_RESULTS, run_id) for run_id in account.runs)
    assert "hour 0" not in [row["name"] for suite in suites for row in memory.rows(SUITES, suite["id"])]


def test_a_suite_that_failed_once_is_read_again_under_a_lasting_rate_limit(api, account, memory):
    unlucky, *busy = add_suites(account, 10)
    api.reply(f"/suites/{unlucky['id']}", 400, {"error": "Not now"}, times=1)

    for hour in range(6):
        for suite in busy:
            suite["name"] = f"hour {hour}"
        api.budget = 6
        assert memory.status_of_a_sync(concurrency=1) == "partial"

    assert memory.rows(SUITES, unlucky["id"])


def sync_until_loaded(db, run, syncs):
    for _ in range(syncs):
        assert db.sync(concurrency=1).status == "partial"
        if db.value(f"select count(*) from case_results where run_id = '{run.id}'"):
            return
    pytest.fail(f"The run is still missing after {syncs} syncs.")


def test_the_next_sync_knows_which_suites_were_tried(api, account, db):
    *broken, healthy = add_suites(account, 7)
    db.sync()
    for suite in broken:
        api.on(suite["id"], back_in_ten_minutes)
    db.sync(concurrency=1)

    sync_until_loaded(db, account.run_suite(healthy), 8)


def test_a_run_list_that_recovers_is_read_among_those_that_do_not(api, account, db):
    *broken, recovering = add_suites(account, 7, runs=1)
    api.on("/batches", back_in_ten_minutes)
    for _ in range(3):
        db.sync(concurrency=1)
    api.heal()
    for suite in broken:
        api.on(f"/batches.*{suite['id']}", back_in_ten_minutes)

    sync_until_loaded(db, account.runs_of(recovering["id"])[0], 4)


def test_results_that_are_rate_limited_for_ever_stop_neither_suites_nor_scores(api, account, db):
    [suite] = add_suites(account, 1, runs=2)
    api.reply("/results", 429, {"error": "Slow down"}, {"Retry-After": "3600"})

    for hour in range(5):
        suite["name"] = f"hour {hour}"
        assert db.sync().status == "partial"
        assert db.value("select name from suites") in (f"hour {hour}", f"hour {hour - 1}")

    assert db.value("select count(*) from case_results") == 2
