"""Creates the views that are missing, and replaces those whose definition changed."""

import hashlib
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

import dlt
from dlt.destinations.exceptions import DatabaseException

from ..configuration import load_settings
from ..errors import DestinationError, SettingsError
from ..text import shortened
from ..warehouse.adapters import ADAPTERS, SUPPORTED, dialect_of, kind_of
from ..warehouse.adapters.dialect import ViewDefinition
from ..warehouse.connection import SqlClient
from .catalog import PUBLIC_VIEWS
from .definitions import SOURCE_TABLES, VIEWS, view_queries

_VERSION = re.compile("version_[0-9a-f]{16}", re.IGNORECASE)
_TAKEN = (
    "The dataset has someone else's {kind} `{name}`, where a sync puts a view. Rename it, or choose "
    "another --dataset."
)
_BUILDING_BLOCK = "A building block, which may change."
# The building blocks of format 1, each before those that it reads.
_RETIRED = ("_case_pairs", "_comparisons", "_failure_reasons", "_run_facts")


def install_views(pipeline: dlt.Pipeline, live_alias: str | None = None) -> None:
    """Installs the views in the dataset that `pipeline` has loaded, as far as its tables can feed them.

    `live_alias` names the alias whose runs are on the track `main`. Left out, it comes from the settings.
    """
    if (kind := kind_of(pipeline.destination)) not in ADAPTERS:
        raise SettingsError(f"The views are written for {SUPPORTED}, and not `{kind}`.")
    settings = load_settings(live_alias=live_alias)
    with pipeline.sql_client() as sql:
        tables = _catalog(sql, "tables", "table_type").keys() & SOURCE_TABLES.keys()
        update_views(sql, tables, settings.live_alias)
        dialect_of(sql).update_statistics(sql, tables)


def update_views(sql: SqlClient, tables: Collection[str], live_alias: str = "live") -> bool:
    """Brings the views that `tables` can feed up to date. Returns False, after one query, if they were."""
    dialect = dialect_of(sql)
    installed = _catalog(sql, "views", "view_definition")
    outdated: dict[str, ViewDefinition] = {}
    for name, query in view_queries(tables, sql.make_qualified_table_name, dialect, live_alias):
        # Warehouses reword a definition but keep its aliases, so each view carries its own version.
        version = f"version_{hashlib.sha256(f'{query}{PUBLIC_VIEWS.get(name)}'.encode()).hexdigest()[:16]}"
        definition = installed.get(name, "")
        if definition is not None and version not in definition.lower():  # None: another role owns it
            outdated[name] = _definition(sql, name, f"(\n{query}) as {version}", name in installed)
    if not outdated:
        return False
    _refuse_others_views(installed, outdated)
    dialect.create_indexes(sql, tables)
    for name, view in outdated.items():
        try:
            sql.execute_sql(";\n".join(dialect.create_view(view)))
        except DatabaseException as error:
            cause = shortened(str(error.dbapi_exception).strip()).rstrip(".")
            raise DestinationError(
                f"The tables are loaded, but the view {name} can't be installed: {cause}. "
                "Allow this role to create views, or rename what else has that name, and sync again."
            ) from None
    for name in (name for name in _RETIRED if _VERSION.search(installed.get(name) or "")):
        with suppress(DatabaseException):  # a user's view may be built on it
            sql.execute_sql(f"drop view {sql.make_qualified_table_name(name)}")
    return True


def refuse_taken_names(sql: SqlClient) -> None:
    """Raises if someone else's table or view has the name of one of ours."""
    _refuse_others_views(_catalog(sql, "views", "view_definition"), VIEWS)
    for name, kind in _catalog(sql, "tables", "table_type").items():
        if name in VIEWS and kind == "BASE TABLE":
            raise DestinationError(_TAKEN.format(kind="table", name=name))


def _refuse_others_views(installed: Mapping[str, str | None], names: Iterable[str]) -> None:
    for name in names:
        if (definition := installed.get(name)) and not _VERSION.search(definition):
            raise DestinationError(_TAKEN.format(kind="view", name=name))


def _definition(sql: SqlClient, name: str, source: str, exists: bool) -> ViewDefinition:
    view = PUBLIC_VIEWS.get(name)
    description, columns = (view.description, view.columns) if view else (_BUILDING_BLOCK, {})
    query = f"select {', '.join(columns) or '*'} from {source}"
    return ViewDefinition(sql.make_qualified_table_name(name), query, description, columns, exists)


def _catalog(sql: SqlClient, listing: str, column: str) -> dict[str, str | None]:
    rows = sql.execute_sql(
        f"select table_name, {column} from information_schema.{listing} "
        "where table_catalog = current_database() and table_schema = %s",
        sql.capabilities.casefold_identifier(sql.dataset_name),
    )
    return {name.lower(): value for name, value in rows or ()}
