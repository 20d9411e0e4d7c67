"""Creates the views that are missing, and replaces those whose definition changed."""

import hashlib

import dlt
from dlt.destinations.exceptions import DatabaseException

from ..errors import DestinationError, SettingsError
from ..tables import DATA_TABLES
from ..text import shortened
from ..warehouse.connection import SqlClient
from ..warehouse.destinations import kind_of
from .definitions import view_queries


def install_views(pipeline: dlt.Pipeline) -> None:
    """Installs the views in the dataset that `pipeline` has loaded, as far as its tables can feed them."""
    if (kind := kind_of(pipeline.destination)) not in ("duckdb", "postgres", "snowflake"):
        raise SettingsError(f"The views are written for duckdb, postgres and snowflake, and not `{kind}`.")
    with pipeline.sql_client() as sql:
        tables = _catalog(sql, "tables", "table_type").keys() & {table.name for table in DATA_TABLES}
        update_views(sql, tables)


def update_views(sql: SqlClient, tables: set[str]) -> None:
    """Brings the views that `tables` can feed up to date. That takes one query if they already are."""
    dialect = str(sql.capabilities.sqlglot_dialect)
    installed = _catalog(sql, "views", "view_definition")
    for name, query in view_queries(tables, sql.make_qualified_table_name, dialect):
        # Warehouses reword a definition but keep its aliases, so each view carries its own version.
        version = f"version_{hashlib.sha256(query.encode()).hexdigest()[:16]}"
        definition = installed.get(name, "")
        if definition is None or version in definition.lower():  # None: another role owns it
            continue
        keep_grants = " copy grants" if dialect == "snowflake" else ""  # the others keep them anyway
        try:
            sql.execute_sql(
                f"create or replace view {sql.make_qualified_table_name(name)}{keep_grants} as "
                f"select * from (\n{query}) as {version}"
            )
        except DatabaseException as error:
            cause = shortened(str(error.dbapi_exception).strip()).rstrip(".")
            raise DestinationError(
                f"The tables are loaded, but the view {name} can't be installed: {cause}. "
                "Allow this role to create views, or rename what else has that name, and sync again."
            ) from None


def _catalog(sql: SqlClient, listing: str, column: str) -> dict[str, str | None]:
    rows = sql.execute_sql(
        f"select table_name, {column} from information_schema.{listing} "
        "where table_catalog = current_database() and table_schema = %s",
        sql.capabilities.casefold_identifier(sql.dataset_name),
    )
    return {name.lower(): value for name, value in rows or ()}
