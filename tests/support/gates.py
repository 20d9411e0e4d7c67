"""For the tests of `gate` and `compare`, which only read, and so share one synced account in each file."""

from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from runtype_evals.cli.main import app
from runtype_evals.demo.account import Account
from runtype_evals.demo.server import API_KEY

from .api import Api
from .warehouses import DuckDb

CASES = [f"case {number}" for number in range(20)]
HOSTILE = "::error::[bold]x\x1b[2J\n::stop-commands::"


def add_suite(account, name, cases=CASES, **fields):
    suite = account.add_suite(name, **fields)
    for case in cases:
        account.add_case(suite, case)
    return suite


def synced_once(build):
    """A fixture that syncs the account of `build`, inside the first test's isolation."""
    built = {}

    @pytest.fixture
    def synced(tmp_path_factory):
        if not built:
            account, db = Account(), DuckDb(tmp_path_factory.mktemp("gate") / "gate.duckdb")
            build(account)
            with Api(account) as api:
                assert db.sync(api_key=API_KEY, api_url=api.url).status == "ok"
            ids = {suite["name"]: suite["id"] for suite in account.suites.values()}
            runs = {name: [run.id for run in account.runs_of(suite_id)] for name, suite_id in ids.items()}
            built.update(db=db, at=db.settings, ids=ids, runs=runs)
        return SimpleNamespace(**built)

    return synced


def outcomes(result):
    return {
        suite.suite_name: (suite.outcome, *(reason.code for reason in suite.reasons))
        for suite in result.suites
    }


def invoke(synced, *arguments):
    return CliRunner().invoke(app, [*arguments, "--database", str(synced.db.file)], catch_exceptions=False)
