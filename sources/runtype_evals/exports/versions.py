"""Tells, without reading the rows, whether a table or view would export the same as last time."""

import re

from ..reconcile.facts import FORMAT, fingerprint
from ..tables import DATA_TABLES
from ..tables.analysis import ANALYSIS_TABLES
from ..tables.bookkeeping import SYNC_RUNS
from ..tables.columns import LOAD_ID, Table
from ..tables.rules import FORGET_RULES
from ..views.definitions import view_queries
from ..warehouse.connection import SqlClient, Warehouse
from ..warehouse.sql import union_all

_FOLLOWED = (*DATA_TABLES, *ANALYSIS_TABLES, SYNC_RUNS, FORGET_RULES)


def read_versions(warehouse: Warehouse, sql: SqlClient, tables: list[Table]) -> dict[str, str | None]:
    """A version for each table and view. None means that it is written at every export."""
    versions: dict[str, str | None] = {table.name: None for table in tables}
    summaries = _summaries(sql, [table for table in tables if table in _FOLLOWED])
    rules = summaries.pop(FORGET_RULES.name, None)
    versions |= {name: fingerprint([summary, rules, FORMAT]) for name, summary in summaries.items()}
    for name, query in view_queries(list(versions), lambda name: f"\0{name}\0", warehouse.dialect):
        sources = [versions[source] for source in re.findall(r"\0(\w+)\0", query)]
        is_steady = None not in sources and "current_timestamp" not in query
        versions[name] = fingerprint([query, sources]) if is_steady else None
    return versions


def _summaries(sql: SqlClient, tables: list[Table]) -> dict[str, list[str]]:
    """A load moves the newest load id, and deleting or blanking moves a count."""
    width, queries = max(len(table.stored_columns) for table in tables), []
    for table in tables:
        counts = [f"count({sql.escape_column_name(column.name)})" for column in table.stored_columns]
        figures = ", ".join([f"max({LOAD_ID.name})", *counts, *["0"] * (width - len(counts))])
        queries.append(f"select '{table.name}', {figures} from {sql.make_qualified_table_name(table.name)}")
    return {name: list(map(str, figures)) for name, *figures in union_all(sql, queries)}
