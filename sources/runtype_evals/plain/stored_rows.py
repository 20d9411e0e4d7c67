"""Reads stored rows back, so that a changed step can be applied to history that Runtype no longer has."""

from collections.abc import Collection, Iterator

import pyarrow as pa

from ..reconcile.facts import Held
from ..tables.columns import LOAD_ID, Table
from ..tables.history import RUN_TABLES
from ..warehouse.batch import Batch, to_arrow
from ..warehouse.dataset import Dataset

_ROWS_PER_BATCH = 10_000


def stored_batches(dataset: Dataset, held: Held, table: Table, rewritten: Collection[str]) -> Iterator[Batch]:
    """Each replaces some stored rows with themselves. Those of the `rewritten` owners are left out."""
    owners = held.runs if table in RUN_TABLES else held.suites
    owner_ids, size = [], 0
    for owner_id, owner in owners.items():
        if owner_id not in rewritten and (rows := owner.receipts.of(table).rows):
            owner_ids.append(owner_id)
            size += rows
        if size >= _ROWS_PER_BATCH:
            yield _batch(dataset, table, owner_ids)
            owner_ids, size = [], 0
    if owner_ids:
        yield _batch(dataset, table, owner_ids)


def _batch(dataset: Dataset, table: Table, owner_ids: list[str]) -> Batch:
    """The rows keep their load ids, which say in what order they first arrived."""
    rows = dataset.read_rows(table, [column.name for column in table.stored_columns], owner_ids)
    load_ids = pa.array([row[LOAD_ID.name] for row in rows], pa.string())
    batch = Batch()
    batch.part(table).replace(
        (row[table.replaced_by] for row in rows), to_arrow(table, rows).append_column(LOAD_ID.name, load_ids)
    )
    return batch
