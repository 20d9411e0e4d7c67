"""Runs the sync's loop inside a user's pipeline. All the rows and their bookkeeping go into one load."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dlt
import pyarrow as pa
from dlt.common.libs.pyarrow import py_arrow_to_table_schema_columns
from dlt.extract import DltResource

from ..api.client import RuntypeClient
from ..errors import PartialSyncError, SettingsError
from ..reconcile.audit import doubt_table
from ..reconcile.facts import FORMAT, Turn
from ..reconcile.loop import Sync
from ..reconcile.selection import start_listing
from ..report import SyncReport
from ..settings import Settings
from ..tables.bookkeeping import SYNC_ACCOUNT, SYNC_RUNS, owner_column
from ..tables.columns import Column, Table
from ..tables.current import CURRENT_TABLES
from ..warehouse.batch import Batch, Part, to_arrow
from ..warehouse.dataset import Dataset
from ..warehouse.destinations import adapter_of
from ..warehouse.fact_rows import bookkeeping_rows
from ..warehouse.loads import emptied, with_load_id
from ..warehouse.opening import open_ledger
from ..warehouse.rule_rows import write_traces
from ..warehouse.withholding import blank_current_tables
from .pipeline import (
    has_pending_loads,
    hints_for,
    load_id,
    loading_pipeline,
    open_dataset,
    replacing,
    require_selected,
    running_resources,
    tables_to_be_emptied,
)
from .steps import Parcel, gathered, routed

_NO_CONNECTION: Any = None


class Extraction:
    def __init__(self, settings: Settings, tables: tuple[Table, ...]) -> None:
        self._settings, self._pipeline = settings, loading_pipeline()
        resources = running_resources(tables)
        self._tables = tuple(table for table in tables if table in resources) or tables
        if self._pipeline:
            require_selected(resources.values())
            self._dataset = open_dataset(self._pipeline, resources)
            self._cleared = tables_to_be_emptied(self._dataset, resources)
        else:  # iterating outside a pipeline gives every row, and marks nothing as loaded
            self._dataset, self._cleared = Dataset(_NO_CONNECTION, {}), set()
        self._emptied: dict[Table, set[str]] = {table: set() for table in tables}  # owners left with no rows
        self._under_way = 0  # parcels that are still in the user's steps
        self._is_complete = False

    def batches(self) -> Iterator[dict[Table, Parcel]]:
        report, batch = SyncReport(), Batch()
        with closing(RuntypeClient(self._settings)) as api:
            listings = start_listing(api, self._settings)
            self._open_ledger(report)
            for _ in Sync(self._ledger, api, self._settings).steps(listings):
                batch.add(self._ledger.take_writes(ends_load=False))
                if batch.is_full():
                    yield self._parcels(batch)
                    batch = Batch()
        if not report.errors:
            self._apply_privacy_rules()
        for problem in report.problems:
            dlt.common.logger.warning(str(problem))
        if report.errors:
            raise PartialSyncError(
                f"{report.errors[0]} Nothing was loaded, because of {len(report.errors)} problem(s). "
                "runtype_evals.sync() loads what can be read."
            )
        batch.add(self._ledger.take_writes(ends_load=True))
        for table in self._tables:
            if self._pipeline and not self._dataset.has(table):
                batch.part(table)  # even an empty part makes dlt create the table
        if not batch.parts:  # the bookkeeping is sent after the last part, so there must be one
            batch.part(self._tables[0])
        self._is_complete = True
        yield self._parcels(batch)

    def _open_ledger(self, report: SyncReport) -> None:
        pipeline, dataset = self._pipeline, self._dataset
        for table in self._cleared & set(self._tables):
            dataset.layout.pop(table.name, None)
        state = dlt.current.source_state() if pipeline else {}
        destination = pipeline.destination if pipeline else None
        self._ledger = open_ledger(dataset, destination, self._settings, self._tables, report, state)
        held = self._ledger.held
        held.account = held.account._replace(turn=Turn.USUAL)
        if self._cleared:  # dlt may empty the bookkeeping tables too, so write all their rows again
            held.changed_suites, held.changed_runs = set(held.suites), set(held.runs)
        if pipeline and has_pending_loads(pipeline):  # those will overwrite the rows that were just checked
            for table in set(self._tables) & set(CURRENT_TABLES):
                doubt_table(held, table)

    def _apply_privacy_rules(self) -> None:
        """Records new cases of forgotten people, and blanks stored text if `content` is off."""
        traces = self._ledger.rules.people.take_new_traces()
        if self._dataset.layout and (traces or not self._settings.content):
            with self._dataset.connect() as sql:
                write_traces(sql, traces)
                if not self._settings.content:
                    blank_current_tables(self._dataset, sql, self._ledger)

    def _parcels(self, batch: Batch) -> dict[Table, Parcel]:
        self._under_way += len(batch.parts)
        rows = {table: part.rows() for table, part in batch.parts.items()}
        return {
            table: Parcel(part, [rows[table]] if len(rows[table]) else [], self._arrive)
            for table, part in batch.parts.items()
        }

    def _arrive(self, parcel: Parcel) -> Iterator[Any]:
        """Takes a parcel back from the user's steps, and corrects the row counts that they changed."""
        if not self._pipeline:
            return iter(parcel.items)
        part, rows, resource = parcel.part, gathered(parcel), dlt.current.resource()
        owner = owner_column(part.table)
        loaded = Counter(rows[owner].to_pylist())
        for owner_id, written in Counter(part.rows()[owner].to_pylist()).items():
            if written != loaded[owner_id]:
                self._ledger.recount(part.table, owner_id, written, loaded[owner_id])
        self._under_way -= 1
        is_last = self._is_complete and not self._under_way
        return routed(rows, self._items(part, rows, resource, is_last=is_last))

    def _items(self, part: Part, rows: pa.Table, resource: DltResource, *, is_last: bool) -> Iterator[Any]:
        assert self._pipeline
        table, destination = part.table, self._pipeline.destination
        self._emptied[table] |= emptied(table, part.replaced, rows)
        if len(rows) or part.replaced or not self._dataset.has(table):
            rows, added = self._with_own_columns(table, rows)
            hints = dlt.mark.make_hints(columns=hints_for(added, destination))
            disposition = resource.write_disposition
            # A write disposition that the user has set has no scope, and is left as it is.
            if isinstance(disposition, dict) and "destination_scope" in disposition:
                hints["write_disposition"] = replacing(table, destination, self._emptied[table])
            if not self._dataset.has(table):
                hints["additional_table_hints"] = _recreating()
            rows = with_load_id(rows, load_id())
            if adapter := adapter_of(destination):
                with TemporaryDirectory(dir=self._pipeline.working_dir) as folder:
                    path, file_format, _ = adapter.write_file(Path(folder), added, rows)
                    yield dlt.mark.with_file_import(str(path), file_format, len(rows), hints)
            else:
                yield dlt.mark.with_hints(rows, hints)
        if is_last:
            yield from self._bookkeeping(resource)

    def _with_own_columns(self, table: Table, rows: pa.Table) -> tuple[pa.Table, Table]:
        """Declares the columns that the user's steps have added, under the names that dlt would give them."""
        own = rows.select(range(len(table.columns), rows.num_columns))
        if not own.num_columns:
            return rows, table
        normal = dlt.current.source_schema().naming.normalize_identifier
        columns = []
        for name, hint in py_arrow_to_table_schema_columns(own.schema).items():
            data_type: Any = hint.get("data_type")
            if data_type not in ("text", "bigint", "double", "bool", "timestamp"):
                raise SettingsError(
                    f"A step on `{table.name}` added `{name}` as {own.schema.field(name).type}. "
                    "Give it as text, an integer, a float, a boolean or a timestamp."
                )
            columns.append(Column(normal(name), data_type, "Added by a step of the pipeline."))
        table = replace(table, columns=(*table.columns, *columns))
        return rows.rename_columns([column.name for column in table.columns]), table

    def _bookkeeping(self, resource: DltResource) -> Iterator[Any]:
        """Sends the `_sync_` tables through the resource that ends last, since any may be deselected."""
        assert self._pipeline
        held, destination = self._ledger.held, self._pipeline.destination
        books = bookkeeping_rows(held, self._ledger.take_changes(load_id(), with_rechecks=True))
        is_stored = held.account == held.stored_account and not self._cleared
        books[SYNC_ACCOUNT] = [] if is_stored else [held.account._asdict()]
        for book, rows in books.items():
            is_missing = not self._dataset.has(book) and (book is not SYNC_RUNS or self._ledger.has_history)
            if rows or is_missing:
                variant: Any = {"table_name": book.name, "create_table_variant": True}
                # A variant starts with the resource's own hints, so clear those first.
                resource.apply_hints(
                    **variant, columns={}, primary_key=(), merge_key=(), schema_contract="evolve"
                )
                resource.apply_hints(
                    **variant,
                    columns=hints_for(book, destination),
                    write_disposition=replacing(book),
                    additional_table_hints=_recreating() if is_missing else None,
                )
                yield dlt.mark.with_table_name(with_load_id(to_arrow(book, rows), load_id()), book.name)
        # Format 1 kept its bookkeeping in dlt's state. Remove that once the tables have taken over.
        state = dlt.current.source_state()
        if held.account.format == FORMAT and state != {"format": FORMAT}:
            for own in state.get("resources", {}).values():
                own.pop("marks", None)
            state.pop("memory", None)
            state["format"] = FORMAT


def _recreating() -> Any:
    """A hint that differs in every load. dlt looks for missing tables only when its schema has changed."""
    return {"x-created-by-load": load_id()}
