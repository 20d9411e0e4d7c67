"""When views are created and replaced, and what survives that."""

from uuid import uuid4

import dlt
import pytest

from runtype_evals import install_views, runtype_evals_source
from runtype_evals.errors import DestinationError, SettingsError
from runtype_evals.views import definitions, install
from runtype_evals.views.definitions import VIEWS

from .support.changes import populate

HEALTH = "select score, passed_cases, scored_cases, last_run_status from suite_health"


@pytest.fixture
def suite(api, account):
    suite = account.add_suite("Suite")
    for name in "abcde":
        account.add_case(suite, name)
    account.run_suite(suite, failing=["a"], aborted=["e"])
    return suite


@pytest.fixture
def upgrade(monkeypatch):
    """Stands for a release in which `suite_health` has gained a column."""

    def queries(*arguments):
        for name, query in definitions.view_queries(*arguments):
            yield name, f"select v.*, 7 as added from (\n{query}) as v" if name == "suite_health" else query

    return lambda: monkeypatch.setattr(install, "view_queries", queries)


def installed(warehouse):
    query = "select lower(table_name) from information_schema.views where lower(table_schema) = 'runtype'"
    return {name for (name,) in warehouse.query(query)}


def versions(postgres):
    """The transaction that last wrote each view."""
    rules = "pg_rewrite join pg_class on pg_class.oid = ev_class"
    where = "relnamespace = 'runtype'::regnamespace"
    return dict(postgres.query(f"select relname, pg_rewrite.xmin::text from {rules} where {where}"))


def test_an_idle_sync_costs_one_query(suite, warehouse, monkeypatch):
    warehouse.sync()
    statements = []

    def update_views(sql, tables):
        execute = sql.execute_sql
        with monkeypatch.context() as patch:
            patch.setattr(sql, "execute_sql", lambda *call: statements.append(call[0]) or execute(*call))
            install.update_views(sql, tables)

    monkeypatch.setattr("runtype_evals.warehouse.store.update_views", update_views)
    warehouse.sync()

    assert [statement.split()[0] for statement in statements] == ["select"]


def test_an_upgrade_keeps_the_views_that_users_built(suite, warehouse, upgrade):
    warehouse.sync(history=False)
    warehouse.query("create view runtype.mine as select score from runtype.suite_health")
    warehouse.sync()
    upgrade()
    warehouse.sync()

    assert warehouse.value("select added from suite_health") == 7
    assert warehouse.value("select score from mine") == 0.75


def test_postgres_replaces_only_what_changed_and_keeps_grants(suite, postgres, upgrade):
    role = f"analyst_{uuid4().hex}"
    postgres.sync()
    postgres.query(f"create role {role}; grant select on suite_health to {role}")
    before = versions(postgres)
    upgrade()
    postgres.sync()

    assert [name for name, version in versions(postgres).items() if version != before[name]] == [
        "suite_health"
    ]
    assert postgres.value(f"select has_table_privilege('{role}', 'suite_health', 'select')")


def test_postgres_views_that_another_role_owns_are_left_alone(suite, postgres, upgrade):
    role = f"second_{uuid4().hex}"
    postgres.sync()
    postgres.query(f"create role {role} login in role pg_read_all_data")
    before = versions(postgres)
    upgrade()

    destination = dlt.destinations.postgres(postgres.url.replace("loader", role))
    install_views(dlt.pipeline("second", destination=destination, dataset_name="runtype"))

    assert versions(postgres) == before


def test_suite_health_is_right_as_history_goes_on_and_off(suite, account, warehouse):
    warehouse.sync(history=False)
    assert installed(warehouse) == {"suite_health", "case_graders"}
    assert warehouse.query(HEALTH) == [(0.75, 3, 4, "completed")]

    run = account.start_run(suite)
    warehouse.sync()
    assert installed(warehouse) == set(VIEWS)
    assert warehouse.query(HEALTH) == [(0.75, 3, 4, "processing")]

    account.finish_run(run, failing=["a", "b", "c"])
    warehouse.sync(history=False)
    assert warehouse.query(HEALTH) == [(0.4, 2, 5, "completed")]

    account.start_run(suite)  # a newer score than history's exists, and this run hides it
    warehouse.sync(history=False)
    assert warehouse.query(HEALTH) == [(None, None, None, "processing")]


def test_suite_health_outlives_the_history_tables(suite, warehouse):
    warehouse.sync()
    warehouse.query("drop table case_results cascade")
    warehouse.sync(history=False)

    assert warehouse.query(HEALTH) == [(0.75, 3, 4, "completed")]


@pytest.mark.parametrize("dropped", ["table case_results", "view _run_facts"])
def test_what_was_dropped_comes_back(api, account, warehouse, dropped):
    populate(account)
    warehouse.sync()
    counts = " union all ".join(f"select '{view}', count(*) as n from {view}" for view in VIEWS)
    before = sorted(warehouse.query(counts))
    warehouse.query(f"drop {dropped} cascade")
    warehouse.sync()

    assert sorted(warehouse.query(counts)) == before


def test_each_dataset_has_its_own_views(suite, account, warehouse):
    warehouse.sync(history=False)
    account.add_suite("Second")
    warehouse.sync(dataset="Other-Team", history=False)

    assert warehouse.value("select count(*) from runtype.suite_health") == 1
    assert warehouse.value("select count(*) from other_team.suite_health") == 2


def test_a_duckdb_file_can_be_renamed(suite, db):
    db.sync()
    db.file = db.file.rename(db.file.with_name("copy.duckdb"))

    assert db.value("select total_cases from tenant_scores") == 4


def test_a_users_table_of_the_same_name_is_left_alone(suite, db):
    db.sync(history=False)
    db.query("create table run_summary as select 'mine' as note")

    with pytest.raises(DestinationError, match="the view run_summary can't be installed"):
        db.sync()

    assert db.value("select note from run_summary") == "mine"
    assert db.value("select count(*) from runs") == 1


@pytest.mark.parametrize("history", [False, True])
def test_the_plain_source_gets_the_views_too(suite, warehouse, history):
    pipeline = dlt.pipeline("runtype_evals", destination=warehouse.kind, dataset_name="runtype")
    pipeline.run(runtype_evals_source(history=history))
    install_views(pipeline)

    assert warehouse.query(HEALTH) == [(0.75, 3, 4, "completed")]
    assert ("judge_agreement" in installed(warehouse)) == history


def test_other_destinations_are_refused_by_name():
    with pytest.raises(SettingsError, match="not `dummy`"):
        install_views(dlt.pipeline("elsewhere", destination="dummy"))
