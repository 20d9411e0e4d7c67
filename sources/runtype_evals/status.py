"""What the warehouse says about the suites and the last sync."""

from dataclasses import dataclass
from datetime import datetime

from .errors import DestinationError
from .settings import Settings
from .tables.columns import Row
from .warehouse.connection import existing_tables, open_warehouse
from .warehouse.sql import query_rows

_SUITES = """
    select suite_id, name, last_run_status, score, score_low, score_high, passed_cases, scored_cases,
        scored_at, warning_count
    from {suite_health} order by score nulls last, name, suite_id
"""
_LAST_SYNC = """
    select sync_id, started_at, finished_at, status, requests, suites_checked, suites_changed, suites_left
    from {syncs} order by started_at desc limit 1
"""
_LAST_OK = "select max(finished_at) as finished_at from {syncs} where status = 'ok'"
_PROBLEMS = """
    select suite_id, run_id, severity, message from {sync_problems}
    where sync_id = %s order by severity, suite_id nulls first, run_id, message
"""


@dataclass(frozen=True)
class Status:
    suites: list[Row]
    last_sync: Row | None
    last_ok_at: datetime | None
    problems: list[Row]


def read_status(settings: Settings) -> Status:
    with open_warehouse(settings, read_only=True) as warehouse:
        if warehouse.may_exist:
            with warehouse.session() as client:
                sql, present = client.sql_client, existing_tables(client, ["suite_health", "syncs"])
                if "syncs" in present:
                    last = next(iter(query_rows(sql, _LAST_SYNC)), None)
                    return Status(
                        suites=query_rows(sql, _SUITES) if "suite_health" in present else [],
                        last_sync=last,
                        last_ok_at=query_rows(sql, _LAST_OK)[0]["finished_at"],
                        problems=query_rows(sql, _PROBLEMS, last["sync_id"]) if last else [],
                    )
        raise DestinationError(
            f"Nothing has been synced to {warehouse}. Run `runtype-evals sync`, "
            "or point --database, --destination and --dataset at your warehouse."
        )
