"""What the gate is asked, and what it answers."""

from dataclasses import asdict, dataclass, field
from math import inf
from typing import Any, Literal

from ..analysis.runs import Run
from ..errors import SettingsError
from ..tables.columns import Row
from ..text import as_json_values

Outcome = Literal["passed", "failed", "unknown", "skipped"]

WORST_FIRST = ("failed", "unknown", "passed", "skipped")
_EXIT_CODES = {"passed": 0, "unknown": 3, "failed": 4}


@dataclass(frozen=True, kw_only=True)
class Question:
    suites: tuple[str, ...] = ()  # ids or names
    target_ids: tuple[str, ...] = ()  # of agents and flows
    run_id: str | None = None
    alias: str | None = None
    agent_version_id: str | None = None
    min_score: float | None = None
    max_cost_ratio: float | None = None

    def __post_init__(self) -> None:
        score, ratio = self.min_score, self.max_cost_ratio
        if self.run_id and self.alias:
            raise SettingsError("Give --run or --alias, and not both.")
        if score is not None and not (isinstance(score, int | float) and 0 <= score <= 1):
            raise SettingsError("--min-score is a number from 0 to 1. For 80%, write 0.8.")
        if ratio is not None and not (isinstance(ratio, int | float) and 0 < ratio < inf):
            raise SettingsError("--max-cost-ratio is a number above 0. For half as much again, write 1.5.")
        if ratio is not None and not self.is_of_chosen_runs:
            raise SettingsError("--max-cost-ratio judges a preview. Add --agent-version, --alias or --run.")

    @property
    def is_of_chosen_runs(self) -> bool:
        return bool(self.run_id or self.alias or self.agent_version_id)


@dataclass(frozen=True)
class Reason:
    outcome: Literal["failed", "unknown", "skipped"]
    code: str
    message: str
    run_id: str | None = None
    other_run_id: str | None = None


@dataclass
class SuiteVerdict:
    suite_id: str
    suite_name: str | None
    outcome: Outcome = "passed"
    run_id: str | None = None
    track: str | None = None
    score: float | None = None
    passed_cases: int | None = None
    scored_cases: int | None = None
    reasons: list[Reason] = field(default_factory=list)
    # The columns of `run_comparisons`, both runs' counts, `findings`, and `broken`: the cases' names.
    comparisons: list[Row] = field(default_factory=list)
    agent_version_id: str | None = None
    run_ids: list[str] = field(default_factory=list)  # all that were judged together
    # Those that broke, or may have: case_id, case_name, tenant_id, runs_before and passes_before.
    cases: list[Row] = field(default_factory=list)
    cost_ratio: float | None = None
    notes: list[str] = field(default_factory=list)  # what was found, apart from the reasons

    def describe(self, run: Run) -> None:
        self.run_id, self.run_ids, self.track = run.run_id, [run.run_id], run.track
        self.score, self.agent_version_id = run.score, run.agent_version_id
        self.passed_cases, self.scored_cases = run.passed_cases, run.scored_cases

    @property
    def has_broken(self) -> bool:
        return any(reason.code in ("regressed", "collapsed") for reason in self.reasons)


def describe_case(case: Row) -> str:
    name = case["case_name"] or case["case_id"]
    return f"{name} (had passed {case['passes_before']} of {case['runs_before']})"


@dataclass(frozen=True)
class GateResult:
    suites: list[SuiteVerdict] = field(default_factory=list)  # the worst first
    doubts: list[str] = field(default_factory=list)  # those that belong to no suite in the warehouse

    @property
    def status(self) -> Outcome:
        outcomes = {suite.outcome for suite in self.suites}
        if "failed" in outcomes:
            return "failed"
        return "unknown" if self.doubts or "unknown" in outcomes or "passed" not in outcomes else "passed"

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self.status]

    def __bool__(self) -> bool:
        """Without this, `assert gate()` would always pass."""
        return self.status == "passed"

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, as `--json` prints them."""
        return {"status": self.status, **as_json_values(asdict(self)), "exit_code": self.exit_code}
