"""DuckLake and MotherDuck: DuckDB's SQL, with the data elsewhere than in one file."""

from pathlib import Path
from typing import Any, ClassVar

from .base import Warehouse
from .dialect import SqlClient, ViewDefinition
from .duckdb import DuckDb
from .duckdb_dialect import DuckDbDialect


class MotherDuck(Warehouse):
    dialect = DuckDbDialect()
    has_views = has_json = True
    dlt_settings: ClassVar[dict[str, Any]] = DuckDb.dlt_settings


class DuckLakeDialect(DuckDbDialect):
    def create_view(self, view: ViewDefinition) -> list[str]:
        return super().create_view(view._replace(columns={}))  # it can't describe a view's columns


class DuckLake(Warehouse):
    dialect = DuckLakeDialect()
    has_views = has_json = True

    def locate(self, sql: SqlClient) -> Path | None:
        catalog = sql.credentials.catalog
        return Path(catalog.database).resolve() if catalog.drivername in ("sqlite", "duckdb") else None
