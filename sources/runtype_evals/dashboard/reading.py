"""Reads a page in one short session. Nothing is kept, so no file stays open and no erased text is served."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from ..settings import Settings
from ..tables.alerts import SYNC_ALERTS
from ..tables.columns import Row
from ..tables.rules import FORGET_RULES
from ..views.catalog import PUBLIC_VIEWS
from ..warehouse.catalog import OUR_TABLES
from ..warehouse.connection import open_warehouse
from ..warehouse.dataset import Dataset
from ..warehouse.sql import query_rows
from ..warehouse.sync_log import LastSync, read_last_sync

Page = dict[str, Any]  # the values for a template
Read = Callable[..., Page | None]  # takes a `Reader` and ids, and gives None if it doesn't know them

_RELATIONS = {"_dlt_loads", *PUBLIC_VIEWS, *(table.name for table in OUR_TABLES)}
# These appear when they are first used, so a role that was granted all tables may not have them.
_OPTIONAL = {FORGET_RULES.name, SYNC_ALERTS.name}
_LAST_LOAD = "select max(inserted_at) as moment from {_dlt_loads}"
_NAMES = "select suite_id, name from {suites}"
_UNREAD_NAMES = "select suite_id, listed_name as name from {_sync_suites} where has_failed"


@dataclass(frozen=True)
class Reader:
    dataset: Dataset

    def rows(self, query: str, *parameters: Any) -> list[Row]:
        """Empty if a table or view in the query doesn't exist, as under --no-history."""
        needed = set(re.findall(r"\{(\w+)\}", query))
        assert needed <= _RELATIONS, "a misspelt name would always give no rows"
        if not needed <= self.dataset.layout.keys():
            return []
        with self.dataset.warehouse.session() as sql:
            rows = query_rows(sql, query, *parameters)
        return [{name: _plain(value) for name, value in row.items()} for row in rows]

    def row(self, query: str, *parameters: Any) -> Row | None:
        return next(iter(self.rows(query, *parameters)), None)

    def by(self, key: str, query: str, *parameters: Any) -> dict[Any, Row]:
        """Of several rows with one key, the last."""
        return {row[key]: row for row in self.rows(query, *parameters)}

    def grouped(self, key: str, query: str, *parameters: Any) -> dict[Any, list[Row]]:
        groups: dict[Any, list[Row]] = {}
        for row in self.rows(query, *parameters):
            groups.setdefault(row[key], []).append(row)
        return groups


@dataclass
class Freshness:
    """What every page says first: whether the dataset can be shown, and how its last sync went."""

    place: str
    grants: str | None = None  # the statements that this role needs before it can read
    present: frozenset[str] = frozenset()
    log: LastSync = field(default_factory=LastSync)  # empty for the plain source, which keeps no log
    synced_at: datetime | None = None
    suites: dict[str, Row] = field(default_factory=dict)  # read only if there are problems to name them in

    @property
    def is_ready(self) -> bool:
        return {"suite_findings", "suite_health", "incidents"} <= self.present

    @property
    def has_history(self) -> bool:
        return "case_facts" in self.present

    @property
    def status(self) -> str | None:
        return self.log.last_sync["status"] if self.log.last_sync else None

    @property
    def is_old(self) -> bool:
        return self.synced_at is not None and datetime.now(UTC) - self.synced_at > timedelta(hours=24)


def read_page(settings: Settings, read: Read, *ids: str | None) -> tuple[Freshness, Page | None]:
    """The page is None if the ids are unknown, or if the dataset isn't ready."""
    with open_warehouse(settings, read_only=True) as warehouse:
        place = f"{warehouse.dataset} in {warehouse.file.name if warehouse.file else warehouse.name}"
        if not warehouse.may_exist:
            return Freshness(place), None
        with warehouse.session() as sql:
            if grants := warehouse.dialect.lacking_grants(sql, _RELATIONS - _OPTIONAL):
                return Freshness(place, grants), None
            reader = Reader(Dataset(warehouse, layout=warehouse.existing_tables(_RELATIONS)))
            reader.dataset.read_account()
            freshness = Freshness(place, present=frozenset(reader.dataset.layout))
            if {"syncs", "sync_problems"} <= freshness.present:
                freshness.log = read_last_sync(sql)
            if last := freshness.log.last_sync:
                freshness.synced_at = last["finished_at"] or last["started_at"]
            elif load := reader.row(_LAST_LOAD):
                freshness.synced_at = load["moment"]
            if freshness.log.problems and freshness.is_ready:
                freshness.suites = reader.by("suite_id", _UNREAD_NAMES) | reader.by("suite_id", _NAMES)
            return freshness, read(reader, *ids) if freshness.is_ready else None


def _plain(value: Any) -> Any:
    """Some drivers give sums as decimals, which don't mix with floats."""
    if not isinstance(value, Decimal):
        return value
    return int(value) if value == value.to_integral_value() else float(value)
