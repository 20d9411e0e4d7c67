"""What every page says first: whether the dataset can be shown, and how its last sync went."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from ..tables.columns import Row
from ..warehouse.adapters import dialect_of
from ..warehouse.connection import SqlClient, Warehouse
from ..warehouse.sql import query_rows
from ..warehouse.sync_log import LastSync, read_last_sync

# Every table and view that the pages read.
RELATIONS = [
    *("_dlt_loads", "syncs", "sync_problems", "suites", "cases", "suite_versions", "case_versions"),
    *("grader_results", "reviews", "run_steps", "tool_calls", "suite_findings", "suite_health"),
    *("run_summary", "case_facts", "failure_causes", "tenant_scores", "case_stability", "judge_agreement"),
    *(
        "case_graders",
        "case_results",
        "run_comparisons",
        "case_changes",
        "_analysis_cases",
        "_analysis_results",
    ),
]
_LAST_LOAD = "select max(inserted_at) as moment from {_dlt_loads}"
_RULES = "select count(*) as rules, max(created_at) as newest from {_forget_rules}"
_NAMES = "select suite_id, name from {suites}"


@dataclass(frozen=True)
class Freshness:
    """Also the key of the page cache: it changes whenever a sync or `forget` writes."""

    place: str
    present: frozenset[str] = frozenset()
    loaded_at: datetime | None = None
    log: LastSync = field(default_factory=LastSync)  # empty for the plain source, which keeps no log
    suite_names: dict[str, str | None] = field(default_factory=dict)  # read only if there are problems
    rules: list[Row] = field(default_factory=list)  # `forget` changes rows without a load
    grants: str | None = None  # the statements that this role needs before it can read

    @property
    def is_ready(self) -> bool:
        return {"suite_findings", "suite_health"} <= self.present

    @property
    def has_history(self) -> bool:
        return "case_facts" in self.present

    @property
    def status(self) -> str | None:
        return self.log.last_sync["status"] if self.log.last_sync else None

    @property
    def synced_at(self) -> datetime | None:
        last: Row | None = self.log.last_sync
        return (last["finished_at"] or last["started_at"]) if last else self.loaded_at

    @property
    def is_old(self) -> bool:
        return self.synced_at is not None and datetime.now(UTC) - self.synced_at > timedelta(hours=24)


def read_freshness(warehouse: Warehouse, sql: SqlClient, place: str) -> Freshness:
    if grants := dialect_of(sql).lacking_grants(sql, RELATIONS):
        return Freshness(place, grants=grants)
    present = frozenset(warehouse.existing_tables([*RELATIONS, "_forget_rules"]))
    loaded_at = query_rows(sql, _LAST_LOAD)[0]["moment"] if "_dlt_loads" in present else None
    log = read_last_sync(sql) if {"syncs", "sync_problems"} <= present else LastSync()
    suites = query_rows(sql, _NAMES) if log.problems and "suites" in present else []
    names = {suite["suite_id"]: suite["name"] for suite in suites}
    rules = query_rows(sql, _RULES) if "_forget_rules" in present else []
    return Freshness(place, present, loaded_at, log, names, rules)
