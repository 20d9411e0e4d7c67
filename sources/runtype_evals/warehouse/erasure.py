"""Reads stored rows back, a page at a time, and says what the rules of `forget` change in them.

It only reads, in SQL that every destination understands. reconcile/rules.py does the judging.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from operator import itemgetter
from typing import Any, NamedTuple

import pyarrow as pa

from ..reconcile.facts import Run
from ..reconcile.people import JUDGED_BY, PARENT_OF, People
from ..reconcile.rules import Rules, expired_versions, run_of
from ..reconcile.sightings import DEFINITIONS, sighting
from ..tables.bookkeeping import SYNC_RUNS
from ..tables.columns import LOAD_ID, Column, Row, Table
from ..tables.current import CASES, GRADERS, LATEST_RUNS, SUITES
from ..tables.history import CASE_RESULTS, CASE_VERSIONS, GRADER_RESULTS, RUN_TABLES, RUNS, SUITE_VERSIONS
from ..tables.log import SYNC_PROBLEMS
from ..tables.rules import FORGET_RULES
from .batch import ARROW_TYPES, to_arrow, to_rows
from .catalog import OUR_TABLES
from .dataset import Dataset
from .sql import id_lists

PAGE_ROWS = 50_000
PAGE_CASES = 1000  # a case can hold a whole conversation
WITH_CONTENT = [table for table in OUR_TABLES if table.content_columns]
# The column that divides a table into pages, where that isn't its owner.
_PAGED_BY = {CASES: "case_id", CASE_VERSIONS: "case_id", GRADERS: "case_id", SYNC_PROBLEMS: "sync_id"}

SuiteIds = Collection[str] | None  # None stands for all
Page = dict[Table, pa.Table]


class Change(NamedTuple):
    table: Table  # its `merge_key` has the columns by which stored rows are replaced
    size: int  # the rows that are deleted or altered
    removed: Collection[Any] = ()  # the values of the key's first column
    rows: pa.Table | None = None  # which come in their place, with the load ids that they had


def find_their_cases(dataset: Dataset, learners: Sequence[People], suite_ids: SuiteIds) -> None:
    """Tells each all that the tables know of whose each case is."""
    if not any(learners):
        return
    columns = JUDGED_BY[CASE_RESULTS]
    for suites in _pages(_sizes(dataset, (*DEFINITIONS, CASE_RESULTS), "suite_id", suite_ids), PAGE_ROWS):
        results = _count_by(dataset, CASE_RESULTS, columns, suites)
        sightings = [sighting(CASE_RESULTS, dict(zip(columns, values, strict=True))) for values in results]
        for page in _read_pages(
            dataset, {table: _as_stored(dataset, table) for table in DEFINITIONS}, suites
        ):
            sightings += [sighting(table, row) for table, rows in page.items() for row in to_rows(rows)]
        for people in learners:
            people.learn(sightings)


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
    forgotten = rules.runs | {row["run_id"] for row in (*facts, *rows) if rules.forgets(run_of(row))}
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
    tables = [*WITH_CONTENT, GRADERS]
    if rules.erases_content:
        yield from rewritten(dataset, rules.erase, tables, suite_ids)
    else:
        theirs = [suite for suite in rules.people.suite_ids if suite_ids is None or suite in suite_ids]
        of_suites = [table for table in tables if dataset.has(table, "suite_id")]
        yield from rewritten(dataset, rules.erase, of_suites, theirs, only_of=rules.people)
        if rules.runs or rules.before:
            yield from rewritten(dataset, rules.erase, [LATEST_RUNS], suite_ids)
    if rules.erases_content or rules.people:
        yield from rewritten(dataset, rules.erase, [SYNC_PROBLEMS], None)


def rewritten(
    dataset: Dataset,
    alter: Callable[[dict[Table, list[Row]]], None],
    tables: Iterable[Table],
    suite_ids: SuiteIds,
    only_of: People | None = None,
) -> Iterator[Change]:
    """Gives `alter` a run's or a case's rows together, and passes on those that it changes."""
    stored = {table: _as_stored(dataset, table) for table in tables}
    pages = _read_pages(dataset, stored, suite_ids)
    for page in _without_others(pages, only_of) if only_of else pages:
        before = {table: to_rows(rows) for table, rows in page.items()}
        alter(after := {table: [dict(row) for row in rows] for table, rows in before.items()})
        for table in page:
            key = stored[table].merge_key
            key_of = itemgetter(*key)
            changed = [
                key_of(new) for old, new in zip(before[table], after[table], strict=True) if old != new
            ]
            if keys := set(changed):
                rows = [row for row in after[table] if key_of(row) in keys]  # unchanged ones can share a key
                removed = {row[key[0]] for row in rows}
                yield Change(
                    stored[table], len(changed), removed, pa.Table.from_pylist(rows, page[table].schema)
                )


def _without_others(pages: Iterable[Page], people: People) -> Iterator[Page]:
    """Most of a shared suite's history is other people's, and making Python rows of it would be slow."""

    @cache  # the same cases come in run after run
    def keeps(table: Table, values: tuple[Any, ...]) -> bool:
        return people.keeps(table, dict(zip(JUDGED_BY[table], values, strict=True)))

    for page in pages:
        for child, parent in PARENT_OF.items():
            if parent not in page:
                continue
            judged = zip(*(page[parent][name].to_pylist() for name in JUDGED_BY[parent]), strict=True)
            is_kept = pa.array([keeps(parent, values) for values in judged], pa.bool_())
            key = list(parent.key)
            # A stray load can double a row, and rows with the same key are replaced together.
            verdicts = page[parent].select(key).append_column("kept", is_kept)
            by_key = verdicts.group_by(key, use_threads=False).aggregate([("kept", "all")])
            untouched = by_key.filter(by_key["kept_all"])
            for table in {parent, child} & page.keys():
                page[table] = page[table].join(untouched, key, join_type="left anti", use_threads=False)
        yield page


def _read_pages(dataset: Dataset, stored: dict[Table, Table], suite_ids: SuiteIds) -> Iterator[Page]:
    """`stored` has `_as_stored` of each table. Those that are divided by the same column share pages."""
    groups = defaultdict[str, list[Table]](list)
    for table in stored:
        groups[stored[table].owner].append(table)
    for column, tables in groups.items():
        sizes = _sizes(dataset, tables, column, None if column == "agent_id" else suite_ids)
        for ids in _pages(sizes, PAGE_CASES if column == "case_id" else PAGE_ROWS):
            names = {table: [column.name for column in stored[table].stored_columns] for table in tables}
            yield {table: dataset.read(stored[table], names[table], ids) for table in tables}


def _as_stored(dataset: Dataset, table: Table) -> Table:
    """With the columns that a user has added, which would otherwise be lost from the rows that change."""
    ours, added = {column.name for column in table.loaded_columns}, []
    if dataset.layout.get(table.name, ours) - ours:
        [found] = dataset.warehouse.columns_of([dataset.stored_name(table)]).values()
        added = [
            Column(name, hints["data_type"], "")
            for name, hints in found.items()
            if name not in ours and hints.get("data_type") in ARROW_TYPES
        ]
    owner = _PAGED_BY.get(table, table.owner)
    key = CASE_RESULTS.key if table is GRADER_RESULTS else table.key  # so that it can't reach another run
    return replace(table, columns=(*table.columns, *added), owner=owner, merge_key=key or (owner,))


def _deletion(table: Table, column: str, sizes: dict[str, int]) -> Iterator[Change]:
    if sizes:
        yield Change(replace(table, merge_key=(column,)), sum(sizes.values()), sizes, to_arrow(table, []))


def _old_versions(dataset: Dataset, before: float, kept: list[Run], suite_ids: SuiteIds) -> Iterator[Change]:
    first_runs = {run.suite_id: run.started for run in sorted(kept, key=lambda run: -run.started)}
    for table, key, current, users in (
        (SUITE_VERSIONS, "suite_id", SUITES, RUNS),
        (CASE_VERSIONS, "case_id", CASES, CASE_RESULTS),
    ):
        in_use = set(_sizes(dataset, [current], key, suite_ids))
        in_use.update(_sizes(dataset, [users], key, [run.run_id for run in kept], among="run_id"))
        columns, expired = list({"version_id", "suite_id", key, "updated_at", LOAD_ID.name}), []
        for suites in _pages(_sizes(dataset, [table], "suite_id", suite_ids), PAGE_ROWS):
            versions = dataset.read_rows(table, columns, suites)
            expired += expired_versions(versions, key, before, in_use, first_runs)
        yield from _deletion(table, "version_id", Counter(expired))


def _sizes(
    dataset: Dataset, tables: Iterable[Table], column: str, ids: SuiteIds, among: str = "suite_id"
) -> Counter[str]:
    """The number of rows for each value of the column, in all these tables together."""
    counts = sum((_count_by(dataset, table, [column], ids, among) for table in tables), Counter())
    return Counter({value: rows for (value,), rows in counts.items() if value is not None})


def _count_by(
    dataset: Dataset, table: Table, columns: Sequence[str], ids: SuiteIds, among: str = "suite_id"
) -> Counter[tuple[Any, ...]]:
    """Each set of values that these columns have, and its number of rows."""
    counts = Counter[tuple[Any, ...]]()
    if dataset.has(table, *columns):
        names = ", ".join(columns)
        conditions = (
            [("", ())]
            if ids is None
            else [(f"where {among} in {listed}", some) for listed, some in id_lists(ids)]
        )
        with dataset.warehouse.session() as sql:
            for where, parameters in conditions:
                query = f"select {names}, count(*) from {dataset.name(sql, table)} {where} group by {names}"
                for *values, rows in sql.execute_sql(query, *parameters) or ():
                    counts[tuple(values)] += int(rows)
    return counts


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
