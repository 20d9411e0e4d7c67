"""What `forget` erases stays out, and nothing else is lost."""

import json
import shutil
from datetime import timedelta

import dlt
import duckdb
import pytest
from dlt.common.versioned_state import decompress_state
from filelock import FileLock
from pyarrow import parquet

from runtype_evals import runtype_evals_source
from runtype_evals.warehouse.adapters import duckdb_copy
from runtype_evals.warehouse.catalog import OUR_TABLES

from .support.api import history_requests
from .support.changes import add_suites, populate, review
from .support.commands import answer_of, invoke
from .support.oracle import CURRENT, HISTORY, assert_has_history, assert_up_to_date, snapshot
from .support.warehouses import ON_EACH_WAREHOUSE
from .test_no_content import SECRET, fill_with_secrets
from .test_stored_formats import unpack

ADA = "ada's {id}, 100%s\\"  # an id is the user's own text
THEIRS, OTHERS = "ADA-SAID", "BOB-SAID"
RUN_TABLES = HISTORY[:6]
CALL = {"toolExecutionId": "call", "toolName": "search", "status": "failed", "executionTimeMs": 1}
CALL |= {"executedAt": "2026-01-05T09:00:00Z"}


def add_person(account, suite, name, text, **identity):
    fields = {"input": {"messages": [text], **identity}, "expected": {"text": text}, "notes": text}
    graders = [{"kind": "ai", "criteria": text}]
    return account.add_case(suite, name, **fields, graders=graders, novel=text)


def run_with_text(account, suite):
    """Each case's text turns up wherever a run can repeat it."""
    run = account.run_suite(suite, failing=[case["name"] for case in suite["cases"]])
    for case, result, [step] in zip(suite["cases"], run.cases, run.steps.values(), strict=True):
        text = case["notes"]
        result |= {"error": text, "outputExcerpt": text, "novel": text}
        result["outcomes"][0] |= {"evidence": [text], "novel": text}
        step |= {"errorMessage": text, "toolCalls": [CALL | {"errorMessage": text}]}
    untied = step | {"stepResultId": f"untied_{run.id}", "recordName": "Record 7", "errorMessage": THEIRS}
    run.steps["untied"] = [untied | {"toolCalls": [CALL | {"errorMessage": THEIRS}]}]
    run.eval_config = {"prompt": THEIRS}
    return run


def everything(db):
    """Every table of ours, those in staging and dlt's state."""
    ours = {table.name for table in OUR_TABLES}
    staged = [f"runtype_staging.{name}" for name in db.table_names("runtype_staging") & ours]
    stored = (
        db.query("select state from _dlt_pipeline_state") if "_dlt_pipeline_state" in db.table_names() else []
    )
    states = [decompress_state(state) for (state,) in stored]
    return str([snapshot(db, [*db.table_names() & ours, *staged]), states])


def others_text(db):
    tables = snapshot(db)
    tables["runs"] = [row["case_errors"] for row in tables["runs"]]  # whose error is the first can change
    return {table: str(rows).count(OTHERS) for table, rows in tables.items()}


def scores(db):
    return db.query("select run_id, result_index, case_id, passed from case_results order by 1, 2")


@ON_EACH_WAREHOUSE
@pytest.mark.slow
def test_a_forgotten_person_stays_out_whatever_happens_next(api, account, warehouse, tmp_path):
    shared = account.add_suite("Shared")
    early = add_person(account, shared, "early", THEIRS, endUser={"id": ADA})
    add_person(account, shared, "bob's", OTHERS, endUser={"id": "bob"})
    never_ran = add_person(account, account.add_suite("Draft"), "draft", THEIRS, endUser={"id": ADA})
    own = account.add_suite("Own", identityDefaults={"endUser": {"id": ADA, "email": THEIRS}})
    gone = add_person(account, own, "deleted before any sync", THEIRS)
    add_person(account, own, "by default", THEIRS)
    add_person(account, own, "guest", OTHERS, endUser={"id": "bob"})
    for suite in (shared, own):
        run_with_text(account, suite)
    account.delete_case(own, gone)
    warehouse.sync()
    early |= {"name": "renamed", "updatedAt": account.tick()}
    account.suites[never_ran["suiteId"]]["cases"].clear()
    warehouse.sync(export=tmp_path / "out")
    before, others, kept_scores = snapshot(warehouse), others_text(warehouse), scores(warehouse)

    shown = answer_of(warehouse, "forget", "--end-user", ADA)
    assert snapshot(warehouse) == before
    done = answer_of(warehouse, "forget", "--end-user", ADA, "--yes", "--export", tmp_path / "out")

    assert done["rules"] == shown["rules"]
    assert (done["rules"][0]["rows"]["cases"], done["rules"][0]["rows"]["run_steps"]) == (2, 5)
    assert THEIRS not in everything(warehouse)
    assert (others_text(warehouse), scores(warehouse)) == (others, kept_scores)
    exported = str([parquet.read_table(file).to_pylist() for file in (tmp_path / "out").glob("*.parquet")])
    assert (THEIRS in exported, OTHERS in exported) == (False, True)

    later = add_person(account, shared, "later", THEIRS, endUser={"id": ADA})
    run_with_text(account, shared)
    assert warehouse.sync().status == "ok"
    assert THEIRS not in everything(warehouse)
    others = others_text(warehouse)
    for case in (early, later):  # now nothing in Runtype says whose their results are
        account.delete_case(shared, case)
    for table in RUN_TABLES:
        warehouse.query(f"delete from {table}")
    assert warehouse.sync(full_refresh=True).status == "ok"
    assert THEIRS not in everything(warehouse)
    assert others_text(warehouse) == others
    assert others["tool_calls"] == others["run_steps"] == 3

    answer_of(warehouse, "forget", "--end-user", ADA, "--undo", "--yes")
    warehouse.sync(recheck_after="1d")
    assert_has_history(warehouse, account)
    assert warehouse.query("select notes from cases where name = 'by default'") == [(THEIRS,)]
    assert answer_of(warehouse, "forget", "--list") == {"rules": []}


