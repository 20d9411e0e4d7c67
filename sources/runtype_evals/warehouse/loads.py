"""How the rows of a load replace those that are there."""

from collections.abc import Collection

import pyarrow as pa

from ..tables.bookkeeping import BOOKKEEPING_TABLES, SYNC_ACCOUNT, owner_column
from ..tables.columns import LOAD_ID, Table
from ..tables.history import VERSION_TABLES
from .adapters.dialect import quoted
from .destinations import AnyDestination, adapter_of


def with_load_id(rows: pa.Table, load_id: str) -> pa.Table:
    return rows.append_column(LOAD_ID.name, pa.repeat(load_id, len(rows)))


def emptied(table: Table, replaced: Collection[str], rows: pa.Table) -> set[str]:
    return set(replaced) - set(rows[owner_column(table)].unique().to_pylist())


def replacement_scope(
    table: Table, destination: AnyDestination | None = None, emptied_ids: Collection[str] = ()
) -> str:
    """Replaces the rows of every owner that is in the load, and removes those of the emptied ones."""
    key = table.key[0] if table in (*VERSION_TABLES, *BOOKKEEPING_TABLES) else owner_column(table)
    scope = "1 = 1" if table is SYNC_ACCOUNT else f"{key} in (select {key} from {{staging_table}})"
    if emptied_ids and destination:
        listed = ", ".join(_literal(one, destination) for one in sorted(emptied_ids))
        scope = f"({scope} or {key} in ({listed.replace('{', '{{').replace('}', '}}')}))"
    return scope


def _literal(text: str, destination: AnyDestination) -> str:
    if adapter := adapter_of(destination):
        return adapter.dialect.literal(text)
    return quoted(text).replace(":", "' || char(58) || '")  # to SQLAlchemy, a colon starts a parameter
