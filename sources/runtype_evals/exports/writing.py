"""Writes an export. Every file is finished beside the folder's own before the first one is replaced."""

import os
import shutil
from collections.abc import Sequence
from functools import partial
from itertools import starmap
from pathlib import Path

import duckdb
import pyarrow as pa
from pyarrow import parquet

from ..configuration import NAME
from ..errors import ExportError
from ..reconcile.facts import fingerprint
from ..tables.columns import Column
from ..tables.log import SYNCS
from ..text import shortened
from ..views.catalog import PUBLIC_VIEWS
from ..warehouse.adapters.dialect import quoted
from ..warehouse.adapters.duckdb import NEW_FILE_CONFIG
from ..warehouse.batch import schema_of
from ..warehouse.catalog import OUR_TABLES
from ..warehouse.connection import SqlClient, Warehouse
from ..warehouse.dataset import read_dataset
from ..warehouse.sql import query_rows
from ..warehouse.withholding import read_rules
from .losses import refuse_losses, refuse_lost_rules
from .manifest import MANIFEST, UNFINISHED, Entry, Manifest, digest, file_of, is_half_moved, scan_of, stamp
from .rows import read_pieces, view_column
from .versions import read_versions

VIEWS_FILE = f"{NAME}.duckdb"
_DESCRIPTIONS = {table.name: table.description for table in OUR_TABLES} | {
    name: view.description for name, view in PUBLIC_VIEWS.items()
}


def write_export(warehouse: Warehouse, folder: Path, *, only_changes: bool = False) -> dict[str, int]:
    """Call it under the lock. Returns the rows of each file that it wrote."""
    folder = folder.expanduser().resolve()
    try:
        with warehouse.session() as sql:
            before = _claim(warehouse, sql, folder)
            try:
                return _export(warehouse, sql, folder, before, only_changes)
            finally:
                if not is_half_moved(folder):
                    shutil.rmtree(folder / UNFINISHED, ignore_errors=True)
    except (OSError, pa.ArrowException, duckdb.Error) as error:
        raise ExportError(
            f"The export to {folder} failed ({shortened(str(error))}). Fix that and run the command again."
        ) from None


def _claim(warehouse: Warehouse, sql: SqlClient, folder: Path) -> Manifest:
    """Refuses to overwrite anything but an earlier export of this dataset."""
    manifest = Manifest.read(folder)
    if warehouse.file == folder / VIEWS_FILE:
        raise ExportError(f"The export would replace the warehouse, {warehouse.file}. Choose another folder.")
    ours = (folder / VIEWS_FILE, *(file_of(folder, name) for name in _DESCRIPTIONS))
    if not manifest and (taken := [file.name for file in ours if file.exists()]):
        raise ExportError(f"{folder} has a {taken[0]}, but no {MANIFEST}. Choose an empty folder.")
    if manifest and manifest.last_sync_id and not _knows_sync(warehouse, sql, manifest.last_sync_id):
        raise ExportError(
            f"{folder} holds the export of a sync that {warehouse} doesn't know, and may be the only copy of "
            "that history. Import it into an empty dataset, empty the folder, or choose another."
        )
    if manifest and is_half_moved(folder):
        _move_up(folder, manifest, has_new_views=True)
    shutil.rmtree(folder / UNFINISHED, ignore_errors=True)  # what a killed export left
    (folder / UNFINISHED).mkdir(parents=True)
    return manifest or Manifest(dataset=sql.dataset_name)


def _knows_sync(warehouse: Warehouse, sql: SqlClient, sync_id: str) -> bool:
    query = "select sync_id from {syncs} where sync_id = %s"
    return bool(warehouse.existing_tables([SYNCS.name]) and query_rows(sql, query, sync_id))


