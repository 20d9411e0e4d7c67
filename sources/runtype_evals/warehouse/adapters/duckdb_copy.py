"""Replaces a DuckDB file with a fresh copy, since deleted text stays in the old one's free blocks."""

import os
import shutil
from contextlib import suppress
from graphlib import TopologicalSorter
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
    tables = connection.execute(f"select schema_name, table_name from duckdb_tables() {where}").fetchall()
    keys = connection.execute(
        "select schema_name, table_name, referenced_table, constraint_column_names, referenced_column_names "
        f"from duckdb_constraints() {where} and constraint_type = 'FOREIGN KEY'"
    ).fetchall()
    order = TopologicalSorter(dict.fromkeys(tables, ()))
    has_parent: dict[tuple[str, str], list[str]] = {table: [] for table in tables}
    spelt = {(schema, table.lower()): table for schema, table in tables}
    for schema, table, parent, columns, parent_columns in keys:
        if parent.lower() != table.lower():
            order.add((schema, table), (schema, spelt[schema, parent.lower()]))
            continue
        own, theirs = ([_identifier(name) for name in names] for names in (columns, parent_columns))
        is_root = " or ".join(f"{name} is null" for name in own)
        parents = f"select ({', '.join(theirs)}) from _fresh_copy.{_identifier(schema, table)}"
        has_parent[schema, table].append(f"({is_root} or ({', '.join(own)}) in ({parents}))")
    for table in order.static_order():
        _copy_table(connection, _identifier(*table), " and ".join(has_parent[table]))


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
