"""Which rows are a forgotten person's, through edits and deploys."""

import pytest

from runtype_evals import runtype_evals_source

from .support.changes import add_suites, populate
from .support.commands import answer_of
from .support.oracle import snapshot
from .support.people import (
    ADA,
    OTHERS,
    THEIRS,
    add_person,
    assert_is_gone,
    deploy,
    everything,
    forget,
    others_text,
    own_pipeline,
    run_with_text,
    shared_suite,
)

pytestmark = pytest.mark.usefixtures("tables_only")


def remove_her_id(account, suite):
    suite["cases"][0]["input"] = {"messages": [THEIRS]}


def change_the_default(account, suite):
    suite["identityDefaults"] = {"endUser": {"id": "carol"}}


@pytest.mark.parametrize("is_rule_first", [True, False], ids=["then deployed", "deployed before"])
@pytest.mark.slow
def test_her_case_is_known_after_losing_her_id_and_its_own(api, account, db, first_sync, is_rule_first):
    suites = {edit: shared_suite(account)[0] for edit in (remove_her_id, change_the_default)}
    remove_her_id(account, suites[change_the_default])
    suites[change_the_default]["identityDefaults"] = {"endUser": {"id": "ada"}}
    first_sync()
    if is_rule_first:
        forget(db)
    for edit, suite in suites.items():
        edit(account, suite)
        deploy(account, suite)
        run_with_text(account, suite)
    db.sync()

    assert bool(forget(db)) is not is_rule_first

    assert_is_gone(db)
    results = "select count(*), count(error), count(distinct case_name) from case_results group by suite_id"
    assert db.query(results) == [(4, 2, 2)] * 2
    steps = "select count(*) from case_results join run_steps using (run_id) where record_name = case_name"
    assert db.value(steps) == 8


@pytest.mark.slow
def test_an_id_that_is_a_number_is_followed_through_a_deploy(api, account, db):
    suite, hers = shared_suite(account, person=42)
    db.sync()
    forget(db, "--end-user", "42")
    hers["name"] = f"{THEIRS} anew"
    deploy(account, suite)
    run_with_text(account, suite)

    db.sync()

    assert_is_gone(db)


def test_a_case_that_is_renamed_run_and_deleted_between_two_syncs(api, account, db, first_sync):
    suite, hers = shared_suite(account)
    first_sync()
    forget(db)
    hers["name"] = f"{THEIRS} anew"
    run_with_text(account, suite)
    account.delete_case(suite, hers)
    deploy(account, suite)

    db.sync()

    assert_is_gone(db)
    assert others_text(db)["tool_calls"] == 2


@pytest.mark.parametrize("loader", ["sync", "plain source"])
@pytest.mark.slow
def test_a_case_that_becomes_hers_loses_its_history_at_once(api, account, db, loader):
    _, case = shared_suite(account, person="nobody yet")
    load = db.sync if loader == "sync" else lambda: own_pipeline(db).run(runtype_evals_source(history=True))
    load()
    assert forget(db) == {}
    case["input"] = {"messages": [THEIRS], "endUser": {"id": "ada"}}

    load()

    assert THEIRS not in everything(db)
    assert others_text(db)["case_results"] == 4


@pytest.mark.slow
def test_a_run_waits_while_its_suite_cannot_say_whose_its_cases_are(api, account, db, pass_hours):
    suite = populate(account)
    db.sync()
    answer_of(db, "forget", "--end-user", ADA, "--yes")
    add_person(account, new := suite | {"cases": []}, "new", THEIRS, endUser={"id": ADA})
    run = run_with_text(account, new)
    suite["cases"] += new["cases"]
    api.reply(f"{suite['id']}$", 400, {"error": "Broken"})
    pass_hours(25)  # so that the run list is read

    assert db.sync().status == "partial"
    assert db.query("select run_id, reason from sync_backlog") == [(run.id, "unread")]
    api.heal()
    assert db.sync().status == "ok"

    assert db.value(f"select count(*) from case_results where run_id = '{run.id}'") == 1
    assert THEIRS.encode() not in db.file.read_bytes()
    assert THEIRS not in everything(db)


def test_results_are_erased_where_no_other_table_is_loaded(api, account, db):
    shared_suite(account)
    own_pipeline(db).run(runtype_evals_source(history=True).with_resources("case_results"))

    assert forget(db) == {"case_results": 1}

    assert_is_gone(db)
    assert db.query("select error from case_results where error is not null") == [(OTHERS,)]


@pytest.mark.parametrize(
    "damage",
    [
        "update grader_results set score_id = 'same'",
        "insert into case_results select * replace (0 as result_index) from case_results where result_index",
    ],
)
@pytest.mark.slow
def test_someone_elses_row_outlives_a_row_of_hers_with_the_same_key(api, account, db, first_sync, damage):
    shared_suite(account)
    first_sync()
    db.query(damage)
    others = others_text(db)

    forget(db)

    assert THEIRS not in str(snapshot(db, ["case_results"]))
    assert others_text(db) == others


@pytest.mark.parametrize("way", ["no content", "rule first", "rule later"])
@pytest.mark.slow
def test_an_error_that_quotes_an_input_is_shown_but_not_stored(api, account, db, way):
    suite, _ = shared_suite(account)
    db.sync(content=way != "no content")
    if way == "rule first":
        forget(db)
    add_suites(account, 1)
    api.reply(f"{suite['id']}$", 400, {"error": f"Invalid input: {THEIRS}"})

    assert THEIRS in str(db.sync(content=way != "no content").errors)
    if way == "rule later":
        forget(db)

    assert "answered 400" in db.value("select message from sync_problems where severity = 'error'")
    assert THEIRS not in db.value("select string_agg(message) from sync_problems")
