"""Replaces a DuckDB file with a fresh copy, since deleted text stays in the old one's free blocks."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import duckdb
from filelock import FileLock

from ...errors import DestinationError
from ...text import shortened
from .base import Warehouse
from .dialect import quoted


def copy_afresh(warehouse: Warehouse, file: Path) -> None:
    copy = Path(f"{file}.copy")

    def obstacle() -> str | None:
        with warehouse.session() as sql:
            warehouse.allow_compaction(sql, False)
            sql.execute_sql("checkpoint")
        try:
            # Reading keeps every writer out, and leaves no log that could be taken for the new file's.
            connection = duckdb.connect(file, read_only=True)
        except (duckdb.IOException, duckdb.ConnectionException):
            return f"{file} is open elsewhere, so it can't be replaced. Close it there."
        with connection:
            if Path(f"{file}.wal").exists():
                return f"Something else keeps writing to {file}."
            _copy(connection, copy)
            old = file.stat()
            shutil.copymode(file, copy)
            with suppress(PermissionError, AttributeError):  # only root may, and not on Windows
                os.chown(copy, old.st_uid, old.st_gid)
            copy.replace(file)
        return None

    try:
        with FileLock(f"{copy}.lock"):  # the file's other datasets have other locks
            try:
                warehouse.wait_until(obstacle)
            finally:
                _remove(copy)
    except (DestinationError, duckdb.Error, OSError) as error:
        raise DestinationError(
            f"The rows are erased, but the file's free blocks may still hold their text, because it "
            f"could not be copied afresh ({shortened(str(error))}). Fix that and run the command again."
        ) from None


def _copy(connection: duckdb.DuckDBPyConnection, copy: Path) -> None:
    [(name,)] = connection.execute("select current_database()").fetchall()
    source = '"' + name.replace('"', '""') + '"'

    def copy_with(options: str) -> None:
        connection.execute("detach database if exists _fresh_copy")
        _remove(copy)
        connection.execute(f"attach {quoted(str(copy))} as _fresh_copy ({options})")
        connection.execute(f"copy from database {source} to _fresh_copy")
        connection.execute("checkpoint _fresh_copy; detach _fresh_copy")

    connection.execute("set enable_progress_bar = false")
    try:
        copy_with("read_write, storage_version 'v1.0.0'")
    except duckdb.InvalidInputException:  # a table of the user's has a type that 1.x clients don't know
        copy_with("read_write, storage_version 'latest'")


def _remove(copy: Path) -> None:
    for path in (copy, Path(f"{copy}.wal")):
        path.unlink(missing_ok=True)
