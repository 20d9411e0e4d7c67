"""What the dashboard reads. Each call has a short session of its own, so no file stays open."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from dlt.destinations.job_client_impl import SqlJobClientBase

from ..errors import DestinationError
from ..settings import Settings
from ..tables.columns import Row
from ..warehouse.connection import existing_tables, open_warehouse
from ..warehouse.sql import query_rows
from ..warehouse.sync_log import LastSync, read_last_sync

MAX_RUNS, MAX_REGRESSIONS, MAX_TENANTS, MAX_PROBLEMS = 200, 50, 15, 20

_LAST_LOAD = "select max(inserted_at) as moment from {_dlt_loads}"
_COMPARISONS = """
    select comparisons.* from {run_comparisons} as comparisons
    join {suite_health} as suites on suites.scored_run_id = comparisons.run_id
"""
_RUNS = f"""
    select started_at, score, score_low, score_high, passed_cases, scored_cases, agent_version_id,
        evaluator_fingerprint, strict, cost, models
    from {{run_summary}} where suite_id = %s and started_at is not null
    order by started_at desc limit {MAX_RUNS}
"""
_REGRESSIONS = f"""
    select * from (
        select compared_to, case_name, tenant_id, failed_grader, reasoning,
            row_number() over (partition by compared_to order by result_index) as place
        from {{case_changes}} where run_id = %s and change = 'regressed'
    ) as numbered
    where place <= {MAX_REGRESSIONS} order by place
"""
_TENANTS = """
    select tenant_id, score, passed_cases, total_cases from {tenant_scores}
    where run_id = %s order by score, total_cases desc, tenant_id
"""


@dataclass(frozen=True)
class Freshness:
    place: str
    has_history: bool
    loaded_at: datetime | None  # moves whenever rows may have changed
    synced_at: datetime | None
    status: str | None  # None where the plain source loads, since it keeps no log
    problems: list[Row]


@dataclass(frozen=True)
class Detail:
    runs: list[Row]  # oldest first
    regressions: list[Row]
    tenants: list[Row]


def read_freshness(settings: Settings) -> Freshness | None:
    """None if nothing has been synced yet."""
    with open_warehouse(settings, read_only=True) as warehouse:
        if not warehouse.may_exist:
            return None
        with warehouse.session() as client:
            sql = client.sql_client
            present = existing_tables(client, ["suite_health", "run_comparisons", "syncs"])
            if "suite_health" not in present:
                return None
            has_history, loaded_at = "run_comparisons" in present, query_rows(sql, _LAST_LOAD)[0]["moment"]
            place = f"{warehouse.dataset} in {warehouse.file.name if warehouse.file else warehouse.kind}"
            log = read_last_sync(sql) if "syncs" in present else LastSync()
            if log.last_sync:
                status, problems = log.last_sync["status"], log.problems[:MAX_PROBLEMS]
                return Freshness(place, has_history, loaded_at, log.last_ok_at, status, problems)
            return Freshness(place, has_history, loaded_at, loaded_at, None, [])


def read_suites(settings: Settings, freshness: Freshness) -> list[Row]:
    """The rows of `suite_health`, each with its last scored run's comparisons under `comparisons`."""
    with _session(settings) as client:
        suites = query_rows(client.sql_client, "select * from {suite_health}")
        comparisons = query_rows(client.sql_client, _COMPARISONS) if freshness.has_history else []
    by_suite: dict[str, Row] = {suite["suite_id"]: suite | {"comparisons": {}} for suite in suites}
    for comparison in comparisons:
        if suite := by_suite.get(comparison["suite_id"]):
            suite["comparisons"][comparison["compared_to"]] = comparison
    return list(by_suite.values())


def read_detail(settings: Settings, suite_id: str, run_id: str | None) -> Detail:
    with _session(settings) as client:
        return Detail(
            runs=query_rows(client.sql_client, _RUNS, suite_id)[::-1],
            regressions=query_rows(client.sql_client, _REGRESSIONS, run_id) if run_id else [],
            tenants=query_rows(client.sql_client, _TENANTS, run_id) if run_id else [],
        )


@contextmanager
def _session(settings: Settings) -> Iterator[SqlJobClientBase]:
    with open_warehouse(settings, read_only=True) as warehouse:
        if not warehouse.may_exist:
            raise DestinationError(f"{warehouse.file} is gone.")
        with warehouse.session() as client:
            yield client
