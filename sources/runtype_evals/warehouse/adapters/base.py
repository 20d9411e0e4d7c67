"""All that can set one warehouse apart from another."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from dlt.common.destination import Destination, TLoaderFileFormat
from dlt.destinations.sql_client import SqlClientBase

from ...tables.columns import Row, Table

if TYPE_CHECKING:
    import pyarrow as pa

    from ..connection import Warehouse

AnyDestination = Destination[Any, Any]
SqlClient = SqlClientBase[Any]

ROWS_AT_A_TIME = 1000  # how many a file writer turns into Python objects at once


@cache
def json_columns(table: Table) -> tuple[str, ...]:
    return tuple(column.name for column in table.columns if column.data_type == "json")


class LoadFile(NamedTuple):
    path: Path
    file_format: TLoaderFileFormat


class Misfit(NamedTuple):
    """A value that the warehouse can't hold."""

    column: str
    reason: str


class Lock:
    def check(self) -> None:
        """Raises if the lock was lost. Called before each load."""


class Adapter(ABC):
    """Its module must import without the driver, which may not be installed."""

    name: ClassVar[str]  # of dlt's destination, and of the extra that installs the driver
    driver: ClassVar[str]  # the module to import
    poll_seconds: ClassVar[float] = 0.2  # between tries for a lock
    capabilities: ClassVar[dict[str, Any]] = {}  # in place of those that dlt gives the destination

    def __init__(self, destination: AnyDestination, max_wait: float = 0, *, read_only: bool = False) -> None:
        self.destination = destination
        self.max_wait = max_wait
        self.read_only = read_only
        self.adapts_clients = False  # it stays so in a user's own pipeline, whose clients are dlt's

    @abstractmethod
    def write_file(self, folder: Path, table: Table, rows: "pa.Table") -> LoadFile:
        """Writes the rows in a format that the warehouse reads exactly, for dlt to import as it is.

        dlt's general routes alter values: its JSON rewrites some text and spreads scalars into variant
        columns, its CSV turns "" into NULL, and Parquet reaches Snowflake's VARIANT as a string.
        """

    @abstractmethod
    def lock(self, warehouse: "Warehouse") -> AbstractContextManager[Lock]:
        """Admits one sync at a time to a dataset. The lock frees itself when its holder dies."""

    @abstractmethod
    def adapt_client(self, client: Any) -> Any:
        """Sets up each client that dlt makes, for our statements and for its load jobs."""

    def misfits(self, table: Table, row: Row) -> Iterator[Misfit]:
        return iter(())

    def locate(self, sql: SqlClient) -> Path | None:
        """The database's file, if it is one. Refuses settings that can't work, without connecting."""
        return None

    def connect(self, sql: SqlClient) -> str | None:
        """Opens the connection, or names an obstacle that is worth waiting for."""
        sql.open_connection()
        return None

    def after_creating(self, sql: SqlClient, tables: Iterable[str]) -> None:  # noqa: B027
        """Finishes the tables that dlt has made. It may be repeated."""

    def allow_compaction(self, sql: SqlClient, is_allowed: bool) -> None:  # noqa: B027
        """Whether the coming load may spend memory on tidying the storage."""
