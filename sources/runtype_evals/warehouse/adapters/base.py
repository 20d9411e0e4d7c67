"""All that can set one warehouse apart from another."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import pyarrow as pa
from dlt.common.destination import Destination, TLoaderFileFormat

from ...errors import RuntypeEvalsError, SettingsError
from ...tables.columns import Row, Table
from .dialect import Dialect, SqlClient

if TYPE_CHECKING:
    from ..connection import Warehouse

AnyDestination = Destination[Any, Any]

ESCAPE_THE_PASSWORD = "In a URL, escape the password's special characters: @ as %40, / as %2F, ? as %3F."
ROWS_AT_A_TIME = 1000  # how many a file writer turns into Python objects at once


@cache
def json_columns(table: Table) -> tuple[str, ...]:
    return tuple(column.name for column in table.columns if column.data_type == "json")


class LoadFile(NamedTuple):
    path: Path
    file_format: TLoaderFileFormat
    is_compressed: bool = False


class Misfit(NamedTuple):
    """A value that the warehouse can't hold."""

    row: Row
    column: str
    reason: str
    severity: Literal["error", "warning"] = "error"


class Lock:
    def check(self) -> None:
        """Raises if the lock was lost. Called before each load."""


class Adapter(ABC):
    """Its module must import without the driver, which may not be installed."""

    name: ClassVar[str]  # of dlt's destination, and of the extra that installs the driver
    driver: ClassVar[str]  # the module to import
    dialect: ClassVar[Dialect]
    poll_seconds: ClassVar[float] = 0.2  # between tries for a lock
    has_ddl_transactions: ClassVar[bool] = True
    dlt_describes_columns: ClassVar[bool] = False  # in the catalog, as it creates them
    capabilities: ClassVar[dict[str, Any]] = {}  # in place of those that dlt gives the destination

    def __init__(self, destination: AnyDestination, max_wait: float = 0, *, read_only: bool = False) -> None:
        self.destination = destination
        self.max_wait = max_wait
        self.read_only = read_only
        self.adapts_clients = False  # true under `sync`; a user's own pipeline keeps dlt's clients

    @abstractmethod
    def write_file(self, folder: Path, table: Table, rows: pa.Table) -> LoadFile:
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

    @abstractmethod
    def check_rights(self, warehouse: "Warehouse", tables: Iterable[Table]) -> bool:
        """Raises if a sync of these tables would be refused. Writes nothing. False if it can't tell."""

    @classmethod
    def explain(cls, error: BaseException) -> RuntypeEvalsError | None:
        """Better words for a failure whose remedy is known."""
        return None

    def misfits(self, table: Table, rows: list[Row]) -> Iterator[Misfit]:
        return iter(())

    def locate(self, sql: SqlClient) -> Path | None:
        """The database's file, if it is one. Refuses settings that can't work, without connecting."""
        # A URL's password ends at its first @, and errors would show the rest as the host or the database.
        if "@" in sql.credentials.host or re.search("@.*/", sql.credentials.database):
            raise SettingsError(f"The destination's URL has more than one @. {ESCAPE_THE_PASSWORD}")
        return None

    def connect(self, sql: SqlClient) -> str | None:
        """Opens the connection, or names an obstacle that is worth waiting for."""
        sql.open_connection()
        return None

    def after_creating(self, sql: SqlClient, tables: Iterable[str]) -> None:  # noqa: B027
        """Finishes the tables that dlt has made. It may be repeated."""

    def allow_compaction(self, sql: SqlClient, is_allowed: bool) -> None:  # noqa: B027
        """Whether the coming load may spend memory on tidying the storage."""

    def after_erasing(self, warehouse: "Warehouse", tables: Iterable[str]) -> None:  # noqa: B027
        """Removes the copies of erased text that the warehouse keeps outside the tables."""
