"""What a sync did."""

from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal
from uuid import uuid4

from .text import as_json_values, printable

Status = Literal["running", "ok", "partial", "failed"]
Ending = Literal["recovered", "baseline", "removed", "deleted", "gone"]


@dataclass(frozen=True)
class Problem:
    message: str
    suite_id: str | None = None
    run_id: str | None = None
    severity: Literal["error", "warning"] = "error"  # an error leaves rows stale, or an alert unsent

    def __str__(self) -> str:
        subject = f"run {self.run_id}" if self.run_id else self.suite_id and f"suite {self.suite_id}"
        return printable(f"{subject}: {self.message}" if subject else self.message)


@dataclass(frozen=True)
class Finding:
    """A row of `suite_findings` that a sync saw come or go."""

    suite_id: str
    suite_name: str | None
    finding: str
    severity: str
    run_id: str | None
    other_run_id: str | None
    message: str
    ending: Ending | None = None  # how it closed
    incident_id: str | None = None


@dataclass
class SyncReport:
    sync_id: str = field(default_factory=lambda: uuid4().hex)
    status: Status = "running"
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    finished_at: datetime | None = None
    requests: int = 0
    suites_selected: int = 0
    suites_checked: int = 0
    suites_changed: int = 0
    suites_left: int = 0
    suites_deleted: list[str] = field(default_factory=list)
    runs_read: int = 0
    rows: dict[str, int] = field(default_factory=dict)  # written, per table
    problems: list[Problem] = field(default_factory=list)
    findings_opened: list[Finding] = field(default_factory=list)  # the most urgent first
    findings_closed: list[Finding] = field(default_factory=list)

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity == "error"]

    @property
    def exit_code(self) -> int:
        return {"ok": 0, "partial": 3}.get(self.status, 1)

    def finish(self, status: Status) -> None:
        self.status, self.finished_at = status, datetime.now(UTC)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, as `--json` prints them."""
        return as_json_values(asdict(self) | {"exit_code": self.exit_code})
