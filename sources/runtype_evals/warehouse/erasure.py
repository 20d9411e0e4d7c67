"""The SQL behind one rule of `forget`. reconcile/people.py has the same tests for rows that arrive later."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from ..reconcile.facts import State
from ..reconcile.people import EMAIL, FORGOTTEN_GRADERS, PERSONAL, Kind, Rule, Trace
from ..tables import DATA_TABLES
from ..tables.bookkeeping import SYNC_RUNS, SYNC_SUITES
from ..tables.columns import Table
from ..tables.current import CASES, CURRENT_TABLES, GRADERS, LATEST_RUNS, SUITES
from ..tables.history import (
    CASE_RESULTS,
    CASE_VERSIONS,
    GRADER_RESULTS,
    RUN_STEPS,
    RUN_TABLES,
    RUNS,
    SUITE_VERSIONS,
    TOOL_CALLS,
)
from ..tables.log import SYNC_PROBLEMS
from ..tables.rules import FORGET_RULES
from .adapters import dialect_of
from .catalog import OUR_TABLES
from .connection import SqlClient
from .dataset import Dataset

_NAME_KEY = "suite_id || '/' || md5(coalesce(case_name, ''))"
_UNREAD = {
    **dict.fromkeys(("scores", "results"), f"'{State.UNREAD}'"),
    **dict.fromkeys(("reason", "since", "next_try_at"), "null"),
    **{f"{table.name}_{part}": "null" for table in RUN_TABLES for part in ("load", "mark")},
    **{f"{table.name}_rows": "0" for table in RUN_TABLES},
    "is_skipped": "true",
}


class Change(NamedTuple):
    table: Table
    condition: str
    values: Mapping[str, str] | None = None  # None deletes the rows


def content_columns(dataset: Dataset, table: Table) -> list[str]:
    return [column.name for column in table.columns if column.is_content and dataset.has(table, column.name)]


def any_set(columns: list[str]) -> str:
    return f"({' or '.join(f'{name} is not null' for name in columns) or '1 = 0'})"


def assignments(values: Mapping[str, str]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in values.items())


def doubt_suites(dataset: Dataset, sql: SqlClient, condition: str) -> None:
    """An update leaves the receipts valid, so without this a sync would never write the rows again."""
    marks = {f"{one.name}_mark": f"'blanked ' || {one.name}_mark" for one in CURRENT_TABLES}
    if dataset.has(SYNC_SUITES):
        values = assignments(marks | {"listed_as": "null"})
        sql.execute_sql(f"update {dataset.name(sql, SYNC_SUITES)} set {values} where {condition}")


class Erasure:
    def __init__(self, dataset: Dataset, sql: SqlClient, rule: Rule) -> None:
        self._dataset, self._sql, self._rule = dataset, sql, rule
        self._dialect = dialect_of(sql)
        self._value = self._dialect.literal(rule.value)
        self._is_ours = f"kind = '{rule.kind}' and value = {self._value}"

    def count(self) -> dict[str, int]:
        """The rows that `apply` would change, by table."""
        queries = [
            f"select '{table.name}', count(*) from {self._name(table)} where {condition}"
            for table, condition, _ in self._changes()
        ]
        found = dict(self._select(" union all ".join(queries)) if queries else ())
        return {table.name: int(found[table.name]) for table in OUR_TABLES if found.get(table.name)}

    def traces(self) -> list[Trace]:
        found = self._select(self._traces()) if self._rule.kind in PERSONAL else []
        return [Trace(self._rule, *row) for row in found]

    def apply(self) -> None:
        for table, condition, values in self._changes():
            action = f"update {{}} set {assignments(values)}" if values else "delete from {}"
            self._sql.execute_sql(f"{action.replace('{}', self._name(table), 1)} where {condition}")

    def undo(self) -> None:
        """Removes the rule, and makes the next sync read again whatever it has kept out."""
        rules, runs = self._name(FORGET_RULES), self._dataset.has(SYNC_RUNS) and self._name(SYNC_RUNS)
        affected = f"suite_id in (select suite_id from {rules} where {self._is_ours})"
        affected = affected if self._rule.kind in PERSONAL else "1 = 1"
        doubt_suites(self._dataset, self._sql, affected)
        if runs and self._rule.kind in (*PERSONAL, Kind.CONTENT):
            marks = {f"{one.name}_mark": "null" for one in RUN_TABLES}
            self._sql.execute_sql(f"update {runs} set {assignments(marks)} where {affected}")
        elif runs:  # part of a latest run's row comes from its suite
            self._sql.execute_sql(f"update {runs} set latest_mark = null where is_skipped")
        self._sql.execute_sql(f"delete from {rules} where {self._is_ours}")

    def _changes(self) -> list[Change]:
        changes = {
            **dict.fromkeys(PERSONAL, self._of_person),
            Kind.CONTENT: self._of_content,
            Kind.SUITE: self._of_suite,
        }.get(self._rule.kind, self._of_runs)()
        return [change for change in changes if change.table.name in self._dataset.layout]

    def _of_content(self) -> Iterator[Change]:
        for table in DATA_TABLES:
            yield from self._blanking(table, "1 = 1")

    def _of_suite(self) -> Iterator[Change]:
        for table in OUR_TABLES:
            if table is not FORGET_RULES and self._dataset.has(table, "suite_id"):
                yield Change(table, f"suite_id = {self._value}")

    def _of_runs(self) -> Iterator[Change]:
        """`runs` is changed last, since the other conditions read it."""
        theirs = f"run_id = {self._value}"
        if self._rule.kind is Kind.BEFORE:
            seconds = datetime.fromisoformat(self._rule.value).timestamp()
            theirs = (
                f"run_id in (select run_id from {self._rows(RUNS)} as old where started_at < {self._moment} "
                f"union select run_id from {self._rows(SYNC_RUNS)} as old "
                f"where started > 0 and started < {seconds!r})"
            )
            yield from self._of_old_versions(theirs)
        yield from self._blanking(LATEST_RUNS, theirs)
        yield Change(SYNC_PROBLEMS, theirs)
        has_rows = " or ".join(f"{table.name}_rows > 0" for table in RUN_TABLES)
        yield Change(SYNC_RUNS, f"{theirs} and (not is_skipped or {has_rows})", _UNREAD)
        yield from (Change(table, theirs) for table in sorted(RUN_TABLES, key=lambda one: one is RUNS))

    def _of_old_versions(self, is_old_run: str) -> Iterator[Change]:
        """Those that a later version had replaced by then, or that nothing refers to any more."""
        for table, key, current, users in (
            (CASE_VERSIONS, "case_id", CASES, CASE_RESULTS),
            (SUITE_VERSIONS, "suite_id", SUITES, RUNS),
        ):
            replaced = (
                f"select old.version_id from {self._rows(table)} as old join {self._rows(table)} as later "
                f"on later.{key} = old.{key} and later.updated_at > old.updated_at "
                f"where later.updated_at < {self._moment}"
            )
            in_use = (
                f"select {key} from {self._rows(current)} as live union "
                f"select {key} from {self._rows(users)} as kept where not ({is_old_run})"
            )
            unused = (
                f"select old.version_id from {self._rows(table)} as old left join ({in_use}) as used "
                f"on used.{key} = old.{key} where used.{key} is null and old.updated_at < {self._moment}"
            )
            yield Change(table, f"version_id in ({replaced} union {unused})")

    def _of_person(self) -> Iterator[Change]:
        column, traces = self._rule.column, f"({self._traces()}) as traces"
        suites = f"suite_id in (select suite_id from {traces})"
        cases = f"case_id in (select case_id from {traces} where case_id is not null)"
        names = f"select suite_id || '/' || name_hash from {traces} where name_hash is not null"
        result = f"({cases} or ((case_id is null or {column} is null) and {_NAME_KEY} in ({names})))"
        marked = (
            f"(select run_id, result_index, case_name, case when {result} then 1 else 0 end as is_theirs "
            f"from {self._rows(CASE_RESULTS)} as results where {suites})"
        )
        others = f"(select run_id, case_name from {marked} as marked group by 1, 2 having max(is_theirs) = 0)"
        kept_steps = (
            f"(select steps.run_id, step_result_id from {self._rows(RUN_STEPS)} as steps join {others} "
            "as others on others.run_id = steps.run_id and others.case_name = steps.record_name)"
        )
        kept_results = f"(select run_id, result_index from {marked} as marked where is_theirs = 0)"

        def unless_in(table: Table, kept: str, key: str) -> str:
            same = f"kept.run_id = {table.name}.run_id and kept.{key} = {table.name}.{key}"
            return f"{suites} and not exists (select 1 from {kept} as kept where {same})"

        conditions = {
            CASES: cases,
            CASE_RESULTS: result,
            GRADER_RESULTS: unless_in(GRADER_RESULTS, kept_results, "result_index"),
            **{table: unless_in(table, kept_steps, "step_result_id") for table in (RUN_STEPS, TOOL_CALLS)},
        }
        for table in DATA_TABLES:
            columns = content_columns(self._dataset, table)
            values, has_content = dict.fromkeys(columns, "null"), any_set(columns)
            if table is GRADERS:
                yield Change(table, f"{cases} and config is not null", {"config": "null"})
            elif table is CASE_VERSIONS:
                stand_in = self._dialect.json_literal(FORGOTTEN_GRADERS)
                values["graders"] = f"case when graders is not null then {stand_in} end"
                has_graders = f"cast(graders as varchar) <> '{FORGOTTEN_GRADERS}'"
                yield Change(table, f"{cases} and ({has_content} or {has_graders})", values)
            elif EMAIL in columns:
                is_theirs = f"default_{column} = {self._value}"
                values[EMAIL] = f"case when {is_theirs} then null else {EMAIL} end"
                has_other = any_set([name for name in columns if name != EMAIL])
                yield Change(table, f"{suites} and ({has_other} or ({is_theirs} and {has_content}))", values)
            else:
                yield from self._blanking(table, conditions.get(table, suites))

    def _traces(self) -> str:
        """The query for each case that was ever theirs, under each name that it had."""
        column, value = self._rule.column, self._value
        cases, versions, results = map(self._rows, (CASES, CASE_VERSIONS, CASE_RESULTS))
        stored = f"(select * from {self._rows(FORGET_RULES)} as rules where {self._is_ours})"
        own = self._dialect.id_under("input", "endUser" if self._rule.kind is Kind.END_USER else "tenant")
        defaults = " union ".join(
            f"select suite_id from {self._rows(table)} as found where default_{column} = {value}"
            for table in (SUITES, SUITE_VERSIONS)
        )
        inherits = f"{own} is null and {any_set(['input', 'expected', 'notes'])} and suite_id in ({defaults})"
        return f"""
            select named.suite_id, named.case_id, md5(coalesce(name, '')) as name_hash
            from (
                select suite_id, case_id, name from {cases} as found
                union select suite_id, case_id, name from {versions} as found
                union select suite_id, case_id, case_name from {results} as found
            ) as named
            where case_id in (
                select case_id from {cases} as found where {column} = {value} or {own} = {value}
                union select case_id from {versions} as found where {own} = {value} or ({inherits})
                union select case_id from {results} as found where {column} = {value}
                union select case_id from {stored} as found
            )
            union select suite_id, case_id, md5(coalesce(case_name, '')) from {results} as found
            where {column} = {value} or (case_id is null and {column} is null and suite_id in ({defaults}))
            union select suite_id, null, null from ({defaults}) as found
            union select suite_id, case_id, name_hash from {stored} as found where suite_id is not null
        """

    def _blanking(self, table: Table, condition: str) -> Iterator[Change]:
        if columns := content_columns(self._dataset, table):
            yield Change(table, f"{condition} and {any_set(columns)}", dict.fromkeys(columns, "null"))

    def _rows(self, table: Table) -> str:
        """A table that isn't there reads as empty."""
        if table.name in self._dataset.layout:
            return self._name(table)
        return self._dialect.no_rows({column.name: column.data_type for column in table.columns})

    @property
    def _moment(self) -> str:
        return f"cast({self._value} as timestamptz)"

    def _name(self, table: Table) -> str:
        return self._dataset.name(self._sql, table)

    def _select(self, query: str) -> list[Any]:
        return [tuple(row) for row in self._sql.execute_sql(query) or ()]
