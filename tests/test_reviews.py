"""Human verdicts, which change on finished runs with no timestamp to show it."""

import pytest

from .support.api import history_requests
from .support.changes import add_suites, review
from .support.oracle import assert_has_history, snapshot

pytestmark = pytest.mark.usefixtures("tables_only", "kept_open")

TALLY = "select count(*) filter (human_verdict = 'agree'), count(*) from reviews"


@pytest.fixture
def runs(account, first_sync):
    """Twenty loaded runs, oldest first."""
    add_suites(account, 1, runs=20)
    first_sync()
    return list(account.runs.values())


def test_a_review_on_the_oldest_run_is_set_changed_and_cleared(api, account, db, runs):
    results = snapshot(db, ("runs", "case_results", "grader_results", "run_steps"))

    for verdict in ("agree", "disagree", None):
        review(runs[0], verdict)
        assert db.sync().problems == []
        assert_has_history(db, account)
        assert db.query(TALLY) == db.query(
            "select coalesce(judge_agree, 0), coalesce(judge_total, 0) from suites"
        )
    assert snapshot(db, results) == results


def test_the_search_goes_newest_first_and_stops_at_a_match(api, account, db, runs):
    review(runs[-1], "agree")

    db.sync()

    assert history_requests(api.requests) == [f"/v1/eval/runs/{runs[-1].id}/scores"]


def test_edits_that_cancel_in_the_tally_arrive_with_the_daily_read(api, account, db, runs, pass_hours):
    review(runs[3], "agree")
    db.sync()
    review(runs[3], None)
    review(runs[9], "agree")
    pass_hours(25)

    db.sync()

    assert_has_history(db, account)
    api.take_requests()
    pass_hours(25)
    assert set(db.sync().rows.values()) == {0}
    assert [path for path in api.requests if "/runs/" in path] == [f"/v1/eval/runs/{runs[9].id}/scores"]


def test_a_tally_that_cannot_be_matched_is_named_once_and_hides_no_later_review(api, account, db, runs):
    def count_an_invisible_review(suite):
        tally = suite["judgeAgreement"] or {"agree": 0, "total": 0}
        suite["judgeAgreement"] = {"agree": tally["agree"] + 1, "total": tally["total"] + 1}

    api.edit("/suites/", count_an_invisible_review)
    report = db.sync()
    assert report.status == "ok"
    assert ["`judgeAgreement` differs" in problem.message for problem in report.problems] == [True]
    api.take_requests()
    assert db.sync().problems == history_requests(api.requests) == []

    for verdict in ("agree", None):
        review(runs[5], verdict)
        assert db.sync().problems == []
        assert_has_history(db, account)


def test_a_run_whose_steps_are_unreadable_still_gets_its_reviews(api, account, db, runs):
    run = account.run_suite(*account.suites.values())
    api.reply(f"{run.id}/results", 500, {"error": "Broken"})
    db.sync()
    review(run, "agree")

    assert [problem.run_id for problem in db.sync().problems] == [run.id]
    assert db.query("select run_id from reviews") == [(run.id,)]


def test_a_search_survives_the_rate_limit(api, account, db, runs):
    review(runs[0], "disagree")
    statuses = []
    while "ok" not in statuses and len(statuses) < 10:
        api.budget = 8
        statuses.append(db.sync().status)

    assert statuses[0] == "partial"
    assert statuses[-1] == "ok"
    assert_has_history(db, account)
    assert db.value("select count(*) from sync_problems where severity = 'warning'") == 0


def test_an_unreadable_run_does_not_hide_a_review_on_another(api, account, db, runs):
    api.reply(runs[-1].id, 500, {"error": "Broken"})
    review(runs[2], "agree")

    assert [problem.run_id for problem in db.sync().problems] == [runs[-1].id]
    assert_has_history(db, account)
