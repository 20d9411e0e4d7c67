"""Creating the empty tables and the views is over a third of a small first sync, so tests share the result.

It is what a real first sync made. A test whose subject is that step takes the marker `from_scratch`.
"""

import shutil

from runtype_evals.commands import sync
from runtype_evals.report import SyncReport
from runtype_evals.settings import Settings
from runtype_evals.tables import CURRENT_TABLES, DATA_TABLES
from runtype_evals.warehouse.connection import open_warehouse
from runtype_evals.warehouse.store import Store


def make_empty_datasets(folder):
    """DuckDB files, by the dataset's name and the tables that are loaded."""
    files = {}
    for tables in (CURRENT_TABLES, DATA_TABLES):
        settings = Settings(database=folder / f"empty_{len(tables)}.duckdb")
        with open_warehouse(settings) as warehouse, warehouse.lock():
            sync._set_up(Store(warehouse, tables, SyncReport()))
            files[warehouse.dataset, tables] = warehouse.file
    return files


def copy_instead_of_creating(files, monkeypatch):
    set_up = sync._set_up

    def copy_or_set_up(store):
        warehouse = store.dataset.warehouse
        empty = files.get((warehouse.dataset, store.ledger.tables))
        if empty and warehouse.name == "duckdb" and not warehouse.may_exist:
            shutil.copy(empty, warehouse.file)
            store.dataset.read_layout()
        else:
            set_up(store)

    monkeypatch.setattr(sync, "_set_up", copy_or_set_up)
