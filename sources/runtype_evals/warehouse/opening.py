"""The start of every sync: reads the bookkeeping, and marks for reloading what the tables contradict."""

import time
from collections.abc import Mapping
from typing import Any

from ..reconcile.audit import distrust, doubt_table
from ..reconcile.facts import FORMAT, Inventory
from ..reconcile.ledger import Ledger
from ..reconcile.rules import Rules
from ..report import SyncReport
from ..settings import Settings
from ..tables.columns import Table
from ..tables.history import VERSION_TABLES
from .adapters.base import Warehouse
from .catalog import OUR_TABLES
from .dataset import Dataset
from .formats import upgrade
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


def _drop_staging(warehouse: Warehouse) -> None:
    """Drops our tables there, which also waits for any merge that a killed sync left running."""
    staged = warehouse.existing_tables([_VERSIONS, *(table.name for table in OUR_TABLES)], in_staging=True)
    with warehouse.session() as sql, sql.with_staging_dataset():
        if _VERSIONS in staged:
            sql.truncate_tables(_VERSIONS)  # others' pipelines fail on `refresh` if it is gone
        sql.drop_tables(*staged.keys() - {_VERSIONS})
