"""Reads suites' histories for the analysis, in SQL that every destination takes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from ..analysis.history import Histories, LiveVersion, SuiteHistory
from ..tables.columns import LOAD_ID, Column, Row, Table
from ..tables.current import CASES, LATEST_RUNS, RUN_OUTCOME, SUITES
from ..tables.deployments import AGENT_VERSIONS, ALIAS_PERIODS
from ..tables.history import CASE_RESULTS, CASE_VERSIONS, GRADER_RESULTS, RUN_STEPS, RUNS, SUITE_VERSIONS
from ..tables.suite_rows import stored_content_hash
from .batch import ARROW_TYPES, schema_of, to_rows
from .connection import SqlClient
from .dataset import Dataset
from .sql import IDS_PER_LIST, marks

_ROWS_AT_A_TIME = 200_000  # more take more memory, and with fewer the tables are scanned more often
_LATEST = pa.scalar(datetime(3000, 1, 1, tzinfo=UTC), ARROW_TYPES["timestamp"])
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
PER_RESULT = (CASE_RESULTS, GRADER_RESULTS, RUN_STEPS)


def read_histories(
    dataset: Dataset, sizes: Mapping[str, int], live_versions: Mapping[str, LiveVersion | None]
) -> Iterator[Histories]:
    """In groups that share their queries, and are no larger than a limit or than their one suite.

    `sizes` has the suites to read, each with a guess at its number of rows.
    """
    group, total = list[str](), 0
    for suite_id, size in sizes.items():
        if group and (total + size > _ROWS_AT_A_TIME or len(group) == IDS_PER_LIST):
            yield _read_group(dataset, group, live_versions)
            group, total = [], 0
        group.append(suite_id)
        total += size
    if group:
        yield _read_group(dataset, group, live_versions)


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
    return {row.pop("suites.suite_id"): LiveVersion(*row.values()) for row in _to_rows(rows)}


def _read_group(
    dataset: Dataset, suite_ids: list[str], live_versions: Mapping[str, LiveVersion | None]
) -> Histories:
    with dataset.warehouse.session() as sql:
        suites, latest_runs, cases, runs, suite_versions = (
            _by_suite(_read(dataset, sql, table, suite_ids))
            for table in (SUITES, LATEST_RUNS, CASES, RUNS, SUITE_VERSIONS)
        )
        with_runs = list(runs)
        case_versions = _by_suite(_read(dataset, sql, CASE_VERSIONS, with_runs))
        results, misses, steps = (_read(dataset, sql, table, with_runs) for table in PER_RESULT)
    histories = [
        SuiteHistory(
            suite_id=suite_id,
            keeps_runs=RUNS.name in dataset.layout,
            suite=next(iter(suites[suite_id]), None),
            latest_run=next(iter(latest_runs[suite_id]), None),
            cases=cases[suite_id],
            runs=runs[suite_id],
            suite_versions=suite_versions[suite_id],
            case_versions=[_with_content_hash(row) for row in case_versions[suite_id]],
            live_version=live_versions.get(suite_id),
        )
        for suite_id in suite_ids
    ]
    return Histories(histories, results, misses, steps)


def _read(dataset: Dataset, sql: SqlClient, table: Table, suite_ids: Sequence[str]) -> pa.Table:
    declared = {column.name: column for column in table.stored_columns}
    declared |= {name: Column(name, "bigint", "") for name in _FLAGS}
    names = _COLUMNS[table].split()
    columns = [declared[name] for name in (names if table in PER_RESULT else ["suite_id", *names])]
    if table.name not in dataset.layout or not suite_ids:
        return schema_of(columns).empty_table()

    def selected(column: Column) -> str:
        value = _FLAGS.get(column.name) or dataset.warehouse.as_written(sql, column)
        return f"case when content_hash is null then {value} end" if column.name in _CONTENT else value

    values = ", ".join(f"{selected(column)} as column_{number}" for number, column in enumerate(columns))
    query = f"select {values} from {dataset.name(sql, table)} where suite_id in ({marks(suite_ids)})"
    query += " and not passed" if table is GRADER_RESULTS else ""
    return dataset.warehouse.dialect.read_arrow(sql, query, suite_ids, schema_of(columns))


def _by_suite(rows: pa.Table) -> defaultdict[str, list[Row]]:
    found = defaultdict(list)
    for row in _to_rows(rows):
        found[row["suite_id"]].append(row)
    return found


def _to_rows(rows: pa.Table) -> list[Row]:
    """With absurd times brought forward, since adding days to them would overflow."""
    for position, field in enumerate(rows.schema):
        if pa.types.is_timestamp(field.type):
            is_absurd = pc.greater(rows[position], _LATEST)
            rows = rows.set_column(position, field, pc.if_else(is_absurd, _LATEST, rows[position]))
    return to_rows(rows)


def _with_content_hash(version: Row) -> Row:
    if version["input"] is not None or version["expected"] is not None:
        version["content_hash"] = stored_content_hash(version["input"], version["expected"])
    return version
