"""docs/dbt/sources.yml in real dbt, against the demo's file."""

import json
import shutil
from pathlib import Path

import pytest

from .support.environments import run_in
from .support.tools import ROOT
from .support.warehouses import DuckDb

pytestmark = pytest.mark.slow

PROFILE = """
evals:
  target: demo
  outputs:
    demo:
      type: duckdb
      path: runtype_demo.duckdb
      schema: marts
      config_options: {autoinstall_known_extensions: false}
"""
# dbt itself never checks that a documented column exists.
EVERY_COLUMN_EXISTS = """
select 1 where false
{% if execute %}{% for table in graph.sources.values() %}
union all select 1 from (select {{ table.columns | join(", ") }} from {{ table.relation_name }}) where false
{% endfor %}{% endif %}
"""
PROJECT = {
    "dbt_project.yml": "name: evals\nprofile: evals\nflags: {send_anonymous_usage_stats: false}\n",
    "profiles.yml": PROFILE,
    "models/sizes.sql": "select suite_id, count(*) as n from {{ source('runtype', 'cases') }} group by 1",
    "tests/every_column_exists.sql": EVERY_COLUMN_EXISTS,
}


def test_dbt_builds_on_the_sources_and_their_tests_pass(demo):
    shutil.copy(demo.file, ".")
    for name, text in PROJECT.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    shutil.copy(ROOT / "docs/dbt/sources.yml", "models")

    result = run_in("dbt", "dbt", "build", "--warn-error", "--no-version-check")

    assert result.returncode == 0
    assert "deprecat" not in result.stdout.lower()
    outcomes = json.loads(Path("target/run_results.json").read_text())["results"]
    passed = {outcome["unique_id"].split(".")[2] for outcome in outcomes if outcome["status"] == "pass"}
    assert {"every_column_exists", "source_unique_runtype_cases_case_id"} <= passed
    built = DuckDb(Path("runtype_demo.duckdb"))
    assert built.value("select sum(n) from marts.sizes") == built.value("select count(*) from cases") > 0
