"""One adapter for each warehouse. To add a warehouse, write its adapter and list it here."""

from .base import Adapter
from .dialect import Dialect, SqlClient
from .duckdb import DuckDb
from .postgres import Postgres
from .snowflake import Snowflake

ADAPTERS: dict[str, type[Adapter]] = {adapter.name: adapter for adapter in (DuckDb, Postgres, Snowflake)}
SUPPORTED = " or ".join(", ".join(ADAPTERS).rsplit(", ", 1))  # for messages


def dialect_of(sql: SqlClient) -> Dialect:
    return ADAPTERS[str(sql.capabilities.sqlglot_dialect)].dialect
