"""What the dashboard says in each state of the warehouse. These need no browser."""

import json
import socket
import subprocess
import sys

import dlt
import pytest
from streamlit.testing.v1 import AppTest

from runtype_evals import install_views, runtype_evals_source
from runtype_evals.demo.story import build_account, deploy_a_regression

from .support.tools import run_command


def open_page(warehouse, **settings):
    def script(settings_json):
        from runtype_evals.dashboard.page import show_page

        show_page(settings_json)

    settings_json = json.dumps(warehouse.settings | settings, default=str)
    return checked(AppTest.from_function(script, args=(settings_json,), default_timeout=120).run())


def checked(page):
    assert not page.exception, page.exception
    return page


def words(page):
    kinds = (page.text, page.info, page.warning, page.error, page.success, page.caption)
    return "\n".join(element.value for elements in kinds for element in elements)


def test_the_demo_account_on_every_warehouse(api, warehouse):
    api.account = build_account()
    deploy_a_regression(api.account)
    warehouse.sync()

    page = open_page(warehouse)

    assert page.dataframe[0].value[["Suite", "Needs attention"]].values.tolist() == [
        ["Refunds and cancellations", "Regressed against the previous run"],
        ["Sales handover", "Warning: AGENT_NOT_DEPLOYED"],
        ["Invoice extraction", "1 failing case"],
        ["Welcome e-mail", "Never ran"],
        ["Billing questions", ""],
        ["Ticket triage", ""],
    ]
    assert [metric.value for metric in page.metric] == ["4 of 6", "1", "58 of 69"]
    assert "Last synced" in words(page)
    assert "Of 24 paired cases: 9 regressed (p = 0.004)" in words(page)
    assert "It should have said: After 30 days" in words(page)
    assert len(page.get("vega_lite_chart")) == 3
    for suite_id in api.account.suites:
        assert checked(page.selectbox[0].set_value(suite_id).run()).selectbox[0].value == suite_id


def test_each_empty_state_says_what_to_do(api, account, db):
    assert "Nothing has been synced here yet" in words(open_page(db))
    assert not db.file.exists()

    db.sync(history=False)
    assert "no eval suites yet" in words(open_page(db))

    suite = account.add_suite("Suite")
    account.add_case(suite, "a")
    db.sync(history=False)
    assert "Sync without `--no-history`" in words(open_page(db))

    db.sync()
    assert "has never run" in words(open_page(db))

    run = account.start_run(suite)
    db.sync()
    assert "No scored run is loaded" in words(open_page(db))

    account.finish_run(run)
    db.sync()
    said = words(open_page(db))
    assert "Nothing to compare" in said
    assert "No case in that run names a tenant" in said


def test_long_lists_are_cut_and_say_so(api, account, db):
    suite, names = account.add_suite("Suite"), [f"case {number}" for number in range(60)]
    for name in names:
        account.add_case(suite, name, tenant=name)
    account.run_suite(suite)
    account.run_suite(suite, failing=names)
    db.sync(content=False)

    said = words(open_page(db))

    assert said.count("No reasoning is stored.") == 50
    assert "These are the first 50" in said
    assert "the lowest 15 of 60" in said


def test_suites_that_share_a_name_can_be_told_apart(api, account, db):
    twins = [account.add_suite("Twin") for _ in range(2)]
    db.sync()

    assert set(open_page(db).selectbox[0].options) == {f"Twin ({suite['id']})" for suite in twins}


def test_a_partial_sync_is_shown_with_its_problems(api, account, db):
    db.sync(suite_ids=[account.add_suite("Suite")["id"], "evsuite_missing"])

    said = words(open_page(db))

    assert "No sync has been complete yet" in said
    assert "could not read everything" in said
    assert "evsuite_missing" in said


def test_a_dataset_that_the_plain_source_loaded(api, account, db):
    account.add_suite("Suite")
    pipeline = dlt.pipeline("runtype_evals", destination="duckdb", dataset_name="runtype")
    pipeline.run(runtype_evals_source())
    install_views(pipeline)

    assert "Last synced" in words(open_page(db))


def test_a_held_file_is_a_notice_and_not_a_crash(api, db):
    db.sync()
    hold = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, db.file], **pipes) as holder:
        holder.stdout.readline()
        page = open_page(db, max_wait=0)
        assert "runtype_evals.duckdb is held by" in words(page)

    assert "no eval suites yet" in words(checked(page.button[0].click().run()))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--demo", "--dataset", "mine"], "Leave out --destination"),
        (["--destination", "nowhere"], "Unknown destination"),
        ([], "Choose another with --port"),
    ],
)
def test_wrong_usage_ends_before_the_server_starts(arguments, message):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        if arguments:
            taken.close()
        result = run_command("dashboard", "--port", port, *arguments)

    assert result.returncode == 2
    assert message in result.stderr
