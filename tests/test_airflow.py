"""pipelines/airflow_dag.py in real Airflow 2 and 3."""

import json
import os
import re
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

from runtype_evals.demo.account import Account
from runtype_evals.demo.server import API_KEY

from .support.api import Api
from .support.changes import populate
from .support.environments import run_in
from .support.oracle import assert_mirrors, assert_up_to_date
from .support.tools import ROOT
from .support.warehouses import DuckDb

pytestmark = pytest.mark.slow

DAG_FILE = ROOT / "pipelines/airflow_dag.py"
RETRY_AT_ONCE = """
from datetime import timedelta

def task_policy(task):
    task.retry_delay = timedelta(seconds=1)
"""


class Airflow:
    def __init__(self, group, home):
        self.group = group
        self.home = home
        self.output = ""
        self.environment = {
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "300",  # for a busy machine
        }

    def run(self, program, *arguments):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
        result = run_in(self.group, program, *arguments, env=inherited | self.environment)
        self.output = result.stdout
        return result.returncode

    def connect(self, connection_id, server, key=API_KEY, **extra):
        connection = {"conn_type": "generic", "host": server.url, "password": key, "extra": extra}
        self.environment[f"AIRFLOW_CONN_{connection_id.upper()}"] = json.dumps(connection)

    def run_dag(self, connections=None):
        """The state in which the run ended."""
        if connections is not None:
            self.environment["AIRFLOW_VAR_RUNTYPE_CONNECTIONS"] = connections
        self.run("airflow", "dags", "test", "runtype_evals")
        [(state,)] = self.query("select state from dag_run where dag_id = 'runtype_evals'")
        return state

    def query(self, query):
        with closing(sqlite3.connect(self.home / "airflow.db")) as connection:
            return connection.execute(query).fetchall()

    def syncs(self):
        """The state and the number of tries of each mapped task, by its label in Airflow's UI."""
        rows = self.query(
            "select rendered_map_index, state, try_number from task_instance where task_id = 'sync_account'"
        )
        return {label: (state, tries) for label, state, tries in rows}

    def asset_events(self):
        table = "dataset_event" if self.group == "airflow2" else "asset_event"
        return [json.loads(extra) for (extra,) in self.query(f"select extra from {table}")]

    def has_leaked(self, key):
        """In the output, a log, or the database that holds XComs and rendered templates."""
        files = (file for file in self.home.rglob("*") if file.is_file())
        return key in self.output or any(key.encode() in file.read_bytes() for file in files)


@pytest.fixture(scope="module", params=["airflow", "airflow2"])
def migrated(request, tmp_path_factory):
    airflow = Airflow(request.param, tmp_path_factory.mktemp("airflow"))
    assert airflow.run("airflow", "db", "migrate") == 0
    if airflow.group == "airflow2":  # registers the Dataset, as a scheduler would
        (airflow.home / "dags").mkdir()
        shutil.copy(DAG_FILE, airflow.home / "dags")
        assert airflow.run("airflow", "dags", "reserialize") == 0
    return airflow


@pytest.fixture
def airflow(migrated, tmp_path):
    home = tmp_path / "airflow"
    (home / "dags").mkdir(parents=True)
    shutil.copy(DAG_FILE, home / "dags")
    shutil.copy(migrated.home / "airflow.db", home)
    (home / "config").mkdir()
    (home / "config/airflow_local_settings.py").write_text(RETRY_AT_ONCE)
    return Airflow(migrated.group, home)


class Dataset(DuckDb):
    def __init__(self, file, name):
        super().__init__(file)
        self.name = name

    def execute(self, connection, query):
        return connection.execute(f"use {self.name}; {query}")


def test_parsing_is_light_and_runs_never_overlap(airflow):
    script = f"""
import runpy, sys
dag = runpy.run_path({str(DAG_FILE)!r})["sync_runtype_evals"]()
assert not {{"dlt", "duckdb", "runtype_evals"}} & sys.modules.keys()
assert (dag.max_active_runs, dag.catchup) == (1, False)
"""
    assert airflow.run("python", "-c", script) == 0


