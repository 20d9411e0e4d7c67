"""The API, or something in front of it, misbehaves."""

import gzip
import json
import time
from email.utils import formatdate

import pytest

from runtype_evals import runtype_evals_source
from runtype_evals.api import paging
from runtype_evals.demo.server import send

from .support.changes import add_suites, populate
from .support.faults import answer, back_in_ten_minutes, cut, drip, drop, stall
from .support.oracle import CURRENT, assert_mirrors, assert_up_to_date, snapshot

pytestmark = pytest.mark.usefixtures("tables_only", "kept_open")

HICCUPS = {
    **{str(status): answer(status, {"error": "Later"}) for status in (408, 409, 429, 500, 502, 503)},
    "dropped": drop,
    "cut": cut,
    "html": answer(200, b"<html>Please log in</html>"),
    "half of the JSON": answer(200, b'{"id": "x", "cases": ['),
    "bad gzip": answer(200, b"not gzip", {"Content-Encoding": "gzip"}),
}


@pytest.mark.parametrize("hiccup", HICCUPS)
def test_a_hiccup_of_the_listing_is_retried(api, account, hiccup):
    add_suites(account, 2)
    api.on(r"/suites\?", HICCUPS[hiccup], times=4)

    [rows] = runtype_evals_source().suites

    assert sorted(rows["suite_id"].to_pylist()) == sorted(account.suites)


def test_each_hiccup_is_retried_on_every_other_endpoint(api, account, db):
    for hiccup in HICCUPS.values():
        suite = populate(account)
        run_id = account.runs_of(suite["id"])[0].id
        for pattern in (f"/suites/{suite['id']}", f"/batches.*{suite['id']}", f"{run_id}/scores"):
            api.on(pattern, hiccup, times=4)

    report = db.sync()

    assert (report.problems, report.requests) == ([], len(api.requests))
    assert_up_to_date(db, account)


@pytest.mark.parametrize("slowness", [stall, drip])
def test_a_stall_is_retried(api, account, db, impatient, slowness):
    api.on(populate(account)["id"], slowness, times=1)

    assert db.sync(history=False).problems == []
    assert_mirrors(db, account)


BROKEN = {
    "500": answer(500, {"error": "Broken"}),
    "403": answer(403, {"error": "Not yours"}),
    "a proxy's 404": answer(404, b"<h1>Not Found</h1>"),
    "a gateway's JSON 404": answer(404, {"message": "no Route matched"}),
    "an empty 404": answer(404),
    "a list": answer(200, []),
    "null": answer(200, b"null"),
    "no cases": lambda request: send(request, 200, {"id": request.path.rpartition("/")[2]}),
    "a case without an id": lambda request: send(
        request, 200, {"id": request.path.rpartition("/")[2], "cases": [{}]}
    ),
    "another suite": answer(200, {"id": "evsuite_other", "cases": []}),
    "a redirect": answer(302, b"", {"Location": "/login"}),
    "too deep": answer(200, b"[" * 1_000_000),
}


@pytest.mark.parametrize(
    "faults",
    [list(BROKEN.values()), [stall], [back_in_ten_minutes]],  # the last two among others would be an outage
    ids=["answers", "stall", "back in ten minutes"],
)
def test_a_broken_suite_keeps_its_rows_and_stops_no_other(request, api, account, db, faults, first_sync):
    *broken, healthy = add_suites(account, len(faults) + 1, runs=1)
    first_sync()
    if stall in faults:
        request.getfixturevalue("impatient")
    account.add_case(healthy, "new")
    account.run_suite(healthy)
    for suite, fault in zip(broken, faults, strict=True):
        api.on(f"/suites/{suite['id']}", fault)

    report = db.sync()

    assert (report.exit_code, report.suites_checked, report.suites_left) == (3, 1, len(broken))
    problems = db.query("select suite_id, message from sync_problems order by suite_id")
    assert [suite_id for suite_id, _ in problems] == sorted(suite["id"] for suite in broken)
    assert all(f"GET /v1/eval/suites/{suite_id}" in message for suite_id, message in problems)
    assert_up_to_date(db, account)


