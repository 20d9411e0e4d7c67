"""Loads an export into an empty dataset. Rows keep their load ids, so the receipts still hold."""

from pathlib import Path

from pyarrow import parquet

from ..errors import DestinationError, ExportError
from ..exports.manifest import MANIFEST, Manifest, digest, file_of
from ..exports.rows import in_pieces
from ..exports.writing import VIEWS_FILE
from ..settings import Settings
from ..tables.bookkeeping import SYNC_ACCOUNT
from ..tables.columns import Table
from ..text import shortened
from ..views import refresh
from ..views.catalog import PUBLIC_VIEWS
from ..warehouse.adapters.base import ROWS_AT_A_TIME, Lock, Warehouse
from ..warehouse.analysis import stored_live_alias
from ..warehouse.batch import Batch, to_arrow
from ..warehouse.catalog import OUR_TABLES, refuse_foreign_tables
from ..warehouse.connection import open_warehouse
from ..warehouse.dataset import IMPORTING, Dataset
from ..warehouse.loading import load

_LAST = SYNC_ACCOUNT.name  # until it is written, its one row marks the import as unfinished


def import_(settings: Settings, folder: Path) -> dict[str, int]:
    """Returns the rows of each table."""
    folder = folder.expanduser().resolve()
    manifest = _checked(folder)
    tables = [table for table in OUR_TABLES if table.name in manifest.files]
    expected = {table.name: manifest.files[table.name].rows for table in tables}
    with open_warehouse(settings) as warehouse:
        if not warehouse.keeps_rows:
            raise warehouse.nothing_synced()
        if warehouse.file == folder / VIEWS_FILE:
            raise ExportError(f"{warehouse.file} is part of the export. Choose another --database.")
        with warehouse.lock() as lock:
            dataset = _empty_dataset(warehouse)
            _start(dataset, tables)
            _load(dataset, lock, folder, [table for table in tables if table is not SYNC_ACCOUNT])
            _checked(folder, manifest)  # a sync may have exported to it meanwhile
            with warehouse.session() as sql:
                warehouse.allow_compaction(sql, False)
                if _count(dataset, tables) != expected | {_LAST: 1}:
                    raise DestinationError(f"Something else wrote to {warehouse} meanwhile. Import again.")
                refresh(dataset, stored_live_alias(dataset, sql, settings.live_alias), lock)
                lock.check()
                last = Batch()
                last.part(SYNC_ACCOUNT).replace([IMPORTING], parquet.read_table(file_of(folder, _LAST)))
                load(dataset, last)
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
    if not tables:
        return {}
    with dataset.warehouse.session() as sql:
        counts = (f"select '{table.name}', count(*) from {dataset.name(sql, table)}" for table in tables)
        return {name: int(rows) for name, rows in sql.execute_sql(" union all ".join(counts)) or ()}


def _start(dataset: Dataset, tables: list[Table]) -> None:
    """Marks the import as unfinished, and leaves every other table there and empty."""
    batch, warehouse = Batch(), dataset.warehouse
    for table in tables:
        batch.part(table)
    # Replacing it now also shows that the role can use the staging dataset.
    batch.part(SYNC_ACCOUNT).replace([IMPORTING], to_arrow(SYNC_ACCOUNT, [{"format": IMPORTING}]))
    load(dataset, batch)
    present = [table for table in OUR_TABLES if table.name in dataset.layout]
    with warehouse.session() as sql:
        sql.truncate_tables(*(table.name for table in present if table is not SYNC_ACCOUNT))
        warehouse.finish_tables(sql, {table: dataset.layout[table.name] for table in present})


def _load(dataset: Dataset, lock: Lock, folder: Path, tables: list[Table]) -> None:
    """Small tables share a load, and a large one takes several."""
    batch = Batch()
    for table in tables:
        with parquet.ParquetFile(file_of(folder, table.name), pre_buffer=False) as file:
            pieces = (
                piece
                for group in range(file.num_row_groups)  # one at a time, or Arrow would read ahead
                for piece in file.iter_batches(ROWS_AT_A_TIME, [group], use_threads=False)
            )
            for rows in in_pieces(pieces):
                batch.part(table).replace([], rows)
                if batch.is_full():
                    _append(dataset, lock, batch)
                    batch = Batch()
    if batch.parts:
        _append(dataset, lock, batch)


def _append(dataset: Dataset, lock: Lock, batch: Batch) -> None:
    lock.check()
    with dataset.warehouse.session() as sql:  # one for each load, or DuckDB would keep them all in memory
        dataset.warehouse.allow_compaction(sql, False)
        load(dataset, batch)
