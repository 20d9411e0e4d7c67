"""Loads into files, where each run replaces the current tables whole, or changes nothing."""

from collections.abc import Iterator, Mapping
from typing import Any

import dlt
from dlt.sources import DltResource

from ..errors import ApiError, DestinationError, SettingsError
from ..reconcile.ledger import Ledger
from ..tables.columns import Table
from ..tables.current import CURRENT_TABLES
from .adapters.files import Files
from .batch import Batch, batches_of
from .catalog import is_ours
from .dataset import Dataset
from .loading import hints_for, load_items, run


def require_writable(files: Files, names: Mapping[Table, str] | None = None) -> None:
    """Refuses what files can't do, and what would lose data. `names` are a user's pipeline's tables."""
    settings = files.settings
    if settings.history or settings.history_since:
        raise SettingsError(
            "Files get only the five current tables, written whole at each run, so they can't keep history. "
            "For history in Parquet, sync to DuckDB with --export FOLDER, or use --destination ducklake."
        )
    if files.is_private and (settings.notify_urls or settings.export):
        raise SettingsError("`notify_urls` and `export` need a SQL destination, such as duckdb or ducklake.")
    names = names or {table: table.name for table in CURRENT_TABLES}
    stored = files.stored_columns(names.values())
    for table, name in names.items():
        if name in stored and not is_ours(table, stored[name]):
            raise DestinationError(
                f"The dataset's folder `{name}` has someone else's files, which writing that table would "
                "delete. Move them, or choose another dataset."
            )


def replace_tables(files: Files, ledger: Ledger, steps: Iterator[None]) -> None:
    """Takes the sync's steps while dlt extracts, so that memory stays flat."""
    dataset, report = Dataset(files), ledger.report
    written = dict.fromkeys(report.rows, 0)

    @dlt.resource(selected=False)
    def batches() -> Iterator[Batch]:
        yield from batches_of(ledger, steps)
        if report.errors:
            raise ApiError(
                f"{report.errors[0]} Files are written whole, so the last ones stay until all "
                f"{len(report.errors)} problem(s) are gone."
            )
        rowless = Batch()
        for table in ledger.tables:
            if not written[table.name]:
                rowless.part(table)
        yield rowless

    def resource(table: Table) -> DltResource:
        def items(batch: Batch) -> Iterator[Any]:
            if part := batch.parts.get(table):
                written[table.name] += len(rows := part.rows())
                yield from load_items(dataset, table, rows, **hints_for(dataset, table, is_merged=False))

        return dlt.transformer(items, data_from=batches, name=table.name, write_disposition="replace")

    run(files, [resource(table) for table in ledger.tables])
    report.rows |= written
