"""What the alerts read and record. It needs no views, so it works on every SQL destination."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields
from datetime import datetime
from functools import cached_property

from ..reconcile.facts import Suite
from ..report import Finding
from ..tables.alerts import SYNC_ALERTS
from ..tables.analysis import ANALYSIS_FINDINGS, ANALYSIS_RUNS, ANALYSIS_SUITES, INCIDENTS
from ..tables.columns import Row, Table
from .batch import Batch, to_arrow
from .dataset import Dataset, in_utc
from .sql import query_rows

REPORT = "report"  # the recipient that stands for the sync's own report
VIEW_FINDINGS = ("stale", "suite_warning")  # those that `suite_findings` adds to the stored ones

_FIELDS = [column.name for column in fields(Finding) if column.name != "ending"]
_ONLY_IN_THE_VIEW = f"""
    select {", ".join(_FIELDS)} from {{suite_findings}} where finding in {VIEW_FINDINGS}
    order by priority, suite_name, suite_id, message
"""


@dataclass
class Record:
    """What one recipient has been told."""

    findings: list[Finding] = field(default_factory=list)  # those that it knows to be open
    told_until: dict[str, datetime] = field(default_factory=dict)  # by suite


def read_records(dataset: Dataset, recipients: Collection[str]) -> dict[str, Record]:
    records = {recipient: Record() for recipient in recipients}
    for row in _read(dataset, SYNC_ALERTS, recipients):
        if row["finding"]:
            records[row["recipient"]].findings.append(_finding(row))
        else:
            records[row["recipient"]].told_until[row["suite_id"]] = row["told_until"]
    return records


def batch_of(records: Mapping[str, Record]) -> Batch:
    rows: list[Row] = []
    for recipient, record in records.items():
        rows += [{"recipient": recipient, **asdict(finding)} for finding in record.findings]
        for suite_id, moment in record.told_until.items():
            rows.append({"recipient": recipient, "suite_id": suite_id, "told_until": moment})
    batch = Batch()
    batch.part(SYNC_ALERTS).replace(records, to_arrow(SYNC_ALERTS, rows))
    return batch


class Situation:
    """How the suites stand after a sync. What an idle sync doesn't need is read on first use."""

    def __init__(self, dataset: Dataset, known_suites: Mapping[str, Suite]) -> None:
        self.dataset, self.known_suites = dataset, known_suites
        self.suites = {row["suite_id"]: row for row in _read(dataset, ANALYSIS_SUITES, known_suites)}
        rows = [
            row | {"suite_name": self.suites[row["suite_id"]]["suite_name"]}
            for row in _read(dataset, ANALYSIS_FINDINGS, self.suites)
            if not row["shows_from"] or self._is_known_up_to(row["suite_id"], row["shows_from"])
        ]
        rows.sort(key=self._priority)
        self.findings = [_finding(row) for row in rows]
        self.alerts = [_finding(row) for row in rows if row["is_alerted"]]

    def read_view_findings(self) -> list[Finding]:
        with self.dataset.warehouse.session() as sql:
            rows = query_rows(sql, _ONLY_IN_THE_VIEW) if self.dataset.warehouse.has_views else []
        return [_finding(row) for row in rows]

    @cached_property
    def incidents(self) -> dict[str, Row]:
        rows = _read(self.dataset, INCIDENTS, self.suites)
        rows.sort(key=lambda row: (str(row["started_at"] or ""), row["incident_id"]))  # oldest first
        return {row["incident_id"]: row for row in rows}

    @cached_property
    def last_run_times(self) -> dict[str, datetime]:
        """For each suite, when the last run began in which an incident could have been found."""
        with self.dataset.warehouse.session() as sql:
            runs = self.dataset.name(sql, ANALYSIS_RUNS)
            query = (
                f"select suite_id, max(run_at) from {runs} where is_followed and is_scored group by suite_id"
            )
            return {suite_id: in_utc(moment) for suite_id, moment in sql.execute_sql(query) or () if moment}

    def ended_incidents_found_after(self, moments: Mapping[str, datetime]) -> Iterator[Finding]:
        """As they were while open. A suite with no moment is new, and its past is not news."""
        for row in self.incidents.values():
            moment = moments.get(row["suite_id"])
            if row["ending"] and moment and row["detected_at"] and row["detected_at"] > moment:
                runs = {"run_id": row["started_run_id"], "other_run_id": row["last_good_run_id"]}
                name = self.suites[row["suite_id"]]["suite_name"]
                yield _finding(row | runs | {"suite_name": name, "severity": "critical", "message": ""})

    def incident_of(self, finding: Finding) -> Row | None:
        """An incident's id changes if an earlier bad run arrives late. It is then known by its run."""
        if finding.incident_id is None:
            return None
        return self.incidents.get(finding.incident_id) or self.incident_during_run_of(finding)

    def incident_during_run_of(self, finding: Finding) -> Row | None:
        """The newest that was open in that run."""
        runs = self.dataset.read_rows(ANALYSIS_RUNS, ["run_at"], [finding.run_id])
        if not (runs and (run_at := runs[0]["run_at"])):
            return None
        for incident in reversed(self.incidents.values()):
            start, end = incident["started_at"] or run_at, incident["ended_at"] or run_at
            if incident["suite_id"] == finding.suite_id and start <= run_at <= end:
                return incident
        return None

    def _is_known_up_to(self, suite_id: str, moment: datetime) -> bool:
        """A suite that wasn't read since then, or whose history lags, may well have run."""
        was_read_since = moment.timestamp() < self.known_suites[suite_id].checked
        return was_read_since and not self.suites[suite_id]["is_lagging"]

    def _priority(self, row: Row) -> tuple[float, int, str]:
        score = self.suites[row["suite_id"]]["score"]
        return 1 if score is None else score, row["urgency"], f"{row['suite_name']} {row['suite_id']}"


def _read(dataset: Dataset, table: Table, owner_ids: Collection[str]) -> list[Row]:
    return dataset.read_rows(table, [column.name for column in table.columns], owner_ids)


def _finding(row: Row) -> Finding:
    return Finding(**{name: row[name] for name in _FIELDS})
