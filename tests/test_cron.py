"""The line in pipelines/crontab, run the way cron runs it."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from runtype_evals.demo.server import API_KEY

from .support.changes import populate
from .support.oracle import assert_up_to_date
from .support.tools import ROOT
from .support.warehouses import DuckDb

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(tmp_path, api):
    """Set up as docs/operations.md says, under a home with a space in its name."""
    folder = tmp_path / "the home" / "runtype-evals"
    (folder / ".dlt").mkdir(parents=True)
    (folder / ".venv").symlink_to(sys.prefix)
    shutil.copy(ROOT / ".dlt/config.toml", folder / ".dlt")
    (folder / ".dlt/secrets.toml").write_text(
        f'[sources.runtype_evals]\napi_key = "{API_KEY}"\napi_url = "{api.url}"\n'
    )
    return folder


def run_as_cron(home):
    [line] = [line for line in (ROOT / "pipelines/crontab").read_text().splitlines() if line[:1] not in "#"]
    command = line.split(maxsplit=5)[5]
    assert "%" not in command, "cron turns % into a newline"
    return subprocess.run(
        ["/bin/sh", "-c", command],
        env={"HOME": str(home), "LOGNAME": "loader", "PATH": "/usr/bin:/bin", "SHELL": "/bin/sh"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )


def test_a_good_sync_loads_into_the_folder_and_sends_no_mail(folder, account):
    populate(account)

    result = run_as_cron(folder.parent)

    assert (result.returncode, result.stdout) == (0, "")
    assert_up_to_date(DuckDb(folder / "runtype_evals.duckdb"), account)
    log = (folder / "last-sync.log").read_text()
    assert "cases" in log
    assert API_KEY not in log
    assert "\x1b" not in log


@pytest.mark.parametrize(("path", "status", "exit_code"), [("/", 401, 1), ("/batches", 403, 3)])
def test_trouble_is_mailed_and_keeps_its_exit_code(folder, api, account, path, status, exit_code):
    populate(account)
    api.reply(path, status, {"error": "Refusé"})  # cron sets no locale

    result = run_as_cron(folder.parent)

    assert result.returncode == exit_code
    assert "Refusé" in result.stdout


def test_a_missing_folder_is_mailed_and_nothing_runs_elsewhere(tmp_path):
    result = run_as_cron(tmp_path / "moved")

    assert result.returncode != 0
    assert "moved/runtype-evals" in result.stdout
    assert not Path("last-sync.log").exists()
