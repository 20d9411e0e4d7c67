"""Forgotten text stays gone through edits, deploys, kills and stray loads, and nothing else is lost."""

import random
from contextlib import contextmanager
from datetime import timedelta
from itertools import count
from pathlib import Path

import dlt
import pytest
from dlt.destinations.impl.duckdb.sql_client import DuckDbSqlClient

from runtype_evals import runtype_evals_source
from runtype_evals.warehouse import erasure

from .support.changes import add_suites, populate
from .support.commands import answer_of, invoke
from .support.oracle import snapshot
from .test_destinations import OWN_ENVIRONMENT
from .test_forget import OTHERS, THEIRS, add_person, everything, others_text, run_with_text

pytestmark = pytest.mark.usefixtures("tables_only")


def shared_suite(account, person="ada"):
    suite = account.add_suite("Shared")
    hers = add_person(account, suite, f"{THEIRS} 0", THEIRS, endUser={"id": person})
    add_person(account, suite, f"{OTHERS} 0", OTHERS, endUser={"id": "bob"})
    run_with_text(account, suite)
    return suite, hers


def deploy(account, suite):
    for case in list(suite["cases"]):
        account.delete_case(suite, case)
        suite["cases"].append(case | {"id": account.new_id("evcase")})


def forget(db, *rule):
    return answer_of(db, "forget", *(rule or ("--end-user", "ada")), "--yes")["rules"][0]["rows"]


def own_pipeline(db):
    return dlt.pipeline("own", destination=dlt.destinations.duckdb(str(db.file)), dataset_name="runtype")


def assert_is_gone(db):
    assert THEIRS not in everything(db)
    assert [
        file for file in db.file.parent.glob(f"{db.file.name}*") if THEIRS.encode() in file.read_bytes()
    ] == []


