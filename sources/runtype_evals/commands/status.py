"""What the warehouse says about the suites and the last sync."""

from dataclasses import dataclass

from ..errors import DestinationError
from ..settings import Settings
from ..tables.columns import Row
from ..warehouse.connection import existing_tables, open_warehouse
from ..warehouse.sql import query_rows
from ..warehouse.sync_log import LastSync, read_last_sync

_SUITES = """
    select suite_id, name, last_run_status, score, score_low, score_high, passed_cases, scored_cases,
        scored_at, warning_count
    from {suite_health} order by score nulls last, name, suite_id
"""


@dataclass(frozen=True, kw_only=True)
class Status(LastSync):
    suites: list[Row]


def read_status(settings: Settings) -> Status:
    with open_warehouse(settings, read_only=True) as warehouse:
        if warehouse.may_exist:
            with warehouse.session() as client:
                sql, present = client.sql_client, existing_tables(client, ["suite_health", "syncs"])
                if present:
                    suites = query_rows(sql, _SUITES) if "suite_health" in present else []
                    log = read_last_sync(sql) if "syncs" in present else LastSync()
                    return Status(suites=suites, **vars(log))
        raise DestinationError(
            f"Nothing has been synced to {warehouse}. Run `runtype-evals sync`, "
            "or point --database, --destination and --dataset at your warehouse."
        )
