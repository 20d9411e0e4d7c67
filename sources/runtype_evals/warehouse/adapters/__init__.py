"""One adapter for each warehouse. To add a warehouse, write its adapter and list it here."""

from .base import Adapter
from .duckdb import DuckDb
from .postgres import Postgres
from .snowflake import Snowflake

ADAPTERS: dict[str, type[Adapter]] = {adapter.name: adapter for adapter in (DuckDb, Postgres, Snowflake)}
