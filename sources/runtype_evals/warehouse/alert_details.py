"""The versions and cases that an alert names. They are read when it is sent, and never recorded."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from ..tables.analysis import INCIDENT_CASES
from ..tables.current import CASES
from ..tables.deployments import AGENT_VERSIONS, ALIAS_PERIODS
from ..tables.history import RUNS
from .alerts import Situation


@dataclass(frozen=True)
class Version:
    id: str
    number: int | None = None
    label: str | None = None
    live_from: datetime | None = None
    live_until: datetime | None = None


@dataclass(frozen=True)
class BrokenCase:
    name: str | None  # None once it is deleted
    tenant_id: str | None


def read_versions(situation: Situation, run_ids: Collection[str]) -> dict[str, Version]:
    """By run, with the stretch around that run in which the version was live."""
    dataset = situation.dataset
    runs = dataset.read_rows(RUNS, ["run_id", "suite_id", "agent_version_id", "started_at"], run_ids)
    agent_ids = {situation.suites.get(run["suite_id"], {}).get("target_id") for run in runs} - {None}
    saved = dataset.read_rows(AGENT_VERSIONS, ["agent_version_id", "version_number", "label"], agent_ids)
    names = {row["agent_version_id"]: (row["version_number"], row["label"]) for row in saved}
    live = defaultdict(list)
    columns = ["alias", "agent_version_id", "started_at", "ended_at"]
    for period in dataset.read_rows(ALIAS_PERIODS, columns, agent_ids):
        if period["alias"] == dataset.warehouse.settings.live_alias.lower() and period["started_at"]:
            live[period["agent_version_id"]].append((period["started_at"], period["ended_at"]))

    versions = {}
    for run in runs:
        if version_id := run["agent_version_id"]:
            at = run["started_at"]
            around = [(start, end) for start, end in live[version_id] if at and start <= at <= (end or at)]
            number, label = names.get(version_id, (None, None))
            versions[run["run_id"]] = Version(version_id, number, label, *next(iter(around), (None, None)))
    return versions


def read_cases(situation: Situation, suite_ids: Collection[str]) -> dict[str, list[BrokenCase]]:
    """By incident, those that still fail first."""
    dataset, by_incident = situation.dataset, defaultdict(list)
    names = {row["case_id"]: row["name"] for row in dataset.read_rows(CASES, ["case_id", "name"], suite_ids)}
    rows = dataset.read_rows(INCIDENT_CASES, ["incident_id", "case_id", "tenant_id", "is_failing"], suite_ids)
    for row in sorted(rows, key=lambda row: (not row["is_failing"], names.get(row["case_id"]) or "")):
        by_incident[row["incident_id"]].append(BrokenCase(names.get(row["case_id"]), row["tenant_id"]))
    return by_incident
