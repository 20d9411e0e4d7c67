"""Tells, without reading the rows, whether a table or view would export the same as last time."""

import re

from ..reconcile.facts import FORMAT, fingerprint
from ..tables import DATA_TABLES
from ..tables.analysis import ANALYSIS_TABLES
from ..tables.bookkeeping import SYNC_RUNS
from ..tables.columns import LOAD_ID, Table
from ..tables.rules import FORGET_RULES
from ..views.definitions import view_queries
from ..warehouse.adapters import dialect_of
from ..warehouse.connection import SqlClient


def read_versions(sql: SqlClient, tables: list[Table]) -> dict[str, str | None]:
    """A version for each table and view. None means that it is written at every export."""
    versions: dict[str, str | None] = {table.name: None for table in tables}
    followed = [
        table for table in tables if table in (*DATA_TABLES, *ANALYSIS_TABLES, SYNC_RUNS, FORGET_RULES)
    ]
    found = sql.execute_sql(" union all ".join(_summary(sql, one) for one in followed))
    summaries = {row[0]: row[1] for row in found or ()}
    rules = summaries.pop(FORGET_RULES.name, None)
    versions |= {name: fingerprint([summary, rules, FORMAT]) for name, summary in summaries.items()}
    for name, query in view_queries(list(versions), lambda name: f"\0{name}\0", dialect_of(sql)):
        sources = [versions[source] for source in re.findall(r"\0(\w+)\0", query)]
        is_steady = None not in sources and "current_timestamp" not in query
        versions[name] = fingerprint([query, sources]) if is_steady else None
    return versions


def _summary(sql: SqlClient, table: Table) -> str:
    """A load moves the newest load id, and deleting or blanking moves a count."""
    newest = "created_at" if table is FORGET_RULES else LOAD_ID.name
    counts = [f"count({sql.escape_column_name(column.name)})" for column in table.stored_columns]
    parts = " || ' ' || ".join(f"coalesce(cast({one} as varchar), '')" for one in (f"max({newest})", *counts))
    return f"select '{table.name}', {parts} from {sql.make_qualified_table_name(table.name)}"
