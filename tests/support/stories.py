"""Many histories in one account, so that two syncs on each warehouse serve them all.

A story is a generator. It changes the account, may `yield SYNC` once and change it again, and then takes
`answers = yield` and checks them.
"""

from contextlib import ExitStack
from dataclasses import dataclass

import pytest
from dlt.common.runtime.run_context import switch_context

from runtype_evals.configuration import load_settings
from runtype_evals.demo.account import Account
from runtype_evals.demo.server import API_KEY, ApiServer
from runtype_evals.views import changed_cases, compare_runs, judge_runs
from runtype_evals.views.catalog import PUBLIC_VIEWS
from runtype_evals.warehouse.connection import open_warehouse

from . import warehouses

SYNC = "sync"


def numbered(count):
    return [f"case {number}" for number in range(count)]


def add_suite(account, cases, name="Suite", **fields):
    """`cases` is a list of names, or their number. They belong to five tenants in turn."""
    suite = account.add_suite(name, **fields)
    for number, case in enumerate(numbered(cases) if isinstance(cases, int) else cases):
        account.add_case(suite, case, f"tenant {number % 5}")
    return suite


def run_all(account, suite, failures, **options):
    """One run for each number, in which that many of the first cases fail."""
    return [account.run_suite(suite, numbered(count), **options) for count in failures]


@dataclass
class Answers:
    rows: dict  # every row of every view, and of `compared`, `changed` and `judged`

    def of(self, view, suite, columns, **conditions):
        """The columns of the suite's rows, oldest run first. A single column gives plain values."""
        names, wanted = columns.split(), {"suite_id": suite["id"], **conditions}
        rows = [row for row in self.rows[view] if all(row[name] == wanted[name] for name in wanted)]
        rows.sort(key=lambda row: (str(row.get("started_at")), str([row[name] for name in names])))
        return [tuple(row[name] for name in names) if names[1:] else row[columns] for row in rows]

    def findings(self, suite):
        """Apart from those that only inform."""
        found = self.of("suite_findings", suite, "finding severity")
        return [finding for finding, severity in found if severity != "info"]


def play(stories, kind, folder, request):
    """Returns each story, stopped before its checks, and the answers."""
    account = Account()
    account.chosen_pairs = []  # a story adds the pairs of runs that it wants compared
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.chdir(folder)
        patch.setenv("DLT_DATA_DIR", str(folder))
        switch_context(str(folder))
        if kind == "postgres":
            warehouse = warehouses.Postgres(request.getfixturevalue("postgres_server"))
            patch.setenv("DESTINATION__POSTGRES__CREDENTIALS", warehouse.url)
        elif kind == "snowflake":
            warehouse = stack.enter_context(warehouses.snowflake_emulator(patch))
        else:
            warehouse = warehouses.DuckDb(folder / "stories.duckdb")
        server = stack.enter_context(ApiServer(account))
        told = {story: story(account) for story in stories}
        waiting = [steps for steps in told.values() if next(steps) == SYNC]
        warehouse.sync(api_key=API_KEY, api_url=server.url)
        for steps in waiting:
            next(steps)
        warehouse.sync(api_key=API_KEY, api_url=server.url)
        rows = {view: warehouse.rows(f"select * from {view}") for view in PUBLIC_VIEWS}
        return told, Answers(rows | _chosen(warehouse, account.chosen_pairs))


def check(steps, answers):
    with pytest.raises(StopIteration):
        steps.send(answers)


def _chosen(warehouse, pairs):
    with (
        open_warehouse(load_settings(**warehouse.settings), read_only=True) as opened,
        opened.session() as sql,
    ):
        sql = sql
        return {
            "compared": compare_runs(sql, pairs),
            "changed": changed_cases(sql, pairs),
            "judged": judge_runs(sql, [run_id for run_id, _ in pairs]),
        }
