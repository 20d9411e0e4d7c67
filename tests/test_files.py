"""Parquet files, Delta and Iceberg, which get the current tables whole at each run."""

import dlt
import pytest
from dlt.pipeline.exceptions import PipelineStepFailed

from runtype_evals import runtype_evals_source
from runtype_evals.errors import RuntypeEvalsError

from .support.api import history_requests
from .support.changes import CHANGES, populate
from .support.commands import answer_of, invoke
from .support.destinations import Files
from .support.oracle import CURRENT, assert_mirrors, snapshot
from .test_destinations import OWN_ENVIRONMENT, add_awkward_suites

IN_EACH_FORMAT = pytest.mark.parametrize(
    "files",
    ["filesystem", *(pytest.param(kind, marks=OWN_ENVIRONMENT) for kind in ("delta", "iceberg"))],
    indirect=True,
)
REFUSAL = (RuntypeEvalsError, PipelineStepFailed)


@pytest.fixture
def files(request, monkeypatch):
    return Files(getattr(request, "param", "filesystem"), monkeypatch)


@pytest.fixture(params=["sync", "plain source"])
def load(request, api, files):
    def run_plain_source(**settings):
        pipeline = dlt.pipeline("mine", destination="filesystem", dataset_name="runtype")
        table_format = None if files.kind == "filesystem" else files.kind
        pipeline.run(runtype_evals_source(**settings), table_format=table_format)

    return files.sync if request.param == "sync" else run_plain_source


@IN_EACH_FORMAT
@pytest.mark.smoke
def test_each_run_leaves_exactly_the_account(api, account, files, load, monkeypatch):
    monkeypatch.setattr("runtype_evals.warehouse.batch.MAX_BYTES", 1)  # several files for a table
    suite, twins = populate(account), add_awkward_suites(account)
    load()
    assert_mirrors(files, account)
    assert (files.table_names(), history_requests(api.requests)) == ({*CURRENT}, [])

    for change in ("case edited silently", "case deleted", "run finished", "warning cleared"):
        CHANGES[change](account, suite)
    account.delete_suite(twins[0])
    load()
    assert_mirrors(files, account)

    account.suites.clear()
    load()
    assert snapshot(files, CURRENT) == {table: [] for table in CURRENT}


def test_a_lost_file_comes_back(account, files, load):
    populate(account)
    load()
    next(files.folder.glob("cases/*")).unlink()

    load()

    assert_mirrors(files, account)


def test_an_unreadable_suite_leaves_the_last_files(api, account, files, load):
    suite = populate(account)
    load()
    before = snapshot(files, CURRENT)
    api.reply(suite["id"], 500, {})

    with pytest.raises(REFUSAL, match=suite["id"]):
        load()

    assert snapshot(files, CURRENT) == before


@pytest.mark.parametrize("settings", [{"history": True}, {"history_since": "90d"}])
def test_history_is_refused(api, files, load, settings):
    with pytest.raises(REFUSAL, match=r"--export.*ducklake"):
        load(**settings)

    assert (api.requests, files.table_names()) == ([], set())


@pytest.mark.parametrize("file_format", ["parquet", "jsonl"])
def test_someone_elses_files_are_left_alone(api, files, load, file_format):
    theirs = dlt.pipeline("theirs", destination="filesystem", dataset_name="runtype")
    theirs.run([{"court": "High"}], table_name="cases", loader_file_format=file_format)
    before = list(files.folder.glob("cases/*"))

    with pytest.raises(REFUSAL, match="someone else's files"):
        load()

    assert list(files.folder.glob("cases/*")) == before


def test_the_commands_work_or_say_why_not(api, account, files):
    populate(account)

    assert "only the current tables" in invoke(files, "check")
    assert (files.table_names(), history_requests(api.requests)) == (set(), [])
    report = answer_of(files, "sync", "--no-content")

    assert (report["status"], report["rows"]["cases"]) == ("ok", 4)
    assert files.value("select count(*) from cases where input is null") == 4
    assert "needs the views" in invoke(files, "status", exit_code=2)
    assert "needs a SQL destination" in invoke(files, "forget", "--content", "--yes", exit_code=2)


def test_an_import_into_files_is_refused(api, account, db, files, tmp_path):
    db.sync(history=False, export=tmp_path / "export")

    assert "needs a SQL destination" in invoke(files, "import", tmp_path / "export", exit_code=2)
