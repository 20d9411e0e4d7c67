"""The table declarations as dlt resources."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dlt
import pyarrow as pa
from dlt.common.pipeline import current_pipeline
from dlt.common.storages.exceptions import CurrentLoadPackageStateNotAvailable
from dlt.extract import DltResource
from dlt.extract.items import DataItemWithMeta
from dlt.extract.items_transform import ItemTransform

from ..tables.columns import LOAD_ID, Table
from .adapters.base import Adapter
from .batch import Batch
from .destinations import AnyDestination, adapter_of
from .layout import column_hints


def table_resources(tables: Iterable[Table], batches: Callable[[], Iterator[Batch]]) -> list[DltResource]:
    """One resource per table, all fed by one pass over `batches`."""
    changes = dlt.resource(batches, name="changes", selected=False)
    return [changes | _table_resource(table) for table in tables]


def _table_resource(table: Table) -> DltResource:
    def rows(batch: Batch) -> Iterator[Any]:
        if table in batch.parts:
            replaced = list(batch.parts[table]) if table.replaced_by else []
            yield DataItemWithMeta(Replaces(replaced), batch.rows(table))

    columns = column_hints(table)
    disposition: Any
    if owner := table.replaced_by:
        disposition = {
            "disposition": "merge",
            "strategy": "delete-insert",
            "destination_scope": f"{owner} in (select {owner} from {{staging_table}})",
            "source_filter": f"{LOAD_ID.name} is not null",
        }
    else:
        disposition = {"disposition": "merge", "strategy": "insert-only"}
        for name in table.key:
            columns[name] |= {"primary_key": True, "nullable": False}
    resource = dlt.transformer(rows, name=table.name, columns=columns, write_disposition=disposition)
    return resource.add_step(ToLoadFile(table))


@dataclass(frozen=True)
class Replaces:
    """Travels beside the rows, so that a user's `add_map` sees only real ones."""

    owner_ids: list[str]


def loading_destination() -> AnyDestination | None:
    """None when the source is iterated outside a pipeline."""
    try:
        dlt.current.load_package_state()
    except CurrentLoadPackageStateNotAvailable:
        return None
    pipeline = current_pipeline()
    return pipeline.destination if pipeline else None


class ToLoadFile(ItemTransform[Any, dict[str, Any]]):
    placement_affinity = 10  # after every step that a user adds

    def __init__(self, table: Table) -> None:
        super().__init__(self.__call__)
        self._table = table

    def __call__(self, item: Any, meta: Any = None) -> Any:
        destination = loading_destination()
        if destination is None or not isinstance(item, pa.Table):
            return item
        load_id = dlt.current.load_package_state()["load_id"]
        rows = item.append_column(LOAD_ID.name, pa.repeat(load_id, len(item)))
        if isinstance(meta, Replaces) and meta.owner_ids and _is_merged():
            # A row with only its owner's id puts that owner in the delete's scope and is not inserted.
            markers = pa.table({self._table.replaced_by: meta.owner_ids})
            rows = pa.concat_tables([rows, markers], promote_options="default")
        return self._as_file(rows, adapter) if (adapter := adapter_of(destination)) else rows

    def _as_file(self, rows: pa.Table, adapter: Adapter) -> Iterator[Any]:
        with TemporaryDirectory(dir=dlt.current.pipeline().working_dir) as folder:
            path, file_format = adapter.write_file(Path(folder), self._table, rows)
            yield dlt.mark.with_file_import(str(path), file_format, len(rows) - rows[LOAD_ID.name].null_count)


def _is_merged() -> bool:
    """False if the user overrode the write disposition, where markers would be stored as rows."""
    disposition: Any = dlt.current.resource().write_disposition
    return isinstance(disposition, dict) and "source_filter" in disposition
