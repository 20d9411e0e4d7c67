"""The API is down, or so much of it that a sync stops asking."""

import threading

import pytest

from runtype_evals.errors import ApiError, UnauthorizedError

from .support.changes import add_suites
from .support.faults import answer, back_in_ten_minutes, drop, stall
from .support.oracle import assert_mirrors, assert_up_to_date, snapshot

pytestmark = pytest.mark.usefixtures("tables_only", "kept_open")


class TestDeadApi:
    @pytest.mark.parametrize(
        "death", [stall, drop, answer(503), back_in_ten_minutes, answer(404, b"<h1>Not Found</h1>")]
    )
    @pytest.mark.parametrize("named", [False, True])
    @pytest.mark.slow
    def test_it_fails_the_sync_and_changes_nothing(
        self, api, account, db, impatient, death, named, first_sync
    ):
        add_suites(account, 5)
        first_sync()
        before = snapshot(db)
        api.on("", death)

        with pytest.raises(ApiError, match="GET /v1/"):
            db.sync(suite_ids=list(account.suites) if named else None)

        assert snapshot(db) == before
        assert db.query("select status from syncs order by started_at") == [("ok",), ("failed",)]

    def test_the_effort_does_not_grow_with_the_number_of_suites(self, api, db, impatient):
        api.on("", stall)

        with pytest.raises(ApiError, match="seems to be down"):
            db.sync(suite_ids=[f"evsuite_{number}" for number in range(5000)])

        assert len(api.requests) < 100
        assert not db.file.exists()

    def test_what_was_fetched_before_it_died_is_kept(self, api, account, db, impatient):
        add_suites(account, 60)
        api.on("", api.respond_normally, times=22)
        api.on("", stall)

        report = db.sync(history=False)

        assert (report.status, report.suites_checked, report.suites_left) == ("partial", 20, 40)
        assert db.value("select count(*) from suites") == 20

    def test_what_was_fetched_before_the_key_was_revoked_is_kept(self, api, account, db):
        add_suites(account, 30)
        api.on("", api.respond_normally, times=22)
        api.reply("", 401, {"error": "Revoked"})

        with pytest.raises(UnauthorizedError):
            db.sync(concurrency=1)

        assert db.value("select count(*) from suites") >= 19


@pytest.mark.parametrize("fault", [stall, back_in_ten_minutes], ids=["stall", "503"])
@pytest.mark.parametrize("endpoints", ["/batches", "/scores|/results"])
@pytest.mark.slow
def test_the_current_tables_never_wait_for_history_that_is_down(
    api, account, db, impatient, fault, endpoints
):
    suite, *_ = add_suites(account, 6, runs=8)
    api.on(endpoints, fault)
    db.sync()
    account.add_case(suite, "new")

    assert db.sync().status == "partial"

    assert_mirrors(db, account)
    api.heal()
    assert db.sync().status == "ok"
    assert_up_to_date(db, account)


def test_a_listing_whose_later_pages_are_down_is_no_outage(api, account, db):
    suite, *_ = [account.add_suite(f"Suite {number}") for number in range(401)]
    all_are_asked_for = threading.Barrier(4)

    def fail_together(request):
        all_are_asked_for.wait(20)
        back_in_ten_minutes(request)

    api.on(r"offset=[1-9]", fail_together)

    report = db.sync(history=False)

    assert not all_are_asked_for.broken
    assert (report.status, report.suites_checked) == ("partial", 100)
    assert ["New suites may be missing" in problem.message for problem in report.errors] == [True]
    assert db.value(f"select name from suites where suite_id = '{suite['id']}'") == "Suite 0"
