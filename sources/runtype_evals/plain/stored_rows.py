"""Reads stored rows back, so that a changed step can be applied to history that Runtype no longer has."""

from collections.abc import Collection, Iterator

import pyarrow as pa

from ..reconcile.facts import Inventory
from ..tables.columns import LOAD_ID, Table
from ..warehouse.batch import Batch
from ..warehouse.dataset import Dataset

_ROWS_PER_BATCH = 10_000


def stored_batches(
    dataset: Dataset, inventory: Inventory, table: Table, rewritten: Collection[str]
) -> Iterator[Batch]:
    """Each replaces some stored rows with themselves, less those whose `replaced_by` is in `rewritten`."""
    owner_ids, size = [], 0
    for owner_id, owner in inventory.books[table.owner].items():
        if owner_id not in rewritten and (rows := owner.receipts.of(table).rows):
            owner_ids.append(owner_id)
            size += rows
        if size >= _ROWS_PER_BATCH:
            yield _batch(dataset, table, owner_ids, rewritten)
            owner_ids, size = [], 0
    if owner_ids:
        yield _batch(dataset, table, owner_ids, rewritten)


def _batch(dataset: Dataset, table: Table, owner_ids: list[str], rewritten: Collection[str]) -> Batch:
    """The rows keep their load ids, which say in what order they first arrived."""
    rows = dataset.read(table, [*table.column_names, LOAD_ID.name], owner_ids)
    rows = rows.filter(
        pa.array([key not in rewritten for key in rows[table.replaced_by].to_pylist()], "bool")
    )
    batch = Batch()
    batch.part(table).replace(rows[table.replaced_by].to_pylist(), rows)
    return batch