@ON_EACH_WAREHOUSE
@pytest.mark.slow
def test_runs_and_suites_stay_deleted_and_come_back_on_undo(api, account, warehouse):
    account.clock -= timedelta(days=100)
    idle, busy, dropped = add_suites(account, 3, runs=2)
    review(account.runs_of(busy["id"])[0], "agree")
    warehouse.sync()
    busy["cases"][0] |= {"notes": "edited", "updatedAt": account.tick()}
    account.clock += timedelta(days=95)
    kept, latest = account.run_suite(busy), account.run_suite(busy)
    api.reply(f"{latest.id}/results", 400, {"error": "Broken for ever"})
    assert f"forget --run {latest.id}" in str(warehouse.sync().errors)

    for rule in (["--run", latest.id], ["--suite", dropped["id"]], ["--before", "30d"]):
        assert answer_of(warehouse, "forget", *rule, "--yes")["rules"][0]["rows"]
    assert warehouse.query("select * from sync_backlog") == []
    assert warehouse.query("select finding from suite_findings") == []
    api.take_requests()

    assert warehouse.sync(full_refresh=True).problems == []
    assert {path.split("/")[-2] for path in history_requests(api.requests) if "?" not in path} == {kept.id}
    inventory = snapshot(warehouse)
    assert {row["run_id"] for table in RUN_TABLES for row in inventory[table]} == {kept.id}
    assert {row["suite_id"] for row in inventory["suites"]} == {idle["id"], busy["id"]}
    assert [row["notes"] for row in inventory["case_versions"] if row["suite_id"] == busy["id"]] == ["edited"]
    assert warehouse.query("select finding from suite_findings") == []
    others = [
        name for name in warehouse.table_names() & {one.name for one in OUR_TABLES} if "rules" not in name
    ]
    assert dropped["id"] not in str(snapshot(warehouse, others))

    api.heal()
    for rule in answer_of(warehouse, "forget", "--list")["rules"]:
        answer_of(warehouse, "forget", f"--{rule['kind']}", rule["value"], "--undo", "--yes")
    assert warehouse.sync(recheck_after="1d").problems == []
    assert_up_to_date(warehouse, account)


def test_a_run_waits_while_its_suite_cannot_say_whose_its_cases_are(api, account, db, pass_hours):
    suite = populate(account)
    db.sync()
    answer_of(db, "forget", "--end-user", ADA, "--yes")
    add_person(account, new := suite | {"cases": []}, "new", THEIRS, endUser={"id": ADA})
    run = run_with_text(account, new)
    suite["cases"] += new["cases"]
    api.reply(f"{suite['id']}$", 400, {"error": "Broken"})
    pass_hours(25)  # so that the run list is read

    assert db.sync().status == "partial"
    assert db.query("select run_id, reason from sync_backlog") == [(run.id, "unread")]
    api.heal()
    assert db.sync().status == "ok"

    assert db.value(f"select count(*) from case_results where run_id = '{run.id}'") == 1
    assert THEIRS.encode() not in db.file.read_bytes()
    assert THEIRS not in everything(db)


def test_the_plain_source_keeps_to_the_rules_through_a_refresh(api, account, db):
    suite, dropped = account.add_suite("Shared"), account.add_suite("Dropped")
    add_person(account, suite, "acme's", THEIRS, tenant={"id": "acme"})
    add_person(account, suite, "bob's", OTHERS, tenant={"id": "other"})
    old, _ = run_with_text(account, suite), run_with_text(account, suite)
    pipeline = dlt.pipeline("own", destination=dlt.destinations.duckdb(str(db.file)), dataset_name="runtype")
    pipeline.run(runtype_evals_source(history=True))
    for rule in (["--tenant", "acme"], ["--run", old.id], ["--suite", dropped["id"]]):
        answer_of(db, "forget", *rule, "--yes")
    later = add_person(account, suite, "later", THEIRS, tenant={"id": "acme"})
    run_with_text(account, suite)
    pipeline.run(runtype_evals_source(history=True))
    account.delete_case(suite, later)

    pipeline.run(runtype_evals_source(history=True), refresh="drop_sources")

    assert THEIRS not in everything(db)
    assert db.query("select name from suites") == [("Shared",)]
    assert db.query("select count(*), count(output_excerpt) from case_results") == [(5, 2)]


