"""Brings a dataset of an earlier format up to date. Each step may be repeated.

New tables and columns need no step, since any load adds them.
"""

import base64
import json
import zlib
from collections.abc import Container, Iterator, Mapping
from typing import Any

import dlt

from ...configuration import NAME
from ...reconcile.facts import FORMAT
from ...reconcile.ledger import Ledger
from ...tables import DATA_TABLES
from ..adapters.dialect import SqlClient
from ..dataset import Dataset
from ..sql import execute
from . import format_1
from .trials import mark_trials

_STATE_TABLE = "_dlt_pipeline_state"


def upgrade(ledger: Ledger, dataset: Dataset, sql: SqlClient, own_state: Mapping[str, Any] | None) -> None:
    """Raises the format in the ledger, as far as the coming loads will bring the dataset."""
    inventory, state = ledger.inventory, own_state or {}
    if "memory" not in state and inventory.account.format == 1:
        states = (state.get("sources", {}).get(NAME) for _, state in _stored_states(dataset, sql))
        state = next(filter(None, states), {})
    if not format_1.migrate(ledger, dataset, sql, state):
        return
    if inventory.account.format == 2:
        mark_trials(ledger, dataset, sql)
    # The plain source adds columns only to the tables that it runs. In the others, they would look lost.
    left_out = [table for table in DATA_TABLES if table.name in dataset.layout and table not in ledger.tables]
    lacking = [
        column.since
        for table in left_out
        for column in table.stored_columns
        if column.since > inventory.account.format and not dataset.has(table, column.name)
    ]
    reached = min(lacking) - 1 if lacking and not dataset.warehouse.is_private else FORMAT
    inventory.account = inventory.account._replace(format=reached)


def finish_upgrade(dataset: Dataset, sql: SqlClient) -> None:
    """Call it once the new bookkeeping is loaded."""
    retire_states(dataset, sql)
    if dataset.warehouse.existing_tables([format_1.SEAL]):
        sql.drop_tables(format_1.SEAL)


def upgrade_pipeline(our_names: Container[str], *, is_migrated: bool) -> None:
    """Clears what earlier formats left in the state and the schema of the user's running pipeline."""
    for table in dlt.current.source_schema().tables.values():
        hints: Any = table
        if (
            "{staging_table}" in hints.get("x-merge-destination-scope", "")
            or table["name"] == "_sync_account"
        ):
            hints.pop("x-merge-destination-scope", None)  # format 2's, which would win over the merge key
        if table["name"] in our_names:  # earlier releases took a user's keys, and each load sets our own
            for column in table["columns"].values():
                column.pop("primary_key", None)
                column.pop("merge_key", None)
    if is_migrated:
        _retire(dlt.current.source_state())


def retire_states(dataset: Dataset, sql: SqlClient) -> None:
    """Format 1 kept parts of runs in dlt's state, of which a pipeline stores every version."""
    for row_id, state in list(_stored_states(dataset, sql)):
        if "memory" in (own := state.get("sources", {}).get(NAME, {})):
            _retire(own)
            text = base64.b64encode(zlib.compress(json.dumps(state).encode())).decode()
            execute(sql, f"update {{{_STATE_TABLE}}} set state = %s where _dlt_id = %s", text, row_id)


def _retire(state: dict[str, Any]) -> None:
    """Leaves the format's number, by which release 0.1.0 refuses the dataset."""
    for resource in state.get("resources", {}).values():
        resource.pop("marks", None)
    state.pop("memory", None)
    state["format"] = FORMAT


def _stored_states(dataset: Dataset, sql: SqlClient) -> Iterator[tuple[str, Any]]:
    """Of every pipeline, the newest first. dlt stores each as compressed JSON in Base64."""
    if dataset.warehouse.existing_tables([_STATE_TABLE]):
        name = sql.make_qualified_table_name(_STATE_TABLE)
        for row_id, text in (
            sql.execute_sql(f"select _dlt_id, state from {name} order by _dlt_load_id desc") or ()
        ):
            yield row_id, json.loads(zlib.decompress(base64.b64decode(text)))