@pytest.mark.parametrize("compressed", [False, True])
def test_an_endless_body_is_refused_at_the_limit(api, account, db, compressed):
    huge, healthy = add_suites(account, 2)
    block, sent = b" " * 2**20, []

    def flood(request):
        send(
            request,
            200,
            b"",
            {"Content-Length": str(2**40), **({"Content-Encoding": "gzip"} if compressed else {})},
        )
        with gzip.GzipFile(fileobj=request.wfile, mode="wb") if compressed else request.wfile as stream:
            while True:
                sent.append(stream.write(block))

    api.on(huge["id"], flood)

    [problem] = db.sync(history=False).errors

    assert "limit of 100 MiB" in problem.message
    assert sum(huge["id"] in path for path in api.requests) == 1
    assert compressed or sum(sent) < 150 * 2**20
    assert_mirrors(db, account, [healthy["id"]])


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_retry_after_holds_back_every_worker(api, account, db, form):
    add_suites(account, 40)
    arrivals, resume_at = [], []

    def limit(request):
        resume_at.append(int(time.time()) + 2)
        send(
            request,
            429,
            {},
            {"Retry-After": "2" if form == "seconds" else formatdate(resume_at[0], usegmt=True)},
        )

    def note_arrival(request):
        arrivals.append(time.time())
        time.sleep(0.2)  # until the 429 is in
        api.respond_normally(request)

    api.on("/suites/", limit, times=1)
    api.on("/suites/", note_arrival)

    assert db.sync(history=False).status == "ok"
    assert sum(arrival < resume_at[0] - 0.01 for arrival in arrivals) <= 7  # those already on their way


class TestListing:
    def test_a_suite_that_slips_between_pages_is_found(self, api, account, db):
        suites = add_suites(account, 150)

        def delete_one_first(request):
            account.delete_suite(suites[0])
            api.respond_normally(request)

        api.on("offset=100", delete_one_first, times=1)

        [problem] = db.sync(history=False).errors

        assert (problem.suite_id, "listing still shows it" in problem.message) == (suites[0]["id"], True)
        assert_mirrors(db, account)

    def test_one_page_that_falls_short_of_its_total_is_named(self, api, account, db):
        add_suites(account, 2)
        api.edit(r"/suites\?", lambda page: page.update(total=3, hasMore=False))

        assert "falling short of its `total`" in db.sync(history=False).errors[0].message
        assert_mirrors(db, account)

    def test_short_pages_do_not_end_it(self, api, account, db):
        add_suites(account, 7)
        api.edit(r"/suites\?", lambda page: page.update(suites=page["suites"][:2]))

        assert db.sync(history=False).status == "ok"
        assert_mirrors(db, account)

    @pytest.mark.parametrize(
        "kind", ["ignores the offset", "invents suites", "hides one", "500", "wrong shape"]
    )
    def test_a_bad_listing_deletes_nothing_and_known_suites_stay_current(
        self, api, account, db, kind, monkeypatch, first_sync
    ):
        monkeypatch.setattr(paging, "MAX_PAGES", 20)
        suites = add_suites(account, 120)
        first_sync(history=False)
        account.add_case(suites[-1], "new")
        entries = [{"id": suite["id"]} for suite in suites]

        def page(request):
            offset = int(request.path.rpartition("=")[2])
            bodies = {
                "ignores the offset": {"suites": entries[:100], "total": 10**9},
                "invents suites": {
                    "suites": [{"id": f"x{offset + n}"} for n in range(100)],
                    "total": offset + 101,
                },
                "hides one": {
                    "suites": [*entries[:100], *entries[99:119]][offset : offset + 100],
                    "total": 120,
                },
                "wrong shape": {"data": entries},
            }
            send(request, 500 if kind == "500" else 200, json.dumps(bodies.get(kind)).encode())

        api.on(r"/suites\?", page)

        [problem] = db.sync(history=False).errors

        assert "New suites may be missing" in problem.message
        assert_mirrors(db, account)

    def test_an_item_without_an_id_is_named(self, api, account, db):
        add_suites(account, 1)
        api.edit(r"/suites\?", lambda page: page.update(suites=[*page["suites"], {"name": "?"}], total=2))

        assert "no `id`" in db.sync().errors[0].message
        assert len(snapshot(db, CURRENT)["suites"]) == 1
