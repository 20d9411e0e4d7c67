"""Reads stored rows back, a page at a time, and says what the rules of `forget` change in them.

It only reads, in SQL that every destination understands. reconcile/rules.py does the judging.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any, NamedTuple

from ..reconcile.facts import Run
from ..reconcile.rules import Rules, expired_versions, run_of
from ..reconcile.sightings import SIGHTED_COLUMNS, sighting
from ..tables.bookkeeping import SYNC_RUNS
from ..tables.columns import LOAD_ID, TOMBSTONE, Column, Row, Table
from ..tables.current import CASES, GRADERS, LATEST_RUNS, SUITES
from ..tables.history import CASE_RESULTS, CASE_VERSIONS, RUN_TABLES, RUNS, SUITE_VERSIONS
from ..tables.log import SYNC_PROBLEMS
from ..tables.rules import FORGET_RULES
from .batch import ARROW_TYPES
from .catalog import OUR_TABLES
from .dataset import Dataset
from .sql import id_lists

# Rows in a page, by the column that divides the pages. A case can hold a whole conversation.
PAGE_ROWS = {"case_id": 1000, "run_id": 20_000}
_SIGHTINGS_AT_A_TIME = 50_000
_CASE_TABLES = (CASES, CASE_VERSIONS, GRADERS)

SuiteIds = Collection[str] | None  # None stands for all


class Change(NamedTuple):
    table: Table  # its `merge_key` has the columns by which stored rows are replaced
    size: int  # the rows that are deleted or altered
    removed: Collection[Any] = ()  # the values of the key's first column
    rows: Sequence[Row] = ()  # which come in their place


def find_their_cases(dataset: Dataset, rules: Rules, suite_ids: SuiteIds) -> None:
    """Tells the rules all that the tables know of whose each case is."""
    if not rules.people:
        return
    sizes = _sizes(dataset, (SUITES, SUITE_VERSIONS, CASES, CASE_VERSIONS, RUNS), "suite_id", suite_ids)
    for suites in _pages(sizes, _SIGHTINGS_AT_A_TIME):
        sightings = []
        for table, columns in SIGHTED_COLUMNS.items():
            if table is CASE_RESULTS:
                rows: Iterable[Row] = _distinct(dataset, table, columns, suites)
            elif table in _CASE_TABLES:
                pages = _pages(_sizes(dataset, [table], "case_id", suites), PAGE_ROWS["case_id"])
                by_case = replace(table, owner="case_id")
                rows = (row for page in pages for row in dataset.read_rows(by_case, columns, page))
            else:
                rows = dataset.read_rows(table, columns, suites)
            sightings += [sighting(table, row) for row in rows]
        rules.people.learn(sightings)


def deletions(dataset: Dataset, rules: Rules, suite_ids: SuiteIds) -> Iterator[Change]:
    """Of suites, then runs, then versions. Each kind may be loaded before the next is asked for."""
    for table in OUR_TABLES:
        if rules.suites and table is not FORGET_RULES:
            yield from _deletion(table, "suite_id", _sizes(dataset, [table], "suite_id", rules.suites))
    if not (rules.runs or rules.before):
        return
    run_ids = _sizes(dataset, (RUNS, SYNC_RUNS), "run_id", suite_ids)
    facts = dataset.read_rows(SYNC_RUNS, ["run_id", "suite_id", "started", "is_skipped"], run_ids)
    rows = dataset.read_rows(RUNS, ["run_id", "suite_id", "started_at"], run_ids)
    runs = [run_of(row) for row in (*facts, *rows)]
    forgotten = rules.runs | {run.run_id for run in runs if rules.forgets(run)}
    for table in (*RUN_TABLES, SYNC_PROBLEMS):
        sizes = _sizes(dataset, [table], "run_id", suite_ids)
        yield from _deletion(table, "run_id", {run_id: sizes[run_id] for run_id in forgotten & sizes.keys()})
    if followed := sum(row["run_id"] in forgotten and not row["is_skipped"] for row in facts):
        yield Change(SYNC_RUNS, followed)  # these rows stay, and the ledger marks them as skipped
    if rules.before:
        kept = [run_of(row) for row in rows if row["run_id"] not in forgotten]
        yield from _old_versions(dataset, rules.before, kept, suite_ids)


def alterations(dataset: Dataset, rules: Rules, suite_ids: SuiteIds) -> Iterator[Change]:
    """Of the rows that stay. Call `find_their_cases` first."""
    tables = [table for table in OUR_TABLES if table.content_columns]
    if rules.erases_content:
        yield from rewritten(dataset, rules.erase, [*tables, GRADERS], suite_ids)
    else:
        theirs = [suite for suite in rules.people.suite_ids if suite_ids is None or suite in suite_ids]
        of_suites = [table for table in (*tables, GRADERS) if dataset.has(table, "suite_id")]
        yield from rewritten(dataset, rules.erase, of_suites, theirs)
        if rules.runs or rules.before:
            yield from rewritten(dataset, rules.erase, [LATEST_RUNS], suite_ids)
    if rules.erases_content or rules.people:
        yield from rewritten(dataset, rules.erase, [SYNC_PROBLEMS], None)


def rewritten(
    dataset: Dataset,
    alter: Callable[[dict[Table, list[Row]]], None],
    tables: Iterable[Table],
    suite_ids: SuiteIds,
) -> Iterator[Change]:
    """Gives `alter` a run's or a case's rows together, and passes on those that it changes."""
    groups: dict[str, list[Table]] = {}
    for table in tables:
        if table.name in dataset.layout:
            column = "case_id" if table in _CASE_TABLES else (table.key or ["sync_id"])[0]
            groups.setdefault("run_id" if table in RUN_TABLES else column, []).append(table)
    for column, group in groups.items():
        sizes = _sizes(dataset, group, column, suite_ids if dataset.has(group[0], "suite_id") else None)
        wholes = {table: _as_stored(dataset, table, column) for table in group if sizes}
        for page in _pages(sizes, PAGE_ROWS.get(column, PAGE_ROWS["run_id"])):
            before = {
                table: dataset.read_rows(whole, [column.name for column in whole.stored_columns], page)
                for table, whole in wholes.items()
            }
            after = {table: [dict(row) for row in rows] for table, rows in before.items()}
            alter(after)
            for table, whole in wholes.items():
                yield from _difference(whole, before[table], after[table])


def tables_with_content(dataset: Dataset) -> list[Table]:
    tables = [table for table in OUR_TABLES if table.content_columns and table.name in dataset.layout]
    if not tables:
        return []
    probes = []
    with dataset.warehouse.session() as sql:
        for table in tables:
            names = [
                sql.escape_column_name(name) for name in table.content_columns if dataset.has(table, name)
            ]
            any_set = " or ".join(f"{name} is not null" for name in names) or "1 = 0"
            rows = f"select 1 as found from {dataset.name(sql, table)} where {any_set} limit 1"
            probes.append(f"select '{table.name}' from ({rows}) as probe")
        found = {row[0] for row in sql.execute_sql(" union all ".join(probes)) or ()}
    return [table for table in tables if table.name in found]


def _as_stored(dataset: Dataset, table: Table, owner: str) -> Table:
    """With the columns that a user has added, which would otherwise be lost from the rows that change."""
    ours = {column.name for column in (*table.stored_columns, TOMBSTONE)}
    added = []
    if dataset.layout[table.name] - ours:
        [found] = dataset.warehouse.columns_of([dataset.stored_name(table)]).values()
        added = [
            Column(name, hints["data_type"], "")
            for name, hints in found.items()
            if name not in ours and hints.get("data_type") in ARROW_TYPES
        ]
    return replace(table, columns=(*table.columns, *added), owner=owner, merge_key=table.key)


def _difference(table: Table, before: list[Row], after: list[Row]) -> Iterator[Change]:
    """Only the changed rows are replaced, along with any that share a key with one."""
    key_of = itemgetter(*(table.merge_key or [table.owner]))
    changed = [key_of(new) for old, new in zip(before, after, strict=True) if old != new]
    if keys := set(changed):
        rows = [row for row in after if key_of(row) in keys]
        yield Change(table, len(changed), {row[table.replaced_by] for row in rows}, rows)


def _deletion(table: Table, column: str, sizes: dict[str, int]) -> Iterator[Change]:
    if sizes:
        yield Change(replace(table, merge_key=(column,)), sum(sizes.values()), list(sizes))


def _old_versions(dataset: Dataset, before: float, kept: list[Run], suite_ids: SuiteIds) -> Iterator[Change]:
    first_runs = {run.suite_id: run.started for run in sorted(kept, key=lambda run: -run.started)}
    for table, key, current, users in (
        (SUITE_VERSIONS, "suite_id", SUITES, RUNS),
        (CASE_VERSIONS, "case_id", CASES, CASE_RESULTS),
    ):
        in_use = set(_sizes(dataset, [current], key, suite_ids))
        in_use.update(_sizes(dataset, [users], key, [run.run_id for run in kept], among="run_id"))
        columns, expired = list({"version_id", "suite_id", key, "updated_at", LOAD_ID.name}), []
        for page in _pages(_sizes(dataset, [table], "suite_id", suite_ids), PAGE_ROWS["run_id"]):
            versions = dataset.read_rows(table, columns, page)
            expired += expired_versions(versions, key, before, in_use, first_runs)
        yield from _deletion(table, "version_id", Counter(expired))


def _sizes(
    dataset: Dataset, tables: Iterable[Table], column: str, ids: SuiteIds, among: str = "suite_id"
) -> Counter[str]:
    """The number of rows for each value of the column, in all these tables together."""
    sizes = Counter[str]()
    for table in tables:
        if dataset.has(table, column):
            for value, rows in _select(dataset, table, [column], ids, among):
                if value is not None:
                    sizes[value] += int(rows)
    return sizes


def _distinct(dataset: Dataset, table: Table, columns: Sequence[str], suite_ids: SuiteIds) -> list[Row]:
    rows = _select(dataset, table, columns, suite_ids, "suite_id") if dataset.has(table, *columns) else ()
    return [dict(zip(columns, row, strict=False)) for row in rows]


def _select(dataset: Dataset, table: Table, columns: Sequence[str], ids: SuiteIds, among: str) -> list[Any]:
    """Each set of values that these columns have, and its number of rows."""
    found: list[Any] = []
    with dataset.warehouse.session() as sql:
        names = ", ".join(columns)
        query = f"select {names}, count(*) from {dataset.name(sql, table)}"
        if ids is None:
            return list(sql.execute_sql(f"{query} group by {names}") or ())
        for listed, some in id_lists(ids):
            found += sql.execute_sql(f"{query} where {among} in {listed} group by {names}", *some) or ()
    return found


def _pages(sizes: Counter[str], limit: int) -> Iterator[list[str]]:
    page, rows = list[str](), 0
    for value, size in sorted(sizes.items()):
        if page and rows + size > limit:
            yield page
            page, rows = [], 0
        page.append(value)
        rows += size
    if page:
        yield page
