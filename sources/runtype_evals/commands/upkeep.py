"""Opens a dataset for the commands that work on what is stored, and need no key."""

from typing import Any

from dlt.common.versioned_state import compress_state, decompress_state

from ..configuration import NAME
from ..reconcile.facts import FORMAT
from ..report import SyncReport
from ..tables import DATA_TABLES
from ..tables.history import RUN_TABLES, RUNS
from ..views import update_views
from ..warehouse.adapters.base import Lock
from ..warehouse.batch import Batch
from ..warehouse.catalog import OUR_TABLES, refuse_foreign_tables
from ..warehouse.connection import SqlClient, Warehouse
from ..warehouse.dataset import Dataset
from ..warehouse.layout import DLT_STATE_TABLE, read_layout
from ..warehouse.sql import execute, query_rows
from ..warehouse.store import Store


def read_dataset(warehouse: Warehouse) -> tuple[Dataset, int]:
    """The dataset and its format. Raises unless something has been synced to it."""
    if warehouse.may_exist:
        with warehouse.session() as client:
            dataset = Dataset(warehouse.sql_session, read_layout(client))
            refuse_foreign_tables(dataset.layout)
            if any(table.name in dataset.layout for table in DATA_TABLES):
                return dataset, dataset.read_held(client.sql_client, with_runs=False).account.format
    raise warehouse.nothing_synced()


def upgraded_dataset(warehouse: Warehouse, lock: Lock) -> Dataset:
    """Does what the start of a sync would do for an older format, or for a table that lacks a column."""
    dataset, stored_format = read_dataset(warehouse)
    present = [table for table in OUR_TABLES if table.name in dataset.layout]
    if stored_format == FORMAT and all(map(dataset.has, present)):
        return dataset
    tables = tuple(one for one in DATA_TABLES if one in present or (one in RUN_TABLES and RUNS in present))
    store = Store(warehouse, lock, tables, report := SyncReport(rows={table.name: 0 for table in tables}))
    with store.session() as sql:
        store.commit(Batch(), is_last=True)
        update_views(sql, set(store.dataset.layout), warehouse.settings.live_alias)
        execute(sql, "delete from {syncs} where sync_id = %s", report.sync_id)  # it was no sync
    return store.dataset


def clear_old_states(dataset: Dataset, sql: SqlClient) -> None:
    """Format 1 kept parts of runs in dlt's state, of which a user's own pipeline stores every version."""
    query = f"select _dlt_id, state from {{{DLT_STATE_TABLE}}}"
    for row in query_rows(sql, query) if DLT_STATE_TABLE in dataset.layout else ():
        state: Any = decompress_state(row["state"])
        if state.get("sources", {}).get(NAME, {}).pop("memory", None) is not None:
            state["sources"][NAME]["format"] = FORMAT
            update = f"update {{{DLT_STATE_TABLE}}} set state = %s where _dlt_id = %s"
            execute(sql, update, compress_state(state), row["_dlt_id"])
