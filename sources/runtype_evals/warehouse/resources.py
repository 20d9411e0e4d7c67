"""The table declarations as dlt resources."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import dlt
from dlt.common.schema.typing import TColumnSchema
from dlt.extract import DltResource
from dlt.extract.items import DataItemWithMeta

from ..tables.columns import LOAD_ID, Table
from .batch import Batch
from .load_files import Replaces, ToLoadFile


def column_hints(table: Table) -> dict[str, TColumnSchema]:
    # Nullable throughout, because the rows that mark a replacement pass through the staging tables.
    return {
        column.name: {
            "name": column.name,
            "data_type": column.data_type,
            "nullable": True,
            "description": column.description,
        }
        for column in table.stored_columns
    }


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
