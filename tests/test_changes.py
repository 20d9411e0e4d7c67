"""What a sync writes, and what it leaves alone. test_warehouses.py takes each kind of change."""

import pytest

from runtype_evals.demo.account import Account
from runtype_evals.errors import AccountChangedError, ApiError, RuntypeEvalsError

from .support.api import Api
from .support.changes import CHANGES, add_suites, populate
from .support.oracle import CURRENT, assert_mirrors, assert_up_to_date, snapshot

pytestmark = pytest.mark.usefixtures("tables_only", "kept_open")


def suite_requests(api):
    return sorted(path.rpartition("/")[2] for path in api.take_requests() if "/suites/" in path)


def test_a_finished_run_does_not_rewrite_cases_even_if_it_moves_the_suites_cursor(api, account, db):
    suite = populate(account)
    db.sync(history=False)
    account.run_suite(suite)
    suite["updatedAt"] = account.tick()

    written = db.sync(history=False).rows

    assert written == {"suites": 1, "cases": 0, "latest_runs": 1, "graders": 0, "warnings": 0}


def test_another_order_or_spelling_of_the_same_facts_is_no_change(api, account, db):
    suite = populate(account)
    suite["updatedAt"] = "2026-03-01T12:00:00.000Z"
    db.sync()
    suite["cases"].reverse()
    suite["updatedAt"] = "2026-03-01 14:00:00+02"

    assert set(db.sync().rows.values()) == {0}


def test_each_suite_is_fetched_once(api, account, db):
    suites = add_suites(account, 120)

    report = db.sync(history=False, suite_ids=[suites[0]["id"]] * 2, agent_id="agent_support")

    assert report.requests == len(api.requests) == 120 + 2 + 1  # two pages, and whose key it is
    assert suite_requests(api) == sorted(account.suites)
    assert_mirrors(db, account)


def test_named_suites_need_only_the_documented_endpoint(api, account, db):
    suite = populate(account)
    api.reply(r"^(?!/v1/eval/suites/)", 404, b"<h1>Not Found</h1>")

    for _ in range(2):
        assert db.sync(suite_ids=[suite["id"]], history=False).status == "ok"
        assert_mirrors(db, account, [suite["id"]])
        account.add_case(suite, "one more")


def test_filters_select_their_union(api, account, db):
    by_agent = account.add_suite("A", agentId="a&b=c")
    by_flow = account.add_suite("F", flowId="flow_1")
    account.add_suite("Neither")

    db.sync(agent_id="a&b=c", flow_id="flow_1")

    assert_mirrors(db, account, [by_agent["id"], by_flow["id"]])


def test_a_filter_that_matches_nothing_is_named(api, account, db):
    [problem] = db.sync(agent_id="agent_typo").problems

    assert (problem.severity, problem.message) == (
        "warning",
        "No suite has agentId agent_typo. Check the id.",
    )


def test_a_narrower_selection_deletes_nothing_and_asks_for_nothing_else(api, account, db, first_sync):
    suite = populate(account)
    first_sync()
    before = snapshot(db)

    for selection in ({"suite_ids": [suite["id"]]}, {"agent_id": "agent_support"}):
        api.take_requests()
        db.sync(**selection)
        assert suite_requests(api) == [suite["id"]]
        assert snapshot(db) == before


def test_a_deleted_suite_leaves_under_a_filter_too(api, account, db):
    first, _ = add_suites(account, 2)
    db.sync(agent_id="agent_support")
    CHANGES["target deleted"](account, first)
    db.sync(agent_id="agent_support")
    account.delete_suite(first)

    db.sync(agent_id="agent_support")

    assert_mirrors(db, account)


def test_a_suite_missing_from_the_listing_stays_and_is_kept_current(api, account, db, first_sync):
    suite = populate(account)
    first_sync()
    api.edit(r"/suites\?", lambda page: page.update(suites=page["suites"][1:], total=1))
    account.add_case(suite, "new")

    assert db.sync().status == "ok"
    assert_mirrors(db, account)


def test_a_named_suite_that_was_deleted_is_removed_and_named(api, account, db):
    gone, kept = add_suites(account, 2)
    db.sync(suite_ids=[gone["id"], kept["id"]])
    account.delete_suite(gone)

    report = db.sync(suite_ids=[gone["id"], kept["id"]])

    assert (report.exit_code, [problem.suite_id for problem in report.errors]) == (3, [gone["id"]])
    assert_mirrors(db, account)


def test_full_refresh_rewrites_the_current_tables(api, account, db, first_sync):
    populate(account)
    first_sync()
    db.query("update cases set name = 'tampered'")

    assert db.sync(full_refresh=True).rows["cases"] == 4
    assert_up_to_date(db, account)


class TestRecheckAfter:
    def test_a_recent_suite_costs_only_the_listing(self, api, account, db, first_sync):
        populate(account)
        first_sync()

        report = db.sync(recheck_after="6h")

        assert api.requests == ["/v1/eval/suites?limit=100&offset=0", "/v1/agent-aliases?alias=live"]
        assert (report.status, report.suites_checked) == ("ok", 2)

    def test_a_changed_listing_entry_is_fetched_at_once(self, api, account, db, first_sync):
        suite = populate(account)
        first_sync()
        account.run_suite(suite)
        api.take_requests()

        db.sync(recheck_after="6h")

        assert suite_requests(api) == [suite["id"]]
        assert_up_to_date(db, account)

    def test_a_silent_edit_arrives_when_the_time_is_up(self, api, account, db, pass_hours, first_sync):
        suite = populate(account)
        first_sync()
        suite["cases"][0]["notes"] = "silent"
        pass_hours(5)
        assert db.sync(recheck_after="6h").suites_changed == 0

        pass_hours(2)
        db.sync(recheck_after="6h")

        assert_mirrors(db, account)

    def test_a_deletion_is_seen_at_once(self, api, account, db, first_sync):
        suite = populate(account)
        first_sync()
        account.delete_suite(suite)

        db.sync(recheck_after="6h")

        assert_mirrors(db, account)


