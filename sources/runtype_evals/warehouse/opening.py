"""The start of every sync: reads the bookkeeping, and marks for reloading what the tables contradict."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..reconcile.audit import Mismatch, distrust, doubt_table
from ..reconcile.facts import FORMAT, Inventory
from ..reconcile.ledger import Ledger
from ..reconcile.rules import Rules
from ..report import SyncReport
from ..settings import Settings
from ..tables.columns import LOAD_ID, Table
from ..tables.history import VERSION_TABLES
from .adapters.base import Warehouse
from .batch import Batch
from .catalog import OUR_TABLES
from .dataset import Dataset
from .formats import upgrade
from .loading import load
from .withholding import read_rules

_VERSIONS = "_dlt_version"  # while it has a schema's row, dlt takes that schema's tables to exist


def open_ledger(
    dataset: Dataset | None,
    settings: Settings,
    tables: tuple[Table, ...],
    report: SyncReport,
    own_state: Mapping[str, Any] | None = None,
) -> Ledger:
    """With no dataset, every row is new. `own_state` is the source's dlt state in a user's pipeline."""
    since = settings.history_since.timestamp() if settings.history_since else 0
    ledger = Ledger(Inventory(), tables, Rules(settings.content, since), report, time.time())
    if dataset:
        ledger.read_stored, ledger.fit = dataset.read_rows, dataset.warehouse.fit
    if not (dataset and dataset.layout):
        ledger.inventory.account = ledger.inventory.account._replace(format=FORMAT)
        return ledger
    with dataset.warehouse.session() as sql:
        last_status = dataset.read_last_status(sql)
        if last_status in ("running", "failed") and dataset.warehouse.is_private:
            _drop_staging(dataset.warehouse)
            dataset.read_account()
        ledger.rules = Rules(settings.content, since, read_rules(dataset), sorted(dataset.renamed.values()))
        inventory = ledger.inventory = dataset.read_inventory(sql, with_runs=ledger.has_history)
        inventory.last_status = last_status
        for table in tables:
            if table.name in dataset.layout and not dataset.has(table):  # it has lost a column
                doubt_table(inventory, table)
        mismatches = dataset.mismatches(sql, tables)
        if dataset.warehouse.is_private and _drop_doubled_versions(dataset, mismatches):
            mismatches = dataset.mismatches(sql, tables)
        ledger.expected_versions = {
            (suite_id, table): inventory.suite(suite_id).receipts.of(table).rows
            for table, suite_id, *_ in mismatches
            if table in VERSION_TABLES
        }
        distrust(inventory, mismatches, tables, ledger.now)
        upgrade(ledger, dataset, sql, own_state)
    for suite_id in sorted(ledger.rules.suites.intersection(settings.suite_ids)):
        ledger.warn("It is selected, but a rule keeps it out. See `runtype-evals forget --list`.", suite_id)
    return ledger


def _drop_doubled_versions(dataset: Dataset, mismatches: list[Mismatch]) -> bool:
    """Old versions can't be fetched again, so each keeps its first row. Returns whether there were any."""
    batch = Batch()
    for table in filter(dataset.has, VERSION_TABLES):
        suite_ids = [mismatch.owner_id for mismatch in mismatches if mismatch.table is table]
        copies = Counter(dataset.read(table, ["version_id"], suite_ids)["version_id"].to_pylist())
        if doubled := [version_id for version_id, count in copies.items() if count > 1]:
            columns = [*table.column_names, LOAD_ID.name]
            rows = dataset.read(replace(table, owner="version_id"), columns, doubled).sort_by(LOAD_ID.name)
            firsts = pc.index_in(pa.array(doubled), rows["version_id"].combine_chunks())
            batch.part(table).replace(doubled, rows.take(firsts))
    has_any = bool(batch.parts)
    load(dataset, batch)
    return has_any


def _drop_staging(warehouse: Warehouse) -> None:
    """Drops our tables there, which also waits for any merge that a killed sync left running."""
    staged = warehouse.existing_tables([_VERSIONS, *(table.name for table in OUR_TABLES)], in_staging=True)
    with warehouse.session() as sql, sql.with_staging_dataset():
        if _VERSIONS in staged:
            sql.truncate_tables(_VERSIONS)  # others' pipelines fail on `refresh` if it is gone
        sql.drop_tables(*staged.keys() - {_VERSIONS})
