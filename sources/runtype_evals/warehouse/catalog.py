"""Our tables, and whether those that have their names in a dataset are ours."""

from collections.abc import Mapping, Set

from ..errors import DestinationError
from ..tables import ALL_TABLES
from ..tables.alerts import SYNC_ALERTS
from ..tables.analysis import DERIVED_TABLES, INCIDENT_TABLES
from ..tables.bookkeeping import BOOKKEEPING_TABLES
from ..tables.columns import LOAD_ID, TOMBSTONE, Table
from ..tables.rules import FORGET_RULES

OUR_TABLES = (*ALL_TABLES, *BOOKKEEPING_TABLES, SYNC_ALERTS, FORGET_RULES, *DERIVED_TABLES)


def refuse_foreign_tables(layout: Mapping[str, Set[str]]) -> None:
    """Call it before any write, or dlt would add our columns to someone else's table."""
    names = [
        f"`{table.name}`"
        for table in (*ALL_TABLES, *INCIDENT_TABLES)
        if table.name in layout and not is_ours(table, layout[table.name])
    ]
    if names:
        raise DestinationError(
            f"The dataset already has someone else's {', '.join(names)}, with other columns than "
            "the table of that name that a sync writes. Rename it, or choose another --dataset."
        )


def is_ours(table: Table, columns: Set[str]) -> bool:
    """Ours may have lost columns, or gained a user's."""
    declared = {column.name for column in table.columns}
    shared = columns & declared
    if len(shared) > len(declared) * 2 / 3:
        return True
    # dlt gives other sources' rows a `_dlt_id`, and ours only the load's id.
    others = columns - declared - {LOAD_ID.name, TOMBSTONE.name}
    return LOAD_ID.name in columns and "_dlt_id" not in columns and len(shared) >= len(others)
