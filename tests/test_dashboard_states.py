"""What the dashboard says when the data is missing, old, partial or out of reach."""

import socket
import subprocess
import sys
import tarfile
from pathlib import Path
from unittest.mock import Mock
from uuid import uuid4

import dlt
import pytest

from runtype_evals import install_views, runtype_evals_source
from runtype_evals.cli.invocation import command
from runtype_evals.dashboard import reading
from runtype_evals.errors import DestinationError, UnauthorizedError
from runtype_evals.warehouse.connection import Warehouse

from .support.dashboard_pages import Dashboard
from .support.tools import COMMAND, run_command


@pytest.mark.slow
def test_each_empty_state_says_what_to_do(api, account, db, monkeypatch):
    pages = Dashboard(db)
    assert pages.open(status=503).one("h1").text == "Nothing has been synced here yet"
    assert not db.file.exists()

    with pytest.raises(UnauthorizedError):
        db.sync(api_key="rt_live_wrong")
    assert "answered 401" in pages.refresh().text
    db.file.unlink()

    with monkeypatch.context() as broken, pytest.raises(DestinationError):
        broken.setattr(
            "runtype_evals.commands.sync.update_views", Mock(side_effect=DestinationError("No views."))
        )
        db.sync()
    failed = pages.refresh(status=503)
    assert failed.one("h1").text == "No sync has succeeded yet"
    assert failed.one("#sync-problems").texts("li") == ["No views."]

    db.sync()
    assert "no eval suites yet" in pages.refresh().text
    db.query("update syncs set status = 'running'")
    assert "No suite is loaded yet" in pages.refresh().text

    suite = account.add_suite("Suite")
    case = account.add_case(suite, "a")
    run = account.start_run(suite)
    db.sync()
    assert "No scored run is loaded" in pages.refresh("/suite", id=suite["id"]).text
    assert "No run has a result" in pages.open("/case", suite=suite["id"], id=case["id"]).text

    account.finish_run(run, errored=["a"])
    case["expected"] = {"text": "Secret."}
    db.sync(content=False, recheck_after=0)
    said = pages.refresh("/suite", id=suite["id"]).text
    assert "Nothing to compare" in said
    assert "It ended in an error, whose text isn't stored." in said
    page = pages.open("/case", suite=suite["id"], id=case["id"])
    assert "No input is stored" in page.text
    assert page.one("#edits").one("li").text.endswith("UTC: input or expected value")


def test_without_history_a_running_suite_comes_before_the_healthy_ones(api, account, db):
    healthy, running = account.add_suite("A healthy one"), account.add_suite("Was failing")
    for suite in (healthy, running):
        case = account.add_case(suite, "a")
        account.run_suite(suite, failing=["a"] * (suite is running))
    account.start_run(running)
    db.sync(history=False)
    pages = Dashboard(db)

    first, last = pages.open().one("#suites").texts(".suite")

    assert first.endswith("No score Running A run is in flight. Without history, no earlier score is kept.")
    assert last.startswith("A healthy one")
    assert "need history" in pages.open("/suite", id=running["id"]).text
    assert pages.open("/case", suite=running["id"], id=case["id"]).one(".turn").text == "user a"


def test_a_history_that_lags_says_so_and_shows_the_latest_score(api, account, db):
    suite = account.add_suite("Suite")
    case = account.add_case(suite, "a")
    account.run_suite(suite)
    db.sync()
    account.run_suite(suite, failing=["a"])
    db.sync(history=False)
    pages = Dashboard(db)

    page = pages.open("/suite", id=suite["id"])

    assert "which got 0%" in page.one("#behind").text
    assert page.one("#score").one(".chart").one(".unloaded").text.startswith("0% · not in the history yet")
    assert "which is not the latest" in page.one("#failing").text
    assert "1 suite is out of date" in pages.open().text
    assert pages.open("/case", suite=suite["id"], id=case["id"]).all("#behind")


def test_partial_narrow_and_old_syncs_are_named(api, account, db):
    good, bad = account.add_suite("Good"), account.add_suite("Unlucky")
    db.sync()
    pages = Dashboard(db)
    assert pages.open().all(".notice") == []

    api.reply(bad["id"], 422, {"error": "Broken"})
    missing = [f"evsuite_zz{number}" for number in range(52)]
    db.sync(suite_ids=[good["id"], bad["id"], *missing], recheck_after=0)
    problems = pages.refresh().one("#sync-problems")
    assert "could not read everything" in problems.text
    assert problems.link("Unlucky") == f"/suite?id={bad['id']}"
    assert (len(problems.all("li")), problems.one("summary").text) == (50, "53 problems in the last sync")
    assert "3 more are in the table sync_problems" in problems.text

    db.sync(suite_ids=[good["id"]])
    page = pages.refresh()
    assert "1 suite is out of date" in page.text
    assert "The last sync left out 1 of 2 suites" in page.text
    assert pages.open(page.link("See which, and why.")).one("#suites").texts(".row-link") == ["Unlucky"]

    db.query(
        "update syncs set started_at = started_at - to_days(30), finished_at = finished_at - to_days(30)"
    )
    assert "The last sync was 30 days ago" in pages.refresh("/suite", id=good["id"]).one(".first").text


