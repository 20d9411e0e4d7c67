"""What the emulator would let pass and Snowflake would not."""

import gzip
import json
import re

import pytest
from dlt.destinations.impl.snowflake.snowflake import SnowflakeLoadJob

from runtype_evals.tables import ALL_TABLES

from .support.changes import populate

# From "Reserved & limited keywords" in Snowflake's SQL reference.
RESERVED = """
account all alter and any as asof between by case cast check column connect connection constraint
create cross current current_date current_time current_timestamp current_user database delete distinct drop
else exists false following for from full grant group gscluster having ilike in increment inner insert
intersect into is issue join lateral left like localtime localtimestamp match_condition minus natural not null
of on or order organization qualify regexp revoke right rlike row rows sample schema select set some start
table tablesample then to trigger true try_cast union unique update using values view when whenever where
window with"""


def test_no_name_needs_quoting():
    names = {
        name for table in ALL_TABLES for name in (table.name, *(column.name for column in table.columns))
    }

    assert names.isdisjoint(RESERVED.split())
    assert all(re.fullmatch("[a-z_]+", name) for name in names)


def test_json_travels_unquoted_in_json_files_into_upper_case_variant_columns(
    api, account, snowflake, monkeypatch
):
    lines, run = [], SnowflakeLoadJob.run

    def read_then_run(job):
        if job.load_table_name == "cases":
            lines.extend(map(json.loads, gzip.open(job._file_path)))  # noqa: SIM115
        run(job)

    monkeypatch.setattr(SnowflakeLoadJob, "run", read_then_run)
    populate(account)

    snowflake.sync(history=False)

    assert [line["expected"] for line in lines if "expected" in line] == [{"text": "No."}]
    sent = "\n".join(snowflake.statements)
    assert re.search(r'COPY INTO "RUNTYPE_STAGING"."CASES"[^;]*?TYPE = \'JSON\'[^;]*?CASE_INSENSITIVE', sent)
    assert re.search(r'CREATE TABLE (IF NOT EXISTS )?"RUNTYPE"."CASES" \([^;]*?"INPUT" VARIANT', sent)
    assert sent.count("PUT '") == sent.count("REMOVE '")  # no rows stay behind in a stage
    assert snowflake.query("select expected:text::string as text from cases where expected is not null") == [
        ("No.",)
    ]


@pytest.mark.parametrize("filler", ["x", "\x01"], ids=["plain", "text that grows when escaped"])
def test_an_oversized_value_is_named_and_jams_nothing(api, account, snowflake, filler):
    suite = populate(account)
    case = account.add_case(suite, "huge", notes=filler * (17_000_000 // len(json.dumps(filler)[1:-1])))

    report = snowflake.sync(history=False)

    [problem] = report.errors
    assert f"`cases.notes` of {case['id']}" in problem.message
    assert snowflake.query("select notes, input is not null from cases where name = 'huge'") == [(None, True)]
    case["notes"] = "small again"
    assert snowflake.sync(history=False).status == "ok"
    assert snowflake.value("select notes from cases where name = 'huge'") == "small again"
