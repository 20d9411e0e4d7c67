"""What the views need to be fast on Postgres. Both functions do nothing on the other warehouses."""

from collections.abc import Collection

from ..warehouse.connection import SqlClient

# The columns by which the views look rows up.
_INDEXES = (
    ("cases", "suite_id"),
    ("runs", "run_id"),
    ("runs", "suite_id"),
    ("case_results", "run_id"),
    ("grader_results", "run_id"),
    ("run_steps", "run_id"),
    ("tool_calls", "run_id"),
    ("suite_versions", "suite_id"),
    ("suite_versions", "version_id"),
    ("case_versions", "case_id"),
)
# Autovacuum would do the same, but can take a minute to come by.
_OUTGROWN = """
    select relname from pg_class join pg_namespace on pg_namespace.oid = relnamespace
    where nspname = %s and relkind = 'r' and pg_has_role(relowner, 'usage') and (
        pg_relation_size(pg_class.oid) > 1.1 * relpages * current_setting('block_size')::bigint
        or not exists (select from pg_stats where schemaname = nspname and tablename = relname)
    ) and pg_relation_size(pg_class.oid) > 0
"""


def create_indexes(sql: SqlClient, tables: Collection[str]) -> None:
    if sql.capabilities.sqlglot_dialect != "postgres" or "runs" not in tables:
        return
    owned = sql.execute_sql(
        "select tablename from pg_tables where schemaname = %s and pg_has_role(tableowner, 'usage')",
        sql.dataset_name,
    )
    present = sql.execute_sql("select indexname from pg_indexes where schemaname = %s", sql.dataset_name)
    for table, column in _INDEXES:
        name = f"_{table}_by_{column}"
        if (table,) in (owned or ()) and (name,) not in (present or ()):
            sql.execute_sql(f"create index {name} on {sql.make_qualified_table_name(table)} ({column})")


def analyze_tables(sql: SqlClient, tables: Collection[str]) -> None:
    """Call it after a load. It gathers statistics on those of `tables` that have none or grew by a tenth."""
    if sql.capabilities.sqlglot_dialect != "postgres":
        return
    if outgrown := [name for (name,) in sql.execute_sql(_OUTGROWN, sql.dataset_name) or () if name in tables]:
        sql.execute_sql(f"analyze (skip_locked) {', '.join(map(sql.make_qualified_table_name, outgrown))}")
