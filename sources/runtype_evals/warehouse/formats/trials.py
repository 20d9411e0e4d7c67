"""Format 2 did not take a `modelOverride` string for an override, which put such trials on `main`."""

from ...reconcile.ledger import Ledger
from ...tables.columns import EXTRA
from ...tables.history import RUNS
from ..adapters.dialect import SqlClient
from ..dataset import Dataset
from .format_1 import facts_from_extra


def mark_trials(ledger: Ledger, dataset: Dataset, sql: SqlClient) -> None:
    if RUNS not in ledger.tables or not dataset.has(RUNS, "has_overrides", "extra"):
        return
    extra = dataset.warehouse.as_written(sql, EXTRA)
    query = f"select run_id from {dataset.name(sql, RUNS)} where not has_overrides and {extra} like %s"
    runs = [ledger.inventory.runs[row[0]] for row in sql.execute_sql(query, "%modelOverride%") or ()]
    for run_id, row in ledger.run_rows(runs).items():
        facts = facts_from_extra(row["extra"])
        row |= {name: facts[name] for name in ("has_overrides", "override_model") if facts[name]}
        ledger.inventory.put(ledger.write_run_row(ledger.inventory.runs[run_id], row))