@contextmanager
def statements(monkeypatch, before_each):
    execute = DuckDbSqlClient.execute_query

    def watched(client, query, *arguments, **options):
        before_each(query)
        return execute(client, query, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(DuckDbSqlClient, "execute_query", watched)
        yield


@contextmanager
def killed(db, monkeypatch, at_write):
    """Afterwards, puts the database's files back as they were just before its nth write."""
    files, writes, copies = [db.file, Path(f"{db.file}.wal")], count(), {}

    def copy(query):
        if query.lower().lstrip().startswith(("insert", "delete", "checkpoint")) and next(writes) == at_write:
            copies.update({file: file.read_bytes() for file in files if file.exists()})

    with statements(monkeypatch, copy):
        yield
    for file, content in copies.items():
        file.write_bytes(content)


def remove_her_id(account, suite):
    suite["cases"][0]["input"] = {"messages": [THEIRS]}


def change_the_default(account, suite):
    suite["identityDefaults"] = {"endUser": {"id": "carol"}}


@pytest.mark.parametrize("edit", [remove_her_id, change_the_default])
@pytest.mark.parametrize("is_rule_first", [True, False], ids=["then deployed", "deployed before"])
def test_her_case_is_known_after_losing_her_id_and_its_own(api, account, db, edit, is_rule_first):
    suite, _ = shared_suite(account)
    if edit is change_the_default:
        remove_her_id(account, suite)
        suite["identityDefaults"] = {"endUser": {"id": "ada"}}
    db.sync()
    if is_rule_first:
        forget(db)
    edit(account, suite)
    deploy(account, suite)
    run_with_text(account, suite)
    db.sync()

    assert bool(forget(db)) is not is_rule_first

    assert_is_gone(db)
    assert db.query("select count(*), count(error), count(distinct case_name) from case_results") == [
        (4, 2, 2)
    ]
    steps = "select count(*) from case_results join run_steps using (run_id) where record_name = case_name"
    assert db.value(steps) == 4


def test_an_id_that_is_a_number_is_followed_through_a_deploy(api, account, db):
    suite, hers = shared_suite(account, person=42)
    db.sync()
    forget(db, "--end-user", "42")
    hers["name"] = f"{THEIRS} anew"
    deploy(account, suite)
    run_with_text(account, suite)

    db.sync()

    assert_is_gone(db)


def test_a_case_that_is_renamed_run_and_deleted_between_two_syncs(api, account, db):
    suite, hers = shared_suite(account)
    db.sync()
    forget(db)
    hers["name"] = f"{THEIRS} anew"
    run_with_text(account, suite)
    account.delete_case(suite, hers)
    deploy(account, suite)

    db.sync()

    assert_is_gone(db)
    assert others_text(db)["tool_calls"] == 2


@pytest.mark.parametrize("loader", ["sync", "plain source"])
def test_a_case_that_becomes_hers_loses_its_history_at_once(api, account, db, loader):
    _, case = shared_suite(account, person="nobody yet")
    load = db.sync if loader == "sync" else lambda: own_pipeline(db).run(runtype_evals_source(history=True))
    load()
    assert forget(db) == {}
    case["input"] = {"messages": [THEIRS], "endUser": {"id": "ada"}}

    load()

    assert THEIRS not in everything(db)
    assert others_text(db)["case_results"] == 4


@pytest.mark.parametrize("loader", ["sync", "sync without history", "plain source"])
def test_the_next_load_erases_what_a_leftover_package_brought_back(api, account, db, loader):
    suite, _ = shared_suite(account)
    (pipeline := own_pipeline(db)).run(runtype_evals_source(history=True))
    dropped, kept = run_with_text(account, suite), run_with_text(account, suite)
    pipeline.extract(runtype_evals_source(history=True))
    forget(db)
    forget(db, "--run", dropped.id)
    pipeline.run()
    assert THEIRS in everything(db)

    if loader == "plain source":
        pipeline.run(runtype_evals_source(history=True))
    else:
        db.sync(history=loader == "sync")

    assert_is_gone(db)
    runs = {row["run_id"] for row in db.rows("select run_id from case_results where error is not null")}
    assert (dropped.id in runs, kept.id in runs) == (False, True)


def test_a_users_own_tables_and_columns_are_erased_and_kept(api, account, db):
    shared_suite(account)

    def load():
        source = runtype_evals_source(history=True)
        source.case_results.add_map(lambda rows: rows.append_column("team", [["support"] * len(rows)]))
        source.cases.apply_hints(table_name="runtype_cases")
        own_pipeline(db).run(source)

    load()
    forget(db)
    load()

    assert THEIRS.encode() not in db.file.read_bytes()
    assert db.query("select count(*), count(notes) from runtype_cases") == [(2, 1)]
    assert db.query("select count(team), count(error) from case_results") == [(2, 1)]


def test_rules_cost_an_ordinary_sync_no_reading_back(api, account, db, monkeypatch):
    suite, _ = shared_suite(account)
    db.sync()
    forget(db)
    run_with_text(account, suite)
    file, seen = db.file.stat().st_ino, []

    with statements(monkeypatch, seen.append):
        db.sync()
        db.sync()

    assert [query for query in seen if query.startswith("select") and "output_excerpt" in query] == []
    assert db.file.stat().st_ino == file
    assert_is_gone(db)


@pytest.mark.parametrize("way", ["no content", "rule first", "rule later"])
def test_an_error_that_quotes_an_input_is_shown_but_not_stored(api, account, db, way):
    suite, _ = shared_suite(account)
    db.sync(content=way != "no content")
    if way == "rule first":
        forget(db)
    add_suites(account, 1)
    api.reply(f"{suite['id']}$", 400, {"error": f"Invalid input: {THEIRS}"})

    assert THEIRS in str(db.sync(content=way != "no content").errors)
    if way == "rule later":
        forget(db)

    assert "answered 400" in db.value("select message from sync_problems where severity = 'error'")
    assert THEIRS not in db.value("select string_agg(message) from sync_problems")


def test_postgres_keeps_no_sample_of_a_table_that_a_rule_empties(api, account, postgres):
    suite, _ = shared_suite(account)
    postgres.sync()
    postgres.query("analyze")
    samples = f"select count(*) from pg_stats where concat(most_common_vals, histogram_bounds) ~ '{THEIRS}'"
    assert postgres.value(samples) > 0

    forget(postgres, "--suite", suite["id"])

    assert postgres.value(samples) == postgres.value("select count(*) from cases") == 0


@pytest.mark.parametrize(
    "warehouse",
    [
        "sqlite",
        pytest.param("mariadb", marks=pytest.mark.slow),
        pytest.param("ducklake", marks=OWN_ENVIRONMENT),
    ],
    indirect=True,
)
def test_other_destinations_forget_and_export_too(api, account, warehouse, db, tmp_path):
    account.clock -= timedelta(days=100)
    suite, hers = shared_suite(account)
    account.clock += timedelta(days=99)
    [dropped], kept = add_suites(account, 1, runs=1), run_with_text(account, suite)
    warehouse.sync()
    hers["notes"] = f"{THEIRS} too"
    warehouse.sync()

    for rule in (["--end-user", "ada"], ["--suite", dropped["id"]], ["--before", "30d"]):
        assert forget(warehouse, *rule)
    assert warehouse.sync(export=tmp_path / "out").problems == []

    assert THEIRS not in str(snapshot(warehouse))
    assert [file for file in tmp_path.glob("evals*") if THEIRS.encode() in file.read_bytes()] == []
    assert warehouse.query("select run_id, error from case_results where error is not null") == [
        (kept.id, OTHERS)
    ]
    invoke(db, "import", tmp_path / "out")
    assert snapshot(db) == snapshot(warehouse)


def test_before_deletes_a_version_whose_successor_has_the_same_date(api, account, db):
    account.clock -= timedelta(days=100)
    _, hers = shared_suite(account)
    db.sync()
    hers |= {"notes": "edited silently"}
    db.sync()

    forget(db, "--before", "30d")

    assert db.sync().problems == []
    assert db.query(f"select notes from case_versions where case_id = '{hers['id']}'") == [(hers["notes"],)]


def test_a_sync_names_the_versions_that_it_cannot_load_again(api, account, db):
    suite = populate(account)
    db.sync()
    db.query("delete from case_versions")
    assert db.sync().problems == []
    suite["cases"][0]["notes"] = "edited"
    db.sync()
    db.query("delete from case_versions")

    [problem] = db.sync().problems

    assert (problem.suite_id, problem.message[:41]) == (
        suite["id"],
        "At least 1 of its rows in `case_versions`",
    )


@pytest.mark.parametrize("at_write", [2, 5, 9, 14, 19])
def test_the_next_sync_finishes_a_forget_that_was_killed(api, account, db, monkeypatch, at_write):
    suite, _ = shared_suite(account)
    db.sync()
    account.delete_suite(suite)
    account.runs.clear()  # so the warehouse has the only copy
    db.sync()
    sizes, others = {table: len(rows) for table, rows in snapshot(db).items()}, others_text(db)

    with killed(db, monkeypatch, at_write):
        forget(db)
    assert db.value("select count(*) from _forget_rules where kind = 'unfinished'") == 1
    assert db.sync().problems == []

    assert_is_gone(db)
    assert ({table: len(rows) for table, rows in snapshot(db).items()}, others_text(db)) == (sizes, others)


class Story:
    """Random events. A case loses Ada's id, or its last known name, only once a sync could see it."""

    def __init__(self, dice, account, db, monkeypatch):
        self.dice, self.account, self.db, self.monkeypatch = dice, account, db, monkeypatch
        self.suites = [shared_suite(account)[0] for _ in range(2)]
        self.names, self.is_seen, self.forgotten_runs = count(1), False, set()
        self.pipeline = own_pipeline(db)
        self.sync()

    def her_case(self, suite):
        return self.dice.choice([case for case in suite["cases"] if case["notes"] == THEIRS] or [None])

    def add(self, suite):
        add_person(self.account, suite, f"{THEIRS} {next(self.names)}", THEIRS, endUser={"id": "ada"})
        self.is_seen = False

    def rename(self, suite):
        if case := self.her_case(suite):
            if not self.is_seen:
                self.sync()
            case["name"], self.is_seen = f"{THEIRS} {next(self.names)}", False

    def remove_id(self, suite):
        if case := self.her_case(suite):
            if not self.is_seen:
                self.sync()
            case["input"] = {"messages": [THEIRS]}

    def delete(self, suite):
        if case := self.her_case(suite):
            self.account.delete_case(suite, case)

    def deploy(self, suite):
        if not self.is_seen:
            self.sync()
        deploy(self.account, suite)
        self.is_seen = False

    def run(self, suite):
        run_with_text(self.account, suite)

    def sync(self, suite=None):
        assert self.db.sync().status == "ok"
        self.is_seen = True

    def kill_sync(self, suite):
        with killed(self.db, self.monkeypatch, self.dice.randrange(20)):
            self.db.sync()

    def leave_package(self, suite):
        if not self.pipeline.has_pending_data:
            self.pipeline.extract(runtype_evals_source(history=True))

    def load_package(self, suite=None):
        if self.pipeline.has_pending_data:
            self.pipeline.run()
            self.is_seen = False

    def forget_her(self, suite=None):
        with killed(self.db, self.monkeypatch, self.dice.randrange(40)):
            forget(self.db)

    def forget_run(self, suite):
        run = self.dice.choice(self.account.runs_of(suite["id"]))
        forget(self.db, "--run", run.id)
        self.forgotten_runs.add(run.id)


EVENTS = ["add", "rename", "remove_id", "delete", "deploy", "deploy", "run", "run", "run", "sync"]
EVENTS += ["kill_sync", "leave_package", "leave_package", "load_package", "forget_her", "forget_run"]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
def test_whatever_happens_her_words_are_gone_and_his_are_kept(api, account, db, monkeypatch, seed):
    dice = random.Random(seed)
    story = Story(dice, account, db, monkeypatch)
    monkeypatch.setattr(erasure, "PAGE_ROWS", 20)
    monkeypatch.setattr(erasure, "PAGE_CASES", 3)
    events = dice.choices(EVENTS, k=14)
    events.insert(dice.randrange(10), "forget_her")
    for event in events:
        getattr(story, event)(dice.choice(story.suites))
    if "ada" not in invoke(db, "forget", "--list"):
        forget(db)  # it was killed before it had stored the rule
    story.load_package()

    story.sync()

    assert_is_gone(db)
    runs = sorted(account.runs.keys() - story.forgotten_runs)
    for table, text in (
        ("case_results", "error"),
        ("run_steps", "error_message"),
        ("tool_calls", "error_message"),
    ):
        assert db.query(f"select run_id from {table} where {text} = '{OTHERS}' order by 1") == [*zip(runs)], (
            events
        )
    assert db.value("select count(*) from case_results") == sum(len(account.runs[run].cases) for run in runs)
    assert db.value(f"select count(*) from cases where notes = '{OTHERS}'") == 2
    assert db.query("select * from case_versions where name like 'BOB%' and notes is null") == []