def _export(
    warehouse: Warehouse, sql: SqlClient, folder: Path, before: Manifest, only_changes: bool
) -> dict[str, int]:
    rules, work = read_rules(read_dataset(warehouse)), folder / UNFINISHED
    refuse_lost_rules(folder, rules)
    found = warehouse.columns_of(_DESCRIPTIONS)
    tables = [table for table in OUR_TABLES if table.name in found]
    columns = {table.name: table.stored_columns for table in tables}
    columns |= {
        name: tuple(starmap(view_column, found[name].items())) for name in PUBLIC_VIEWS if name in found
    }
    versions = read_versions(warehouse, sql, tables)
    after, written = Manifest(dataset=sql.dataset_name), {}
    for name in columns:
        entry, version = before.files.get(name), versions.get(name)
        if not (only_changes and entry and entry.is_current(file_of(folder, name), version)):
            write = partial(_write_file, warehouse, sql, file_of(work, name), columns[name], version)
            entry = warehouse.dialect.in_little_memory(sql, write)
            written[name] = entry.rows
        after.files[name] = entry
    if SYNCS in tables:
        last_sync = query_rows(sql, "select sync_id from {syncs} order by started_at desc limit 1")
        after.last_sync_id = last_sync[0]["sync_id"] if last_sync else None
    schemas = [schema_of(own).to_string() for own in columns.values()]
    after.views_version = fingerprint([_view_statements(after, folder), schemas])
    refuse_losses(folder, before, after, rules)
    draft = work / f"{MANIFEST}.draft"
    draft.write_text(after.model_dump_json(indent=2), encoding="utf-8")
    for file in (*work.glob("*.parquet"), draft):
        _flush(file)
    draft.replace(work / MANIFEST)  # from here on, the new export is the one that counts
    _move_up(folder, after, has_new_views=after.views_version != before.views_version)
    return written


def _move_up(folder: Path, manifest: Manifest, *, has_new_views: bool) -> None:
    """It may be repeated."""
    work = folder / UNFINISHED
    for file in list(work.glob("*.parquet")):
        file.replace(folder / file.name)
    if has_new_views or not (folder / VIEWS_FILE).exists():
        for leftover in list(work.glob(f"{VIEWS_FILE}*")):
            leftover.unlink()
        with duckdb.connect(work / VIEWS_FILE, config=NEW_FILE_CONFIG) as views_file:
            views_file.execute(";\n".join(_view_statements(manifest, folder)))
        _flush(work / VIEWS_FILE)
        (work / VIEWS_FILE).replace(folder / VIEWS_FILE)
    for name in _DESCRIPTIONS.keys() - manifest.files.keys():
        file_of(folder, name).unlink(missing_ok=True)
    (work / MANIFEST).replace(folder / MANIFEST)


def _write_file(
    warehouse: Warehouse, sql: SqlClient, file: Path, columns: Sequence[Column], version: str | None
) -> Entry:
    rows = 0
    with parquet.ParquetWriter(file, schema_of(columns), compression="zstd") as writer:
        for piece in read_pieces(warehouse, sql, file.stem, columns):
            writer.write_table(piece)
            rows += len(piece)
    as_json = [column.name for column in columns if column.data_type == "json"]
    return Entry(rows=rows, sha256=digest(file), version=version, stamp=stamp(file), json_columns=as_json)


def _view_statements(manifest: Manifest, folder: Path) -> list[str]:
    schema = f'{NAME}."{manifest.dataset}"'
    statements = [f"create schema if not exists {schema}"]
    for name, entry in manifest.files.items():
        casts = ", ".join(f'cast("{column}" as json) as "{column}"' for column in entry.json_columns)
        selected = f"* replace ({casts})" if casts else "*"
        statements += [
            f"create view {schema}.{name} as select {selected} from {scan_of(file_of(folder, name))}",
            f"comment on view {schema}.{name} is {quoted(_DESCRIPTIONS[name])}",
        ]
    return statements


def _flush(file: Path) -> None:
    """Or a power cut could leave an empty file in place of the old one."""
    with file.open("rb+") as opened:
        os.fsync(opened.fileno())
