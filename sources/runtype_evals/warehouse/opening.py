"""The start of every load: from the dataset to a ledger that trusts only what the tables bear out."""

import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from ..reconcile.audit import distrust, doubt_table
from ..reconcile.facts import FORMAT, Held
from ..reconcile.ledger import Ledger
from ..reconcile.rules import Rules
from ..report import SyncReport
from ..settings import Settings
from ..tables.columns import Table
from .dataset import Dataset
from .destinations import AnyDestination
from .format_1 import migrate, stored_state
from .layout import drop_staging
from .limits import fit_rows
from .rule_rows import read_rules


def open_ledger(
    dataset: Dataset,
    destination: AnyDestination | None,
    settings: Settings,
    tables: tuple[Table, ...],
    report: SyncReport,
    own_state: Mapping[str, Any] | None = None,
) -> Ledger:
    """`own_state` is the source's dlt state, where the pipeline has one of its own."""
    since = settings.history_since.timestamp() if settings.history_since else 0
    rules = Rules(settings.content, since)
    fit: Callable[..., Any] = partial(fit_rows, destination)
    ledger = Ledger(Held(), tables, rules, report, time.time(), dataset.read_rows, fit)
    is_migrated = True
    if dataset.layout:
        with dataset.connect() as sql:
            ledger.read_stored = replace(dataset, connect=lambda: nullcontext(sql)).read_rows
            ledger.rules = Rules(settings.content, since, *read_rules(dataset, sql))
            held = ledger.held = dataset.read_held(sql, with_runs=ledger.has_history)
            if held.last_status in ("running", "failed"):
                drop_staging(sql)
                held = ledger.held = dataset.read_held(sql, with_runs=ledger.has_history)
            for table in tables if held.account.format == FORMAT else ():
                if table.name in dataset.layout and not dataset.has(table):  # it has lost a column
                    doubt_table(held, table)
            distrust(held, dataset.mismatches(sql, tables), tables, ledger.now)
            state = own_state or (stored_state(dataset, sql) if held.account.format < FORMAT else {})
            is_migrated = migrate(ledger, dataset, sql, state)
            ledger.read_stored = dataset.read_rows
    for suite_id in sorted(ledger.rules.suites.intersection(settings.suite_ids)):
        ledger.warn("It is selected, but a rule keeps it out. See `runtype-evals forget --list`.", suite_id)
    if is_migrated:
        ledger.held.account = ledger.held.account._replace(format=FORMAT)
    return ledger
