"""Creates the views that are missing, and replaces those whose definition changed."""

import hashlib
from collections.abc import Collection
from contextlib import suppress

import dlt
from dlt.destinations.exceptions import DatabaseException

from ..configuration import load_settings
from ..errors import DestinationError, SettingsError
from ..text import shortened
from ..warehouse.connection import SqlClient
from ..warehouse.destinations import kind_of
from ..warehouse.literals import text_literal
from .catalog import PUBLIC_VIEWS
from .definitions import SOURCE_TABLES, view_queries
from .postgres import analyze_tables, create_indexes

# The building blocks of format 1, each before those that it reads.
_RETIRED = ("_case_pairs", "_comparisons", "_failure_reasons", "_run_facts")


def install_views(pipeline: dlt.Pipeline, live_alias: str | None = None) -> None:
    """Installs the views in the dataset that `pipeline` has loaded, as far as its tables can feed them.

    `live_alias` names the alias whose runs are on the track `main`. Left out, it comes from the settings.
    """
    if (kind := kind_of(pipeline.destination)) not in ("duckdb", "postgres", "snowflake"):
        raise SettingsError(f"The views are written for duckdb, postgres and snowflake, and not `{kind}`.")
    settings = load_settings(live_alias=live_alias)
    with pipeline.sql_client() as sql:
        tables = _catalog(sql, "tables", "table_type").keys() & SOURCE_TABLES.keys()
        update_views(sql, tables, settings.live_alias)
        analyze_tables(sql, tables)


def update_views(sql: SqlClient, tables: Collection[str], live_alias: str = "live") -> bool:
    """Brings the views that `tables` can feed up to date. Returns False, after one query, if they were."""
    dialect = str(sql.capabilities.sqlglot_dialect)
    installed = _catalog(sql, "views", "view_definition")
    outdated: dict[str, list[str]] = {}
    for name, query in view_queries(tables, sql.make_qualified_table_name, dialect, live_alias):
        # Warehouses reword a definition but keep its aliases, so each view carries its own version.
        version = f"version_{hashlib.sha256(f'{query}{PUBLIC_VIEWS.get(name)}'.encode()).hexdigest()[:16]}"
        definition = installed.get(name, "")
        if definition is not None and version not in definition.lower():  # None: another role owns it
            outdated[name] = _statements(sql, name, f"(\n{query}) as {version}", name in installed)
    if not outdated:
        return False
    create_indexes(sql, tables)
    for name, statements in outdated.items():
        try:
            sql.execute_sql(";\n".join(statements))
        except DatabaseException as error:
            cause = shortened(str(error.dbapi_exception).strip()).rstrip(".")
            raise DestinationError(
                f"The tables are loaded, but the view {name} can't be installed: {cause}. "
                "Allow this role to create views, or rename what else has that name, and sync again."
            ) from None
    for name in (name for name in _RETIRED if name in installed):
        with suppress(DatabaseException):  # a user's view may be built on it
            sql.execute_sql(f"drop view {sql.make_qualified_table_name(name)}")
    return True


def _statements(sql: SqlClient, name: str, source: str, exists: bool) -> list[str]:
    dialect = str(sql.capabilities.sqlglot_dialect)
    target, view = sql.make_qualified_table_name(name), PUBLIC_VIEWS.get(name)
    columns = {name: text_literal(text, dialect) for name, text in view.columns.items()} if view else {}
    description = text_literal(view.description if view else "A building block, which may change.", dialect)
    query = f"select {', '.join(columns) or '*'} from {source}"
    if dialect == "snowflake":
        listed = ", ".join(f"{column} comment {text}" for column, text in columns.items())
        # The others keep grants anyway. On a new view, this would keep future grants from applying.
        options = f"{f' ({listed})' * bool(columns)}{' copy grants' * exists} comment = {description}"
        return [f"create or replace view {target}{options} as {query}"]
    return [
        f"create or replace view {target} as {query}",
        f"comment on view {target} is {description}",
        *(f"comment on column {target}.{column} is {text}" for column, text in columns.items()),
    ]


def _catalog(sql: SqlClient, listing: str, column: str) -> dict[str, str | None]:
    rows = sql.execute_sql(
        f"select table_name, {column} from information_schema.{listing} "
        "where table_catalog = current_database() and table_schema = %s",
        sql.capabilities.casefold_identifier(sql.dataset_name),
    )
    return {name.lower(): value for name, value in rows or ()}
