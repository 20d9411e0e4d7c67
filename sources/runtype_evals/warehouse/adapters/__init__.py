"""One class for each destination that needs, or gets, more than dlt's other SQL destinations do."""

from .base import AnyDestination, Warehouse
from .base import kind_of as kind_of
from .duckdb import DuckDb
from .ducklake import DuckLake, MotherDuck
from .files import Files
from .postgres import Postgres
from .snowflake import Snowflake
from .sqlalchemy import SqlAlchemy


class Athena(Warehouse):
    table_format = "iceberg"  # its other tables can't delete rows


ADAPTERS: dict[str, type[Warehouse]] = {
    "athena": Athena,
    "duckdb": DuckDb,
    "ducklake": DuckLake,
    "filesystem": Files,
    "motherduck": MotherDuck,
    "postgres": Postgres,
    "snowflake": Snowflake,
    "sqlalchemy": SqlAlchemy,
}


def adapter_of(destination: AnyDestination) -> type[Warehouse]:
    return ADAPTERS.get(kind_of(destination), Warehouse)
