"""DuckDB: one file, which only one process at a time can write."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import duckdb
import pyarrow as pa
from dlt.common.exceptions import DltException
from dlt.destinations.impl.duckdb.exceptions import InvalidInMemoryDuckdbCredentials
from filelock import FileLock, Timeout

from ...errors import DestinationError, RuntypeEvalsError, SettingsError
from ...tables.columns import Table
from .base import Adapter, LoadFile, Lock
from .dialect import SqlClient
from .duckdb_copy import copy_afresh
from .duckdb_dialect import DuckDbDialect

if TYPE_CHECKING:
    from ..connection import Warehouse

# By default DuckDB 2 writes files that no 1.x client opens, and most BI drivers are 1.x.
NEW_FILE_CONFIG: dict[str, Any] = {"storage_compatibility_version": "v1.0.0"}
_ROW_GROUP_BYTES = 8 * 2**20
_NEEDS_A_FILE = (
    "A sync needs a DuckDB file, and can't load into a database in memory. Give a path as --database."
)
_FILE_HOLDER = re.compile(r"Could not set lock on file(?:.*?is held in (.+?\(PID \d+\)))?")


class DuckDb(Adapter):
    name = driver = "duckdb"
    dialect = DuckDbDialect()
    # dlt's threads would open and close cursors on one shared connection, which isn't thread-safe.
    capabilities: ClassVar[dict[str, Any]] = {"max_parallel_load_jobs": 1}

    def write_file(self, folder: Path, table: Table, rows: pa.Table) -> LoadFile:
        from pyarrow import parquet

        path = folder / "rows.parquet"
        # DuckDB reads a row group whole and copies it several times, so wide rows go in small groups.
        group = max(1, len(rows) * _ROW_GROUP_BYTES // max(rows.nbytes, _ROW_GROUP_BYTES))
        parquet.write_table(
            rows, path, group, compression="none", use_dictionary=False, write_statistics=False
        )
        return LoadFile(path, "parquet")

    @contextmanager
    def lock(self, warehouse: "Warehouse") -> Iterator[Lock]:
        lock = FileLock(f"{warehouse.file}.{warehouse.dataset}.lock")

        def take() -> bool:
            with suppress(Timeout):
                lock.acquire(timeout=0)
            return lock.is_locked

        warehouse.wait_for_lock(take)
        try:
            yield Lock()
        finally:
            lock.release()

    def adapt_client(self, client: Any) -> Any:
        client.config.credentials.read_only = self.read_only
        return client

    def check_rights(self, warehouse: "Warehouse", tables: Iterable[Table]) -> bool:
        file = warehouse.file
        if file and not all(os.access(path, os.W_OK) for path in (file.parent, file) if path.exists()):
            raise DestinationError(f"{file} can't be written. Choose another --database.")
        return True

    @classmethod
    def explain(cls, error: BaseException) -> RuntypeEvalsError | None:
        return SettingsError(_NEEDS_A_FILE) if isinstance(error, InvalidInMemoryDuckdbCredentials) else None

    def locate(self, sql: SqlClient) -> Path:
        if Path(sql.credentials.database).name.startswith((":memory:", ":external:")):
            raise SettingsError(_NEEDS_A_FILE)
        file = Path(sql.credentials.database).resolve()
        if file.name.partition(".")[0].lower() in (sql.dataset_name, sql.staging_dataset_name):
            raise SettingsError(
                f"DuckDB can't tell the file {file.name} from a dataset of the same name. "
                "Choose another --database or --dataset."
            )
        if file.is_dir() or not file.parent.is_dir():
            raise SettingsError(f"--database must name a file in a folder that exists, and {file} does not.")
        return file

    def connect(self, sql: SqlClient) -> str | None:
        file = Path(sql.credentials.database).resolve()
        try:
            if not self.read_only and not has_content(file):
                file.unlink(missing_ok=True)  # DuckDB refuses an empty file, which a kill can leave
                duckdb.connect(file, config=NEW_FILE_CONFIG).close()
            sql.open_connection()
        except (DltException, duckdb.Error) as error:
            said = str(error.__cause__ or error)
            if holder := _FILE_HOLDER.search(said):
                who = holder[1] or "another program"
            elif "different configuration than existing connections" in said:
                who = f"another connection in this process (PID {os.getpid()})"
            elif re.search(r"\bWAL\b", said) and (log := Path(f"{file}.wal")).exists():
                raise DestinationError(
                    f"{log} doesn't fit {file.name}, as happens when a backup is restored beside a newer "
                    "log. Move the .wal file away and sync again, which loads what is missing."
                ) from None
            else:
                raise
            return f"{file} is held by {who}. Close it there, or point that program at a sync's --export."
        return None

    def allow_compaction(self, sql: SqlClient, is_allowed: bool) -> None:
        # Merging row groups takes hundreds of MB, so it is done one merge at a time.
        sql.execute_sql(f"set max_vacuum_tasks = {int(is_allowed)}")

    def after_erasing(self, warehouse: "Warehouse", tables: Iterable[str]) -> None:
        assert warehouse.file
        copy_afresh(warehouse, warehouse.file)


def has_content(file: Path) -> bool:
    return file.exists() and file.stat().st_size > 0
