"""The Dagster example, in Dagster's own environment."""

import json

import pytest

from .support.changes import populate
from .support.environments import run_in
from .support.oracle import CURRENT, HISTORY, assert_up_to_date
from .support.tools import ROOT

SCRIPT = """
import json, os, runpy, sys
import dagster

key = os.environ.pop("RUNTYPE_API_KEY")
defs = runpy.run_path(sys.argv[1])["defs"]
dagster.Definitions.validate_loadable(defs)
assert [schedule.default_status.name for schedule in defs.schedules] == ["RUNNING"]
os.environ["RUNTYPE_API_KEY"] = key
result = defs.resolve_job_def("load_runtype_evals").execute_in_process()
events = [event.materialization for event in result.get_asset_materialization_events()]
names = [event.asset_key.path[-1].removeprefix("dlt_runtype_evals_") for event in events]
counts = [event.metadata.get("rows_loaded") for event in events]
print(json.dumps({name: count and count.value for name, count in zip(names, counts)}))
"""


@pytest.mark.slow
def test_the_definitions_load_without_a_key_and_materialize_every_table(api, account, db):
    populate(account).pop("warnings")

    result = run_in("dagster", "python", "-c", SCRIPT, ROOT / "pipelines/dagster_definitions.py")

    assert result.returncode == 0
    rows = json.loads(result.stdout.splitlines()[-1])
    assert rows.keys() == {*CURRENT, *HISTORY}
    assert (rows["cases"], rows["warnings"] or 0) == (4, 0)
    assert_up_to_date(db, account)
    assert db.value("select count(*) from suite_health") == 2
