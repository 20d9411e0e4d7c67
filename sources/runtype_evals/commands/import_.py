"""Loads an export into an empty dataset. Rows keep their load ids, so the receipts still hold."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from ..errors import DestinationError, ExportError
from ..exports.manifest import MANIFEST, Manifest, digest, file_of
from ..exports.rows import in_pieces
from ..exports.writing import VIEWS_FILE
from ..settings import Settings
from ..tables.bookkeeping import SYNC_ACCOUNT
from ..tables.columns import Table
from ..text import counted, shortened
from ..views.catalog import PUBLIC_VIEWS
from ..views.install import refresh
from ..warehouse.adapters.base import ROWS_AT_A_TIME, Warehouse
from ..warehouse.analysis import stored_live_alias
from ..warehouse.batch import Batch, to_arrow, to_rows
from ..warehouse.catalog import OUR_TABLES, refuse_foreign_tables
from ..warehouse.connection import open_warehouse
from ..warehouse.dataset import IMPORTING, Dataset
from ..warehouse.loading import create_tables, load
from ..warehouse.sql import union_all

_COPY_AGAIN = "Copy the whole folder again while no sync writes to it, or export again."


def import_(settings: Settings, folder: Path) -> tuple[dict[str, int], list[str]]:
    """Returns the rows of each table, and any warnings.

    The one row of `_sync_account` marks the import as unfinished, until the export's replaces it at the end.
    """
    folder = folder.expanduser().resolve()
    manifest = _whole_export(folder)
    tables = [table for table in OUR_TABLES if table.name in manifest.files]
    expected = {table.name: manifest.files[table.name].rows for table in tables}
    with open_warehouse(settings) as warehouse:
        if not warehouse.keeps_rows:
            raise warehouse.nothing_synced()
        if warehouse.file == folder / VIEWS_FILE:
            raise ExportError(f"{warehouse.file} is part of the export. Choose another --database.")
        with warehouse.lock():
            dataset = _empty_dataset(warehouse)
            _start(dataset, tables)
            warnings = _load(dataset, folder, [table for table in tables if table is not SYNC_ACCOUNT])
            _whole_export(folder, manifest)  # a sync may have exported to it meanwhile
            with warehouse.session() as sql:
                if _count(dataset, tables) != expected | {SYNC_ACCOUNT.name: 1}:
                    raise DestinationError(f"Something else wrote to {warehouse} meanwhile. Import again.")
                refresh(dataset, stored_live_alias(dataset, sql, settings.live_alias))
                _put_account(dataset, parquet.read_table(file_of(folder, SYNC_ACCOUNT.name)))
    return expected, warnings


def _whole_export(folder: Path, manifest: Manifest | None = None) -> Manifest:
    try:
        if not folder.is_dir():
            raise ExportError(f"{folder} is not a folder. Give the one that `export` wrote.")
        manifest = manifest or Manifest.read(folder)
        if not manifest or SYNC_ACCOUNT.name not in manifest.files:
            raise ExportError(f"{folder} holds no finished export, with an {MANIFEST}. {_COPY_AGAIN}")
        if unknown := manifest.files.keys() - {table.name for table in OUR_TABLES} - PUBLIC_VIEWS.keys():
            raise ExportError(
                f"This version doesn't know the export's `{shortened(min(unknown))}`. Upgrade it."
            )
        for name, entry in manifest.files.items():
            if not (file := file_of(folder, name)).exists():
                raise ExportError(f"The export is incomplete: {file} is missing. {_COPY_AGAIN}")
            if digest(file) != entry.sha256:
                raise ExportError(f"{file} is damaged, or from another export than the rest. {_COPY_AGAIN}")
    except OSError as error:
        raise ExportError(f"The export can't be read ({shortened(str(error))}). {_COPY_AGAIN}") from None
    return manifest


def _empty_dataset(warehouse: Warehouse) -> Dataset:
    """The rows of an import that was cut off don't count, and are replaced."""
    dataset = Dataset(warehouse)
    refuse_foreign_tables(dataset.read_layout())
    if dataset.read_rows(SYNC_ACCOUNT, ["format"], [IMPORTING]):
        return dataset
    counts = _count(dataset, [table for table in OUR_TABLES if table.name in dataset.layout])
    if filled := [name for name, rows in counts.items() if rows]:
        raise DestinationError(
            f"The {warehouse} already has rows, in `{filled[0]}`, and an import doesn't merge. "
            "Choose a new --dataset or --database."
        )
    return dataset


def _count(dataset: Dataset, tables: list[Table]) -> dict[str, int]:
    if not tables:  # connecting would create the database
        return {}
    with dataset.warehouse.session() as sql:
        counts = (f"select '{table.name}', count(*) from {dataset.name(sql, table)}" for table in tables)
        return {name: int(rows) for name, rows in union_all(sql, counts)}


def _start(dataset: Dataset, tables: list[Table]) -> None:
    """Marks the import as unfinished, and leaves every other table there and empty."""
    with dataset.warehouse.session() as sql:
        create_tables(dataset, tables)
        _put_account(dataset, to_arrow(SYNC_ACCOUNT, [{"format": IMPORTING}]))
        present = {table: dataset.layout[table.name] for table in OUR_TABLES if table.name in dataset.layout}
        sql.truncate_tables(*(table.name for table in present if table is not SYNC_ACCOUNT))
        dataset.warehouse.finish_tables(sql, present)


def _put_account(dataset: Dataset, row: pa.Table) -> None:
    """A merge, so the first one shows early whether the role can use the staging dataset."""
    batch = Batch()
    batch.part(SYNC_ACCOUNT).replace([IMPORTING], row)
    load(dataset, batch)


def _load(dataset: Dataset, folder: Path, tables: list[Table]) -> list[str]:
    """Small tables share a load, and a large one takes several. Returns any warnings.

    Call it outside any session, or DuckDB would keep all the loads in memory.
    """
    batch, nulled = Batch(), Counter[str]()
    for table in tables:
        for rows in in_pieces(_read(file_of(folder, table.name))):
            # A misfit that is more than a warning fails the load. Most warehouses never ask for these rows.
            for misfit in dataset.warehouse.misfits(table, chain.from_iterable(map(to_rows, [rows]))):
                if misfit.severity == "warning":
                    nulled[f"`{table.name}.{misfit.column}` {misfit.reason}"] += 1
            batch.part(table).replace([], rows)
            if batch.is_full(times=2):
                load(dataset, batch)
    load(dataset, batch)
    return [
        f"In {counted(rows, 'row')}, {cause}, so it was loaded as null." for cause, rows in nulled.items()
    ]


def _read(path: Path) -> Iterator[pa.RecordBatch]:
    with parquet.ParquetFile(path, pre_buffer=False) as file:
        for group in range(file.num_row_groups):  # one at a time, or Arrow would read ahead
            yield from file.iter_batches(ROWS_AT_A_TIME, [group], use_threads=False)