def test_a_dataset_of_the_first_release_asks_for_one_sync(db, tmp_path):
    with tarfile.open(Path(__file__).with_name("stored") / "format_1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    pages = Dashboard(db)

    for path in ("/", "/suite?id=a", "/case?suite=a&id=b"):
        assert pages.open(path, 503).one("h1").text == "This dataset needs one sync"


def test_a_dataset_that_the_plain_source_loaded(api, account, db):
    account.add_suite("Suite")
    pipeline = dlt.pipeline("runtype_evals", destination="duckdb", dataset_name="runtype")
    pipeline.run(runtype_evals_source())
    pages = Dashboard(db)
    assert "install_views(pipeline)" in pages.open(status=503).text

    install_views(pipeline)

    page = pages.refresh()
    assert page.one("#freshness").text == "Last sync just now · runtype in runtype_evals.duckdb"
    assert page.one("#suites").texts(".row-link") == ["Suite"]


def test_a_postgres_role_is_told_what_it_lacks(api, account, postgres, monkeypatch):
    account.add_suite("Suite")
    postgres.sync()
    role = f"reader_{uuid4().hex}"
    monkeypatch.setenv("DESTINATION__POSTGRES__CREDENTIALS", postgres.url.replace("loader", role))
    pages = Dashboard(postgres)

    refused = pages.open(status=503).one(".message").text
    assert "check the credentials" in refused
    assert f'role "{role}" does not exist' in refused
    assert "sync" not in refused and "refresh" not in refused

    postgres.query(f"create role {role} login")
    ungranted = pages.open(status=503)
    assert ungranted.one("h1").text == "This role can't read the dataset"

    postgres.query(ungranted.one("pre").text)
    assert pages.open().one("#suites").texts(".row-link") == ["Suite"]


def test_clicks_share_a_login_until_the_freshness_is_due(api, account, db, monkeypatch):
    suite = account.add_suite("Before")
    db.sync()
    pages, sessions, real_session, now = Dashboard(db), [], Warehouse.session, [0]
    monkeypatch.setattr(reading, "monotonic", lambda: now[0])
    pages.open()
    suite["name"] = "After"
    db.sync()
    monkeypatch.setattr(Warehouse, "session", lambda self: sessions.append(self) or real_session(self))

    assert pages.open(q="before").one("#suites").texts(".row-link") == ["Before"]
    assert sessions == []
    now[0] += reading.FRESHNESS_SECONDS
    assert pages.open().one("#suites").texts(".row-link") == ["After"]

    sessions.clear()
    for _ in range(2):
        pages.open("/suite", id=suite["id"])
        pages.open()
    assert len(sessions) == 1


def test_forgotten_content_leaves_the_cache(api, account, db):
    suite = account.add_suite("Suite")
    case = account.add_case(suite, "a", "tenant", expected={"text": "Secret."})
    db.sync()
    pages, address = Dashboard(db), f"/case?suite={suite['id']}&id={case['id']}"
    assert "Secret." in pages.open(address).text

    assert run_command("forget", "--tenant", "tenant", "--yes").returncode == 0

    reloaded = pages.request("GET", address, headers={"Cache-Control": "max-age=0"})
    assert b"No expected value is stored." in reloaded.content


def test_a_held_file_or_a_broken_view_is_a_notice_and_not_a_crash(api, db):
    db.sync()
    pages = Dashboard(db, max_wait=0)
    hold = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, db.file], **pipes) as holder:
        holder.stdout.readline()
        page = pages.open(status=503)
        assert page.one("h1").text == "The warehouse is busy"
        assert "runtype_evals.duckdb is held by" in page.text

    db.query("create or replace view suite_findings as select 1 as other")
    assert "The findings could not be read" in pages.open().text


def test_hints_name_the_command_as_it_can_be_typed(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["my venv/bin/runtype-evals"])
    assert command() == "'my venv/bin/runtype-evals'"

    monkeypatch.setattr(sys, "argv", [COMMAND])
    monkeypatch.setenv("PATH", str(Path(COMMAND).parent))
    assert command() == "runtype-evals"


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