def test_the_duckdb_file_keeps_no_trace_and_all_that_is_the_users_own(
    api, account, db, tmp_path, monkeypatch
):
    fill_with_secrets(api, account)
    db.sync()
    db.query("""
        create schema mine; create type mine.plan as enum ('free'); create sequence mine.ids;
        create table mine.teams (id int primary key default nextval('mine.ids'), plan mine.plan);
        create table mine.members (team int references mine.teams (id));
        create table mine.staff (id int primary key, boss int references mine.staff (id), twice as (2 * id));
        create table mine.desks (owner int references mine.staff (id));
        insert into mine.staff values (3, null); insert into mine.staff values (2, 3);
        insert into mine.staff values (1, 2); insert into mine.desks values (1);
        insert into mine.teams (plan) values ('free'); insert into mine.members values (1);
        create view mine.joined as select name from runtype.suites, mine.members;
        create macro mine.twice(x) as 2 * x; comment on table mine.teams is 'Ours'
    """)
    db.file.chmod(0o640)
    catalog = """select table_name, column_name, comment from duckdb_columns()
        where schema_name in ('mine', 'runtype') order by all"""
    described = db.query(catalog)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(duckdb_copy.shutil, "copymode", interrupt)
        assert "Run the command again" in invoke(db, "forget", "--content", "--yes", exit_code=1)
    assert SECRET.encode() in db.file.read_bytes()

    assert db.sync().status == "ok"

    assert "is a rule already" in invoke(db, "forget", "--content")
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert [file for file in files if SECRET.encode() in file.read_bytes()] == []
    assert [row for row in db.query(catalog) if row[0] != "_forget_rules"] == described
    assert db.query("select name, mine.twice(nextval('mine.ids')) > 2 from mine.joined") == [
        ("Private", True)
    ]
    assert db.query("from mine.staff order by id") == [(1, 2, 2), (2, 3, 4), (3, None, 6)]
    assert db.query("from mine.desks") == [(1,)]
    assert db.value("select comment from duckdb_tables() where table_name = 'teams'") == "Ours"
    assert db.value("select tags['storage_version'] from duckdb_databases() where not internal") == "v1.0.0+"
    assert db.file.stat().st_mode & 0o777 == 0o640
    assert db.sync(full_refresh=True).status == "ok"
    assert SECRET not in everything(db)


def test_an_unmigrated_dataset_is_upgraded_and_erased_without_a_key(db, tmp_path):
    unpack("format_1_troubled", tmp_path)
    for file in sorted(tmp_path.glob("*.duckdb")):  # one from `sync`, and one from the plain source
        old = type(db)(file)
        with duckdb.connect(file) as connection:  # a type that DuckDB 1.0 lacks
            connection.execute("create table mine as select 1::variant as value")
        kept, as_found = scores(old), shutil.copy(file, tmp_path / "as found")
        assert answer_of(old, "forget", "--before", "2020-01-01")["rules"][0]["rows"] == {}
        assert "cases" in answer_of(old, "forget", "--tenant", "tenant_a")["rules"][0]["rows"]
        assert file.read_bytes() == as_found.read_bytes()

        answer_of(old, "forget", "--content", "--yes")

        assert scores(old) == kept
        assert old.query(
            "select count(output_excerpt), (select count(*) from main.mine) from case_results"
        ) == [(0, 1)]
        assert "ledgers" not in everything(old)
        assert old.value("select count(*) from run_summary where track like 'model:%'") == 1


def test_mistakes_are_named_and_change_nothing(api, account, db):
    assert "Nothing has been synced" in invoke(db, "forget", "--content", "--yes", exit_code=1)
    assert not db.file.exists()
    populate(account)
    db.sync(history=False)
    before = snapshot(db, CURRENT)

    for arguments, message in (
        ([], "exactly one of"),
        (["--suite", "a", "--before", "90d"], "exactly one of"),
        (["--end-user", " "], "is blank"),
        (["--before", "90"], "write an age"),
        (["--before", "2999-01-01"], "in the future"),
        (["--undo", "--run", "a"], "no rule `--run a`"),
        (["--list", "--content"], "takes no rule"),
    ):
        assert message in invoke(db, "forget", *arguments, "--yes", exit_code=2)
    for flag in ("--end-user", "--run", "--suite"):
        assert f"{flag} typo matches nothing" in invoke(db, "forget", flag, "typo")
    with FileLock(f"{db.file}.runtype.lock"):
        assert "Another sync" in invoke(db, "forget", "--content", "--yes", "--max-wait", "0", exit_code=1)

    assert snapshot(db, CURRENT) == before
    assert json.loads(invoke(db, "forget", "--list", "--json")) == {"rules": []}
