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
            f"could not be copied afresh ({shortened(str(error))}). Fix that, then sync."
        ) from None


def _copy(connection: duckdb.DuckDBPyConnection, copy: Path) -> None:
    [(name,)] = connection.execute("select current_database()").fetchall()
    source = _identifier(name)

    def copy_with(options: str) -> None:
        connection.execute("detach database if exists _fresh_copy")
        _remove(copy)
        connection.execute(f"attach {quoted(str(copy))} as _fresh_copy ({options})")
        try:
            connection.execute(f"copy from database {source} to _fresh_copy")
        except duckdb.ConstraintException:
            connection.execute(f"copy from database {source} to _fresh_copy (schema)")
            _copy_parents_first(connection)
        connection.execute("checkpoint _fresh_copy; detach _fresh_copy")

    connection.execute("set enable_progress_bar = false")
    try:
        copy_with("read_write, storage_version 'v1.0.0'")
    except duckdb.InvalidInputException:  # a table of the user's has a type that 1.x clients don't know
        copy_with("read_write, storage_version 'latest'")


def _copy_parents_first(connection: duckdb.DuckDBPyConnection) -> None:
    """For a table with a foreign key to itself, which takes a row only once its parent row is there."""
    where = "where database_name = current_database()"
    # A table can refer only to those that were made before it.
    tables = f"select schema_name, table_name, table_oid from duckdb_tables() {where} order by table_oid"
    own_keys = (
        f"select constraint_column_names, referenced_column_names from duckdb_constraints() {where} "
        "and table_oid = ? and lower(referenced_table) = lower(table_name)"
    )
    for schema, table, oid in connection.execute(tables).fetchall():
        name, has_parent = _identifier(schema, table), []
        for key in connection.execute(own_keys, [oid]).fetchall():
            own, parents = ([_identifier(column) for column in columns] for columns in key)
            is_root = " or ".join(f"{column} is null" for column in own)
            copied = f"select ({', '.join(parents)}) from _fresh_copy.{name}"
            has_parent.append(f"({is_root} or ({', '.join(own)}) in ({copied}))")
        _copy_table(connection, name, " and ".join(has_parent))


def _copy_table(connection: duckdb.DuckDBPyConnection, name: str, has_parent: str) -> None:
    # Only the storage tells which columns aren't generated.
    stored = connection.execute("select distinct column_name from pragma_storage_info(?)", [name]).fetchall()
    if not (columns := ", ".join(_identifier(column) for (column,) in stored)):
        return
    insert, rows = f"insert into _fresh_copy.{name} ({columns})", f"select {columns} from {name}"
    if has_parent:
        rows += f" except all select {columns} from _fresh_copy.{name}"
        while connection.execute(f"{insert} from ({rows}) where {has_parent}").fetchall() != [(0,)]:
            pass
    connection.execute(f"{insert} {rows}")  # a row that is left over fails here, and so is never dropped


def _identifier(*names: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def _remove(copy: Path) -> None:
    for path in (copy, Path(f"{copy}.wal")):
        path.unlink(missing_ok=True)