class TestEverySuiteGone:
    @pytest.fixture
    def loaded(self, api, account, db, first_sync):
        add_suites(account, 6)
        first_sync()
        return snapshot(db, (*CURRENT, "syncs", "_sync_account", "_sync_suites"))

    def test_the_same_account_deleted_them(self, api, account, db, loaded):
        account.suites.clear()

        assert db.sync().status == "ok"
        assert_mirrors(db, account)

    @pytest.mark.parametrize("named", [False, True])
    def test_another_accounts_key_writes_nothing_until_confirmed(self, api, account, db, loaded, named):
        api.account = Account(seed=99)
        populate(api.account)

        with pytest.raises(AccountChangedError, match=r"belongs to another account.*--full-refresh"):
            db.sync(suite_ids=list(account.suites) if named else None)
        assert snapshot(db, loaded) == loaded

        assert db.sync(full_refresh=True).status == "ok"
        assert_mirrors(db, api.account)
        api.account.suites.clear()
        assert db.sync().status == "ok"  # the new account is the known one now

    def test_with_no_word_on_the_account_nothing_is_written(self, api, account, db, loaded):
        account.suites.clear()
        api.reply("/auth/me", 403, {"error": "Forbidden"})

        with pytest.raises(AccountChangedError, match="may belong"):
            db.sync()
        assert snapshot(db, loaded) == loaded

    def test_a_strange_key_cannot_slip_in_by_naming_its_own_suite(self, api, account, db, loaded):
        api.account = Account(seed=99)
        api.reply("/auth/me", 403, {"error": "Forbidden"})

        with pytest.raises(AccountChangedError):
            db.sync(suite_ids=populate(api.account)["id"])
        assert snapshot(db, loaded) == loaded

    def test_one_survivor_outside_the_selection_vouches_for_the_key(self, api, account, db, loaded):
        api.reply("/auth/me", 403, {"error": "Forbidden"})
        *gone, _ = list(account.suites)
        for suite_id in gone:
            del account.suites[suite_id]

        assert db.sync(suite_ids=gone).status == "partial"
        assert_mirrors(db, account)

    def test_staging_is_another_account_even_with_the_same_organization(self, api, account, db, loaded):
        staging = Account(seed=99)
        staging.org_id = account.org_id
        populate(staging)

        with Api(staging) as other, pytest.raises(AccountChangedError, match=f"came from {api.url}"):
            db.sync(api_url=other.url)
        assert snapshot(db, loaded) == loaded

        with Api(account) as proxy:  # the same suites under a new URL are the same account
            assert db.sync(api_url=proxy.url).status == "ok"


@pytest.mark.parametrize("named", [False, True])
def test_a_404_deletes_nothing_unless_a_whole_listing_bears_it_out(api, account, db, named):
    _, *missing = add_suites(account, 10)
    selection = {"suite_ids": list(account.suites) if named else None, "history": False}
    db.sync(**selection)
    api.reply("|".join(suite["id"] for suite in missing), 404, {"error": "Not found"})

    assert {problem.suite_id for problem in db.sync(**selection).errors} == {suite["id"] for suite in missing}
    assert_mirrors(db, account)

    api.reply("/v1/eval/", 404, {"error": "Not found"})
    with pytest.raises(ApiError):
        db.sync(**selection)
    api.reply("", 404, {"error": "Not found"})
    with pytest.raises(RuntypeEvalsError):
        db.sync(**selection)
    assert_mirrors(db, account)


def test_an_answer_with_fewer_cases_than_it_counts(api, account, db, first_sync):
    suite = populate(account)
    first_sync()
    before = snapshot(db, ["cases", "graders"])
    account.add_case(suite, "new", "tenant_new")
    run = account.run_suite(suite)
    [fresh] = add_suites(account, 1)
    account.add_case(fresh, "second")
    api.edit(f"/suites/{suite['id']}", lambda answer: answer.update(cases=[]))
    api.edit(f"/suites/{fresh['id']}", lambda answer: answer["cases"].pop())
    api.take_requests()

    report = db.sync()

    assert (report.exit_code, report.suites_left) == (3, 2)
    assert suite_requests(api).count(suite["id"]) == 2
    assert all(row in snapshot(db, before)[table] for table, rows in before.items() for row in rows)
    assert db.query(f"select name from cases where suite_id = '{fresh['id']}'") == [("only case",)]
    assert db.value(f"select run_id from latest_runs where suite_id = '{suite['id']}'") == run.id

    api.heal()
    api.edit(f"/suites/{fresh['id']}", lambda answer: answer.update(cases=[]), times=1)
    assert db.sync().status == "ok"
    assert_up_to_date(db, account)
    assert db.value("select count(*) from case_results where tenant_id is null") == 0
