"""Reads suites' histories for the analysis, in SQL that every destination takes."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from ..analysis.arrays import positions_in
from ..analysis.history import SuiteHistory
from ..analysis.live import LiveVersion
from ..tables.columns import LOAD_ID, Row, Table
from ..tables.current import CASES, LATEST_RUNS, RUN_OUTCOME, SUITES
from ..tables.deployments import AGENT_VERSIONS, ALIAS_PERIODS
from ..tables.history import CASE_RESULTS, CASE_VERSIONS, GRADER_RESULTS, RUN_STEPS, RUNS, SUITE_VERSIONS
from ..tables.suite_rows import stored_content_hash
from .batch import ARROW_TYPES
from .connection import SqlClient
from .dataset import Dataset
from .sql import IDS_PER_LIST, marks

_ROWS_AT_A_TIME = 400_000
_EPOCH = datetime.fromtimestamp(0, UTC)
_LATEST = 2**55  # microseconds, in the year 3111. Adding days to an absurd time must not overflow
_OUTCOME = " ".join(column.name for column in RUN_OUTCOME)
_COLUMNS = {
    SUITES: "name target_type target_id target_name baseline_run_id created_at",
    LATEST_RUNS: f"run_id {_OUTCOME}",
    CASES: "case_id name tenant_id enabled created_at",
    RUNS: f"""run_id {_OUTCOME} total_records strict agent_version_id agent_target_alias
        agent_target_resolution has_overrides override_model models case_manifest_hash evaluator_fingerprint
        {LOAD_ID.name}""",
    SUITE_VERSIONS: f"version_id updated_at name target_type target_id graders {LOAD_ID.name}",
    CASE_VERSIONS: f"version_id case_id updated_at content_hash input expected graders {LOAD_ID.name}",
    CASE_RESULTS: f"""run_id result_index case_id case_name tenant_id passed is_scored has_error abort_signs
        {LOAD_ID.name}""",
    GRADER_RESULTS: "run_id result_index score_id grader_index severity verdict has_reasoning",
    RUN_STEPS: """run_id record_name record_id model cost duration_ms prompt_tokens completion_tokens
        reasoning_tokens""",
}
# Format 1 stored neither `has_error` nor `content_hash`. Only for its rows is any content read.
_FLAGS = {
    "has_error": "case when has_error or (has_error is null and error is not null) then 1 else 0 end",
    "has_reasoning": "case when reasoning is null then 0 else 1 end",
}
_CONTENT = ("input", "expected")

SOURCES = tuple(_COLUMNS)


def read_histories(
    dataset: Dataset, sizes: Mapping[str, int], live_versions: Mapping[str, LiveVersion]
) -> Iterator[list[SuiteHistory]]:
    """In groups that share their queries, and are no larger than a limit or than their one suite.

    `sizes` has the suites to read, each with a guess at its number of rows.
    """
    for suite_ids in _groups(sizes):
        with dataset.warehouse.session() as sql:
            read = {
                table: _read(dataset, sql, table, suite_ids)
                for table in SOURCES
                if table is not CASE_VERSIONS
            }
            with_results = read[CASE_RESULTS]["suite_id"].unique().to_pylist()
            read[CASE_VERSIONS] = _read(dataset, sql, CASE_VERSIONS, with_results)
        small = (SUITES, LATEST_RUNS, CASES, RUNS, SUITE_VERSIONS, CASE_VERSIONS)
        rows = {table: _rows_by_suite(read.pop(table), suite_ids) for table in small}
        parts = {table: _split(read.pop(table), suite_ids) for table in list(read)}
        yield [
            SuiteHistory(
                suite_id=suite_id,
                keeps_runs=RUNS.name in dataset.layout,
                suite=next(iter(rows[SUITES][suite_id]), None),
                latest_run=next(iter(rows[LATEST_RUNS][suite_id]), None),
                cases=rows[CASES][suite_id],
                runs=rows[RUNS][suite_id],
                suite_versions=rows[SUITE_VERSIONS][suite_id],
                case_versions=[_with_content_hash(row) for row in rows[CASE_VERSIONS][suite_id]],
                results=parts[CASE_RESULTS][suite_id],
                misses=parts[GRADER_RESULTS][suite_id],
                steps=parts[RUN_STEPS][suite_id],
                live_version=live_versions.get(suite_id),
            )
            for suite_id in suite_ids
        ]


def read_live_versions(dataset: Dataset, sql: SqlClient, live_alias: str) -> dict[str, LiveVersion]:
    """By suite."""
    if not (dataset.has(SUITES) and dataset.has(ALIAS_PERIODS)):
        return {}
    columns = {
        "suites.suite_id": "text",
        "periods.agent_version_id": "text",
        "periods.started_at": "timestamp",
    }
    tables = (
        f"{dataset.name(sql, SUITES)} as suites join {dataset.name(sql, ALIAS_PERIODS)} as periods "
        "on periods.agent_id = suites.target_id"
    )
    if dataset.has(AGENT_VERSIONS):
        columns |= {"versions.version_number": "bigint", "versions.label": "text"}
        tables += (
            f" left join {dataset.name(sql, AGENT_VERSIONS)} as versions "
            "on versions.agent_version_id = periods.agent_version_id"
        )
    query = f"select {', '.join(columns)} from {tables} where periods.ended_at is null and periods.alias = %s"
    schema = pa.schema([(name, ARROW_TYPES[data_type]) for name, data_type in columns.items()])
    rows = dataset.warehouse.dialect.read_arrow(sql, query, [live_alias.lower()], schema)
    return {suite_id: LiveVersion(*live) for suite_id, *live in zip(*map(_values, rows.columns), strict=True)}


def _groups(sizes: Mapping[str, int]) -> Iterator[list[str]]:
    group, total = list[str](), 0
    for suite_id, size in sizes.items():
        if group and (total + size > _ROWS_AT_A_TIME or len(group) == IDS_PER_LIST):
            yield group
            group, total = [], 0
        group.append(suite_id)
        total += size
    if group:
        yield group


def _read(dataset: Dataset, sql: SqlClient, table: Table, suite_ids: Sequence[str]) -> pa.Table:
    dialect, types = (
        dataset.warehouse.dialect,
        {column.name: column.data_type for column in table.stored_columns},
    )
    types |= dict.fromkeys(_FLAGS, "bigint")
    names = ["suite_id", *_COLUMNS[table].split()]
    schema = pa.schema([(name, ARROW_TYPES[types[name]]) for name in names])
    if table.name not in dataset.layout or not suite_ids:
        return schema.empty_table()

    def selected(name: str) -> str:
        column = _FLAGS.get(name) or sql.escape_column_name(name)
        if types[name] == "json" and dataset.warehouse.has_json:
            column = dialect.json_as_text(column)
        return f"case when content_hash is null then {column} end" if name in _CONTENT else column

    columns = ", ".join(f"{selected(name)} as column_{number}" for number, name in enumerate(names))
    query = f"select {columns} from {dataset.name(sql, table)} where suite_id in ({marks(suite_ids)})"
    query += " and not passed" if table is GRADER_RESULTS else ""
    return dialect.read_arrow(sql, query, suite_ids, schema)


def _split(rows: pa.Table, suite_ids: Sequence[str]) -> dict[str, pa.Table]:
    owners = positions_in(rows["suite_id"], suite_ids)
    rows = rows.drop_columns("suite_id").take(np.argsort(owners, kind="stable"))
    counts = np.bincount(owners, minlength=len(suite_ids))
    starts = np.cumsum(counts) - counts
    return {suite_id: rows.slice(starts[number], counts[number]) for number, suite_id in enumerate(suite_ids)}


def _rows_by_suite(rows: pa.Table, suite_ids: Sequence[str]) -> dict[str, list[Row]]:
    found: dict[str, list[Row]] = {suite_id: [] for suite_id in suite_ids}
    names = rows.column_names
    for values in zip(*map(_values, rows.columns), strict=True):
        found[values[0]].append(dict(zip(names, values, strict=True)))
    return found


def _values(column: pa.ChunkedArray) -> list[Any]:
    """Arrow's own conversion of times is many times slower."""
    if not pa.types.is_timestamp(column.type):
        return list(column.to_pylist())
    counts = column.cast(pa.int64()).to_pylist()
    return [None if count is None else _EPOCH + timedelta(0, 0, min(count, _LATEST)) for count in counts]


def _with_content_hash(version: Row) -> Row:
    if version["input"] is not None or version["expected"] is not None:
        version["content_hash"] = stored_content_hash(version["input"], version["expected"])
    return version
