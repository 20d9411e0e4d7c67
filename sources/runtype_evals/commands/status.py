"""What the warehouse says about the suites, the backlog and the last sync."""

from dataclasses import dataclass, field

from ..settings import Settings
from ..tables.columns import Row
from ..warehouse.connection import open_warehouse
from ..warehouse.sql import query_rows
from ..warehouse.sync_log import LastSync, read_last_sync

_SUITE_COLUMNS = (
    *("suite_id", "name", "last_run_status", "score", "score_low", "score_high", "passed_cases"),
    *("scored_cases", "scored_at", "warning_count", "track", "agent_version_id", "newer_runs"),
    *("errored_cases", "aborted_cases", "checked_at"),
)
_SUITES = "select * from {suite_health} order by score nulls last, name, suite_id"
_FINDINGS = "select * from {suite_findings} order by priority, suite_name nulls last, suite_id, message"
_BACKLOG = "select reason, count(*) as runs from {sync_backlog} group by reason order by reason"


@dataclass(frozen=True, kw_only=True)
class Status(LastSync):
    suites: list[Row]
    findings: list[Row] | None = None  # None until a sync has installed the view
    backlog: dict[str, int] = field(default_factory=dict)  # runs by reason


def read_status(settings: Settings) -> Status:
    with open_warehouse(settings, read_only=True) as warehouse:
        warehouse.require_views()
        if warehouse.may_exist:
            with warehouse.session() as sql:
                present = warehouse.existing_tables(
                    ["suite_health", "suite_findings", "sync_backlog", "syncs"]
                )
                if present:
                    suites = query_rows(sql, _SUITES) if "suite_health" in present else []
                    backlog = query_rows(sql, _BACKLOG) if "sync_backlog" in present else []
                    return Status(
                        # The view of an earlier release lacks some of the columns.
                        suites=[{name: suite.get(name) for name in _SUITE_COLUMNS} for suite in suites],
                        findings=query_rows(sql, _FINDINGS) if "suite_findings" in present else None,
                        backlog={row["reason"]: row["runs"] for row in backlog},
                        **vars(read_last_sync(sql) if "syncs" in present else LastSync()),
                    )
        raise warehouse.nothing_synced()
