"""What the emulator would let pass and Snowflake would not."""

import gzip
import json
import re

import dlt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, Encoding, PrivateFormat

from runtype_evals.configuration import load_settings
from runtype_evals.errors import SettingsError
from runtype_evals.tables import ALL_TABLES
from runtype_evals.tables.current import CASES
from runtype_evals.warehouse.adapters import snowflake as adapter
from runtype_evals.warehouse.adapters.snowflake_client import _CopyJob
from runtype_evals.warehouse.connection import open_warehouse
from runtype_evals.warehouse.limits import fit_rows

from .support.changes import populate
from .support.oracle import assert_up_to_date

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
    lines, run = [], _CopyJob.run

    def read_then_run(job):
        if job.load_table_name == "cases":
            lines.extend(map(json.loads, gzip.open(job._file_path)))  # noqa: SIM115
        run(job)

    monkeypatch.setattr(_CopyJob, "run", read_then_run)
    populate(account)

    snowflake.sync(history=False)

    assert [line["expected"] for line in lines if "expected" in line] == [{"text": "No."}]
    sent = "\n".join(snowflake.statements)
    assert re.search(
        r'COPY INTO "RUNTYPE(_STAGING)?"."CASES"[^;]*?TYPE = \'JSON\'[^;]*?CASE_INSENSITIVE', sent
    )
    assert re.search(r'CREATE TABLE (IF NOT EXISTS )?"RUNTYPE"."CASES" \([^;]*?"INPUT" VARIANT', sent)
    assert sent.count("PUT '") == sent.count("PURGE = TRUE")  # no rows stay behind in a stage
    assert snowflake.query("select expected:text::string as text from cases where expected is not null") == [
        ("No.",)
    ]


def test_an_oversized_value_is_named_and_jams_nothing(api, account, snowflake, monkeypatch):
    monkeypatch.setattr(adapter, "MAX_TEXT_BYTES", 1000)
    monkeypatch.setattr(adapter, "MAX_ROW_BYTES", 5000)
    suite = account.add_suite("Large")
    cases = [
        account.add_case(suite, "1 fits", notes="x" * 1000, expected="x" * 3000),
        account.add_case(suite, "2 text", notes="é" * 501, expected="x"),
        account.add_case(suite, "3 grows when escaped", notes="\x01" * 900, expected="x"),
        account.add_case(suite, "4 json", notes="x", expected="x" * 5000),
    ]

    report = snowflake.sync(history=False)

    assert {re.search(r"`cases.(\w+)` of (\w+)", one.message).groups() for one in report.errors} == {
        ("notes", cases[1]["id"]),
        ("notes", cases[2]["id"]),
        ("expected", cases[3]["id"]),
    }
    nulls = "select notes is null, expected is null from cases order by name"
    assert snowflake.query(nulls) == [(False, False), (True, False), (True, False), (False, True)]
    for case in cases:
        case |= {"notes": "small again", "expected": "small again"}
    assert snowflake.sync(history=False).status == "ok"
    assert snowflake.query(nulls) == [(False, False)] * 4


def test_the_real_limits_admit_json_over_16_mb_and_no_such_text():
    row = {"case_id": "c", "suite_id": "s", "notes": "x" * (2**24 + 1), "input": f'"{"x" * 2**25}"'}

    [problem] = fit_rows(dlt.destinations.snowflake(), CASES, [row])

    assert "`cases.notes`" in problem.message
    assert (row["notes"], len(row["input"])) == (None, 2**25 + 2)


def test_the_plain_source_names_the_text_that_copy_turns_into_null():
    row = {"case_id": "c", "suite_id": "s", "notes": r"\N", "input": json.dumps(r"\N"), "name": r"\NN"}

    problems = fit_rows(dlt.destinations.snowflake(), CASES, [row])

    assert [problem.severity for problem in problems] == ["warning"] * 2
    assert (row["notes"], row["input"], row["name"]) == (None, None, r"\NN")


def test_a_sync_works_in_one_session_that_begins_after_the_lease_is_taken(api, account, snowflake):
    suite = populate(account)
    snowflake.sync()
    logins, statements = snowflake.emulator.logins, snowflake.statements

    for change, most_statements in ((lambda: None, 9), (lambda: account.run_suite(suite), 60)):
        change()
        logins.clear()
        assert snowflake.sync().status == "ok"

        lease, work = logins
        assert all("_SYNC_LEASE" in statements[position] for position in lease)
        assert lease[0] < work[0] < work[-1] < lease[-1]
        assert len(lease) + len(work) <= most_statements
    assert_up_to_date(snowflake, account)


def test_an_interrupt_leaves_no_open_transaction_for_the_next_commit(api, snowflake):
    with open_warehouse(load_settings(**snowflake.settings)) as warehouse, warehouse.lock():
        with pytest.raises(KeyboardInterrupt), warehouse.session() as client:  # noqa: SIM117
            with client.sql_client.begin_transaction():
                interrupted = client.sql_client.native_connection
                raise KeyboardInterrupt
        with warehouse.session() as client:
            assert client.sql_client.execute_sql("select 1") == [(1,)]
            assert interrupted.is_closed()


def test_check_names_the_grant_that_is_missing(api, snowflake):
    grants = snowflake.emulator.grants
    grants['"ANALYTICS"'] = [("USAGE", "LOADER"), ("CREATE SCHEMA", "SYSADMIN")]
    assert 'lacks CREATE SCHEMA on database "ANALYTICS"' in snowflake.check().detail

    snowflake.query("create schema runtype; create schema runtype_staging")
    grants['"RUNTYPE"'] = [("USAGE", "LOADER"), ("CREATE TABLE", "LOADER"), ("OWNERSHIP", "SYSADMIN")]
    assert 'lacks CREATE VIEW on schema "RUNTYPE"' in snowflake.check().detail

    grants['"RUNTYPE"'].append(("CREATE VIEW", "LOADER"))
    grants['"RUNTYPE_STAGING"'] = [("USAGE", "LOADER")]
    assert 'lacks CREATE TABLE on schema "RUNTYPE_STAGING"' in snowflake.check().detail

    grants['"RUNTYPE_STAGING"'].append(("CREATE TABLE", "LOADER"))
    assert snowflake.check().detail == "dataset runtype in snowflake exists"


def test_a_key_that_cannot_be_read_is_a_settings_error(api, snowflake, tmp_path, monkeypatch):
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(b"right")
    )
    (tmp_path / "key.p8").write_bytes(key)
    (tmp_path / "notes.txt").write_text("no key")

    def use(path, passphrase):
        monkeypatch.setenv("DESTINATION__SNOWFLAKE__CREDENTIALS__PRIVATE_KEY_PATH", path)
        monkeypatch.setenv("DESTINATION__SNOWFLAKE__CREDENTIALS__PRIVATE_KEY_PASSPHRASE", passphrase)

    for path, passphrase in [("none.p8", "right"), ("key.p8", "wrong"), ("key.p8", ""), ("notes.txt", "x")]:
        use(path, passphrase)
        with pytest.raises(SettingsError, match="private key can't be read"):
            snowflake.sync()
    use("key.p8", "right")
    assert snowflake.check().result == "ok"
