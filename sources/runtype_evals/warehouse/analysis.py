"""Brings the stored analysis up to date, and gives the commands a suite's analysis as it stands."""

from collections.abc import Collection, Iterable, Iterator, Mapping

import pyarrow as pa

from ..analysis.arrays import positions_in
from ..analysis.checksums import checksums
from ..analysis.history import Histories
from ..analysis.rows import rows_of
from ..analysis.runs import same_alias
from ..analysis.suite import Analysis, analyse
from ..tables.analysis import ANALYSIS_RECEIPTS, ANALYSIS_TABLES, CHECKSUM, DERIVED_TABLES
from ..tables.columns import Table
from ..tables.deployments import ALIAS_PERIODS, DEPLOYMENTS
from ..tables.history import RUNS
from ..text import shortened
from .analysis_receipts import SuiteState, Tally, read_outdated, read_receipts
from .batch import Batch, to_arrow
from .connection import SqlClient
from .dataset import Dataset
from .history import read_histories, read_live_versions
from .loading import load
from .sql import id_lists, union_all

_ALIASES_SHOWN = 5
_IN_DOUBT = -1  # as a receipt's number of runs, which the view `suite_findings` then finds wrong
_DEFAULT_ALIAS = "live"


def update_analysis(dataset: Dataset, live_alias: str, *, is_audited: bool = False) -> None:
    """`is_audited` says that the runs' receipts were just checked."""
    batch = Batch()
    with dataset.warehouse.session() as sql:
        for table in DERIVED_TABLES:
            if not dataset.has(table):
                batch.part(table)
                if table.name in dataset.layout:  # it has lost a column
                    sql.truncate_tables(table.name)
        outdated = read_outdated(dataset, sql, live_alias, is_audited)
        stored = {table: _stored_tallies(dataset, sql, table, outdated) for table in ANALYSIS_TABLES}
    # No new load shows that these are behind, as after a change of `live_alias` or of the release.
    if unnoticed := {suite_id: state for suite_id, state in outdated.items() if state.looks_current}:
        load(dataset, _receipts(unnoticed, runs=_IN_DOUBT))
    for state in outdated.values():
        state.stored = {}

    sizes = {suite_id: state.size for suite_id, state in outdated.items() if state.sources}
    live_versions = {suite_id: state.live_version for suite_id, state in outdated.items()}
    for histories in read_histories(dataset, sizes, live_versions):
        if batch.is_full():
            load(dataset, batch)
        for table, rows in _analyse(histories, live_alias):
            _add_changes(batch, table, rows, stored[table], outdated)
    for table, left_over in stored.items():
        if left_over:
            batch.part(table).replace(list(left_over), to_arrow(table, []))
    load(dataset, batch)
    if outdated:  # last and on their own, so that a suite stays `stale` until all its rows are there
        load(dataset, _receipts(outdated))


def doubt_analysis(dataset: Dataset, sql: SqlClient, suite_ids: Iterable[str]) -> None:
    """Call it after altering their rows, which their counts and loads would not show."""
    statement = f"update {dataset.name(sql, ANALYSIS_RECEIPTS)} set runs = {_IN_DOUBT} where suite_id in "
    for listed, some in id_lists(suite_ids):
        sql.execute_sql(statement + listed, *some)


def read_analyses(dataset: Dataset, suite_ids: Collection[str]) -> Iterator[Analysis]:
    """Worked out afresh from the tables, with the `live_alias` of the last sync. It only reads."""
    with dataset.warehouse.session() as sql:
        live_alias = stored_live_alias(dataset, sql)
        query = f"select suite_id, 2 * sum(total_cases) from {dataset.name(sql, RUNS)} group by suite_id"
        found = sql.execute_sql(query) if RUNS.name in dataset.layout else None
        sizes = {row[0]: int(row[1] or 0) for row in found or ()}
        live_versions = read_live_versions(dataset, sql, live_alias)
    sizes = {suite_id: sizes.get(suite_id, 0) for suite_id in suite_ids}
    for histories in read_histories(dataset, sizes, live_versions):
        yield from analyse(histories, live_alias)