def test_two_accounts_load_into_a_dataset_each_and_publish_once(airflow, api, account, db):
    other = Account(seed=1)
    populate(account)
    other.run_suite(other.add_suite("Of the other account"))
    with Api(other) as other_api:
        airflow.connect("europe", api)
        airflow.connect("america", other_api, dataset="evals_us", history=False)

        assert airflow.run_dag("europe, america, europe") == "success"

    assert airflow.syncs() == {"europe": ("success", 1), "america": ("success", 1)}
    assert_up_to_date(Dataset(db.file, "europe"), account)
    assert_mirrors(Dataset(db.file, "evals_us"), other)
    assert "runs" not in db.table_names("evals_us")
    [event] = airflow.asset_events()
    written = {sync["dataset"]: sync["rows"]["suites"] for sync in event["syncs"]}
    assert written == {"europe": len(account.suites), "evals_us": 1}
    assert not airflow.has_leaked(API_KEY)
    assert "Traceback" not in airflow.output
    assert "dlt_secrets_toml" not in airflow.output


def test_a_partial_sync_loads_what_it_can_but_fails_and_publishes_nothing(airflow, api, account, db):
    populate(account)
    broken, *readable = account.suites
    api.reply(f"/suites/{broken}", 200, {"id": broken})
    airflow.connect("runtype", api)

    assert airflow.run_dag() == "failed"

    assert airflow.syncs() == {"runtype (partial)": ("failed", 3)}
    assert_mirrors(db, account, readable)
    assert airflow.asset_events() == []
    [(report,)] = airflow.query("select value from xcom where key = 'report'")
    assert json.loads(report)["status"] == "partial"
    assert f"Partial sync: what could be read is loaded. suite {broken}" in airflow.output
    assert not airflow.has_leaked(API_KEY)

    api.heal()
    airflow.run("airflow", "dags", "test", "runtype_evals")

    # The first try saw these open, and no later one listed them again.
    [[sync]] = [event["syncs"] for event in airflow.asset_events()]
    opened, closed = (
        {(found["suite_id"], found["finding"]) for found in sync[name]}
        for name in ("findings_opened", "findings_closed")
    )
    assert closed == {(broken, "stale")}
    assert opened - closed == set(db.query("select suite_id, finding from suite_findings"))
    assert {suite_id for suite_id, _ in opened} & set(readable)
    assert airflow.query("select key from variable") == []


def test_only_what_may_pass_is_retried_and_one_account_does_not_stop_another(airflow, api, account, db):
    populate(account)
    with Api(account) as limited:
        limited.reply("/eval/", 429, {"error": "Rate limit exceeded"}, {"Retry-After": "3600"}, times=1)
        airflow.connect("limited_once", limited)
        airflow.connect("revoked", api, key="rt_live_revoked")
        airflow.connect("keyless", api, key="")  # while the worker's environment has a good key
        airflow.connect("misspelt", api, histroy=False)

        assert airflow.run_dag("revoked,keyless,misspelt,limited_once") == "failed"

    assert airflow.syncs() == {
        "revoked": ("failed", 1),
        "keyless": ("failed", 1),
        "misspelt": ("failed", 1),
        "limited_once": ("success", 2),
    }
    for cause in ("answered 401", "password of the connection `keyless`", "Did you mean `history`?"):
        assert cause in airflow.output
    assert_up_to_date(Dataset(db.file, "limited_once"), account)
    assert airflow.asset_events() == []
    assert not airflow.has_leaked("rt_live_revoked")


def test_an_empty_list_of_accounts_is_not_a_green_run(airflow):
    assert airflow.run_dag(" , ") == "failed"
    assert "names no connection" in airflow.output


def test_the_documented_task_runs_the_sync_in_another_python(airflow, api, account, db, monkeypatch):
    populate(account)
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/operations.md").read_text(), re.DOTALL)
    code = code.replace("/opt/runtype-evals/.venv", sys.prefix).replace(
        "/opt/runtype-evals", str(db.file.parent)
    )
    (airflow.home / "dags" / DAG_FILE.name).write_text(code)
    airflow.connect("runtype", api)
    monkeypatch.delenv("RUNTYPE_API_KEY")

    assert airflow.run_dag() == "success"

    assert_up_to_date(db, account)
    assert not airflow.has_leaked(API_KEY)
