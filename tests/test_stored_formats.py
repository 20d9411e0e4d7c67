"""What an earlier release stored must open whole. Files in stored/ are added, and never changed.

Each holds a DuckDB file and the synthetic API's answers at that time. For a new format, run
`python -m tests.test_stored_formats`.
"""

import json
import os
import tarfile
import tempfile
from pathlib import Path

import pytest

from runtype_evals.demo.account import Account
from runtype_evals.errors import DestinationError
from runtype_evals.incremental import memory

from .support.api import Api, history_requests
from .support.changes import populate
from .support.oracle import snapshot
from .support.warehouses import DuckDb

STORED = Path(__file__).with_name("stored")


@pytest.fixture(params=range(1, memory.FORMAT + 1))
def answers(request, api, tmp_path):
    with tarfile.open(STORED / f"format_{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    stored = json.loads((tmp_path / "answers.json").read_text())
    api.answer = lambda target: (200, stored[target])
    return stored


def test_a_sync_keeps_every_stored_value_and_reads_no_finished_run_again(api, db, answers):
    before = snapshot(db)

    report = db.sync()

    assert report.status == "ok"
    for table, rows in snapshot(db).items():
        columns = before[table][0].keys() - {"_dlt_load_id"}
        kept = [{name: row[name] for name in columns} for row in rows]
        assert len(kept) == len(before[table])
        assert all({name: row[name] for name in columns} in kept for row in before[table])
    unfinished = db.value("select run_id from runs where completed_at is null")
    assert [path for path in history_requests(api.requests) if "/results" in path] == [
        f"/v1/eval/{unfinished}/results"
    ]


def test_stored_definitions_are_not_taken_for_new_versions(api, db, answers):
    written = db.sync(full_refresh=True, content=False).rows

    assert (written["cases"], written["case_versions"], written["suite_versions"]) == (4, 0, 0)


def test_a_newer_format_is_refused(api, db, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(memory, "FORMAT", memory.FORMAT + 1)
        db.sync()

    with pytest.raises(DestinationError, match="Upgrade"):
        db.sync()


def store_this_format():
    os.chdir(tempfile.mkdtemp())
    account = Account()
    suite = populate(account)
    account.start_run(suite)
    account.run_suite(suite)
    with Api(account) as api:
        os.environ |= api.environment
        DuckDb(Path("runtype_evals.duckdb")).sync()
        Path("answers.json").write_text(json.dumps({path: api.answer(path)[1] for path in api.requests}))
    with tarfile.open(STORED / f"format_{memory.FORMAT}.tar.xz", "x:xz") as archive:
        archive.add("runtype_evals.duckdb")
        archive.add("answers.json")


if __name__ == "__main__":
    store_this_format()
