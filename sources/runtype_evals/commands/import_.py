"""Loads an export into an empty dataset. Rows keep their load ids, so the receipts still hold."""

from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from ..configuration import NAME
from ..errors import DestinationError, ExportError
from ..exports.manifest import MANIFEST, Manifest, digest, file_of
from ..exports.rows import as_stored, in_pieces
from ..exports.writing import VIEWS_FILE
from ..settings import Settings
from ..tables.bookkeeping import SYNC_ACCOUNT
from ..tables.columns import Table
from ..text import shortened
from ..views import update_views
from ..views.catalog import PUBLIC_VIEWS
from ..warehouse.adapters import dialect_of
from ..warehouse.adapters.base import ROWS_AT_A_TIME, Lock
from ..warehouse.batch import MAX_BYTES, arrow_schema
from ..warehouse.catalog import OUR_TABLES, refuse_foreign_tables
from ..warehouse.connection import SqlClient, Warehouse, open_warehouse
from ..warehouse.dataset import IMPORTING
from ..warehouse.layout import create_missing, read_layout
from ..warehouse.package import Package
from ..warehouse.sql import execute, insert_rows, query_rows

_LAST = SYNC_ACCOUNT.name  # until it is written, its one row marks the import as unfinished


def import_(settings: Settings, folder: Path) -> dict[str, int]:
    """Returns the rows of each table."""
    folder = folder.expanduser().resolve()
    manifest = _checked(folder)
    tables = [table for table in OUR_TABLES if table.name in manifest.files]
    expected = {table.name: manifest.files[table.name].rows for table in tables}
    with open_warehouse(settings) as warehouse:
        if warehouse.file == folder / VIEWS_FILE:
            raise ExportError(f"{warehouse.file} is part of the export. Choose another --database.")
        with warehouse.lock() as lock:
            _require_empty(warehouse)
            layout = create_missing(warehouse, tables)
            with warehouse.sql_session() as sql:
                _set_account(sql, [{"format": IMPORTING}])
                sql.truncate_tables(*(one.name for one in OUR_TABLES if one.name in layout.keys() - {_LAST}))
            _load(warehouse, lock, folder, [table for table in tables if table.name != _LAST])
            _checked(folder, manifest)  # a sync may have exported to it meanwhile
            with warehouse.sql_session() as sql:
                warehouse.adapter.allow_compaction(sql, False)
                if _count(sql, tables) != expected | {_LAST: 1}:
                    raise DestinationError(f"Something else wrote to {warehouse} meanwhile. Import again.")
                update_views(sql, set(layout), settings.live_alias)
                dialect_of(sql).update_statistics(sql, layout)
                lock.check()
                _set_account(sql, parquet.read_table(file_of(folder, _LAST)).to_pylist())
    return expected


def _checked(folder: Path, manifest: Manifest | None = None) -> Manifest:
    again = "Copy the whole folder again while no sync writes to it, or export again."
    try:
        manifest = manifest or Manifest.read(folder)
        if not manifest or _LAST not in manifest.files:
            raise ExportError(f"{folder} holds no finished export, which would have an {MANIFEST}. {again}")
        if unknown := manifest.files.keys() - {table.name for table in OUR_TABLES} - PUBLIC_VIEWS.keys():
            raise ExportError(
                f"This version doesn't know the export's `{shortened(min(unknown))}`. Upgrade it."
            )
        for name, entry in manifest.files.items():
            if not (file := file_of(folder, name)).exists():
                raise ExportError(f"The export is incomplete: {file} is missing. {again}")
            if digest(file) != entry.sha256:
                raise ExportError(f"{file} is damaged, or belongs to another export than the rest. {again}")
    except OSError as error:
        raise ExportError(f"The export can't be read ({shortened(str(error))}). {again}") from None
    return manifest


def _require_empty(warehouse: Warehouse) -> None:
    """The rows of an import that was cut off don't count, and are replaced."""
    if not warehouse.may_exist:
        return
    with warehouse.session() as client:
        sql, layout = client.sql_client, read_layout(client)
        refuse_foreign_tables(layout)
        if _LAST in layout and query_rows(sql, "select 1 from {_sync_account} where format = %s", IMPORTING):
            return
        counts = _count(sql, [table for table in OUR_TABLES if table.name in layout])
    if filled := [name for name, rows in counts.items() if rows]:
        raise DestinationError(
            f"The {warehouse} already has rows, in `{filled[0]}`, and an import doesn't merge. "
            "Choose a new --dataset or --database."
        )


def _count(sql: SqlClient, tables: list[Table]) -> dict[str, int]:
    query = " union all ".join(
        f"select '{one.name}' as name, count(*) as n from {{{one.name}}}" for one in tables
    )
    return {row["name"]: int(row["n"]) for row in query_rows(sql, query)} if tables else {}


def _set_account(sql: SqlClient, rows: list[dict[str, Any]]) -> None:
    with sql.begin_transaction():
        execute(sql, "delete from {_sync_account}")
        insert_rows(sql, _LAST, rows)


def _load(warehouse: Warehouse, lock: Lock, folder: Path, tables: list[Table]) -> None:
    """Small tables share a load, and a large one takes several."""
    waiting: dict[Table, list[pa.Table]] = {}
    for table in tables:
        with parquet.ParquetFile(file_of(folder, table.name), pre_buffer=False) as file:
            batches = (
                batch
                for group in range(file.num_row_groups)  # one at a time, or Arrow would read ahead
                for batch in file.iter_batches(ROWS_AT_A_TIME, [group], use_threads=False)
            )
            for piece in in_pieces(batches):
                waiting.setdefault(table, []).append(piece.cast(arrow_schema(as_stored(table))))
                if sum(one.nbytes for pieces in waiting.values() for one in pieces) >= MAX_BYTES:
                    _append(warehouse, lock, waiting)
    if waiting:
        _append(warehouse, lock, waiting)


def _append(warehouse: Warehouse, lock: Lock, waiting: dict[Table, list[pa.Table]]) -> None:
    # Under a schema of its own, so that a `refresh` of the source never drops the log or the rules.
    package = Package(warehouse, f"{NAME}_import")
    for table in list(waiting):  # no variable may hold the rows: dlt's objects keep this frame alive
        package.append(table, pa.concat_tables(waiting.pop(table)))
    lock.check()
    with warehouse.session() as client:  # one for each load, or DuckDB would keep them all in memory
        warehouse.adapter.allow_compaction(client.sql_client, False)
        package.load(client)
