"""One class for each warehouse that gets more than dlt's other SQL destinations do."""

from .base import AnyDestination, Warehouse
from .base import kind_of as kind_of
from .dialect import Dialect, SqlClient
from .duckdb import DuckDb
from .postgres import Postgres
from .snowflake import Snowflake

ADAPTERS: dict[str, type[Warehouse]] = {"duckdb": DuckDb, "postgres": Postgres, "snowflake": Snowflake}
SUPPORTED = " or ".join(", ".join(ADAPTERS).rsplit(", ", 1))  # for messages


def adapter_of(destination: AnyDestination) -> type[Warehouse]:
    return ADAPTERS.get(kind_of(destination), Warehouse)


def dialect_of(sql: SqlClient) -> Dialect:
    return ADAPTERS.get(str(sql.capabilities.sqlglot_dialect), Warehouse).dialect