def stored_live_alias(dataset: Dataset, sql: SqlClient, default: str = _DEFAULT_ALIAS) -> str:
    return next((receipt["live_alias"] for receipt in read_receipts(dataset, sql)), default)


def doubt_about_live_alias(dataset: Dataset, sql: SqlClient, live_alias: str) -> str | None:
    """A warning, if runs or deployments have aliases and none has this one."""
    queries = [
        f"select distinct {sql.escape_column_name(column)} from {dataset.name(sql, table)}"
        for table, column in ((RUNS, "agent_target_alias"), (DEPLOYMENTS, "alias"), (ALIAS_PERIODS, "alias"))
        if dataset.has(table, column)
    ]
    aliases = sorted({alias.lower() for (alias,) in union_all(sql, queries) if alias})
    if not aliases or any(same_alias(alias, live_alias) for alias in aliases):
        return None
    # A team that serves the saved agent has aliases only for previews, and none that it could name.
    if live_alias == _DEFAULT_ALIAS and dataset.has(RUNS, "agent_target_resolution"):
        query = f"select count(*) from {dataset.name(sql, RUNS)} where agent_target_resolution = %s"
        if any(count for (count,) in sql.execute_sql(query, "legacy-live-row") or ()):
            return None
    shown = ", ".join(f"`{shortened(alias, 40)}`" for alias in aliases[:_ALIASES_SHOWN])
    more = " and others" if len(aliases) > _ALIASES_SHOWN else ""
    return (
        f"No run or deployment has the alias `{shortened(live_alias, 40)}`, so other tracks stand in for "
        f"`main`. They have {shown}{more}. Set `live_alias` to the one that serves your users."
    )


def _analyse(histories: Histories, live_alias: str) -> Iterator[tuple[Table, pa.Table]]:
    for table, found in rows_of(analyse(histories, live_alias)).items():
        rows = to_arrow(table, found) if isinstance(found, list) else found
        rows = rows.select([column.name for column in table.columns if column is not CHECKSUM])
        yield table, rows.append_column(CHECKSUM.name, pa.array(checksums(rows)))


def _add_changes(
    batch: Batch, table: Table, rows: pa.Table, stored: dict[str, Tally], states: Mapping[str, SuiteState]
) -> None:
    """Takes the owners of these rows out of `stored`, so that those which are left over can be deleted."""
    by_owner = rows.group_by(sorted({"suite_id", table.owner}), use_threads=False)
    changed, replaced = [], []
    for owner in by_owner.aggregate([([], "count_all"), (CHECKSUM.name, "sum")]).to_pylist():
        count, total = owner["count_all"], owner[f"{CHECKSUM.name}_sum"]
        states[owner["suite_id"]].add_stored(table, count, total)
        before = stored.pop(owner[table.owner], None)
        if before != (count, total):
            changed.append(owner[table.owner])
            replaced += changed[-1:] if before else []
    if changed:
        batch.part(table).replace(replaced, rows.filter(positions_in(rows[table.owner], changed) >= 0))


def _stored_tallies(
    dataset: Dataset, sql: SqlClient, table: Table, states: Mapping[str, SuiteState]
) -> dict[str, Tally]:
    tallies = {
        suite_id: state.stored[table.name] for suite_id, state in states.items() if table.name in state.stored
    }
    if table.owner == "suite_id":
        return tallies
    query = f"select run_id, count(*), sum({CHECKSUM.name}) from {dataset.name(sql, table)} where suite_id in"
    return {
        run_id: (int(count), int(total or 0))
        for listed, suite_ids in id_lists(tallies)
        for run_id, count, total in sql.execute_sql(f"{query} {listed} group by run_id", *suite_ids) or ()
    }


def _receipts(states: Mapping[str, SuiteState], **changes: int) -> Batch:
    rows = [
        {"suite_id": suite_id, **receipt, **changes}
        for suite_id, state in states.items()
        for receipt in state.due_receipts()
    ]
    batch, replaced = Batch(), [suite_id for suite_id, state in states.items() if state.receipts]
    batch.part(ANALYSIS_RECEIPTS).replace(replaced, to_arrow(ANALYSIS_RECEIPTS, rows))
    return batch
