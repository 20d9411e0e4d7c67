"""Passes or fails a CI job on what the views say, and never passes on what they don't know."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from ..configuration import load_settings
from ..errors import NothingSyncedError, SettingsError
from ..settings import Settings
from ..tables.columns import Row
from ..text import shortened
from ..warehouse.comparisons import Wanted
from .gate_references import compare_with_references, references_of
from .gate_rules import Question, Reason, SuiteFacts, judged_run, reasons_for
from .history import (
    Reader,
    alias_of,
    as_json_values,
    by_suite,
    candidates,
    open_views,
    read,
    read_runs,
    unknown_suite,
)

Outcome = Literal["passed", "failed", "unknown", "skipped"]

_EXIT_CODES = {"passed": 0, "unknown": 3, "failed": 4}
_ORDER = ("failed", "unknown", "passed", "skipped")
_HEALTH = """
    select suite_id, name, target_type, scored_run_id as run_id, last_run_id, last_run_status, track, score,
        passed_cases, scored_cases
    from {suite_health}
"""
_FINDINGS = "select * from {suite_findings} where SUITES order by priority, message"
_WAITING = "select suite_id, run_id, reason, started from {_sync_runs} where SUITES and reason is not null"


@dataclass
class SuiteVerdict:
    suite_id: str
    suite_name: str | None
    outcome: Outcome
    run_id: str | None
    track: str | None
    score: float | None
    passed_cases: int | None
    scored_cases: int | None
    reasons: list[Reason]
    # The columns of `run_comparisons`, both runs' counts, `findings`, and `broken`: the cases' names.
    comparisons: list[Row] = field(default_factory=list)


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


def gate(
    *,
    suite_ids: str | Sequence[str] | None = None,
    run_id: str | None = None,
    alias: str | None = None,
    min_score: float | None = None,
    **settings: Any,
) -> GateResult:
    """Judges every suite in the warehouse, or those of `suite_ids`. Needs no key.

    `run_id` or `alias` judges that run, or the alias's latest in each suite, against `main`.
    `settings` say where the warehouse is, as for `sync`.

    The result's `status` is `passed`, `failed` or `unknown`, and it is true only if it passed.
    """
    loaded = load_settings(suite_ids=suite_ids, **settings)
    if run_id is not None and alias is not None:
        raise SettingsError("Give --run or --alias, and not both.")
    for flag, value in (("--run", run_id), ("--alias", alias)):
        if value is not None and not value.strip():  # an unset shell variable must not judge `main` instead
            raise SettingsError(f"{flag} is blank. Leave it out to judge the track `main`.")
    if min_score is not None and not (isinstance(min_score, int | float) and 0 <= min_score <= 1):
        raise SettingsError("--min-score is a number from 0 to 1. For 80%, write 0.8.")
    asked = loaded.suite_ids if suite_ids else ()
    return run_gate(loaded, Question(asked, run_id and run_id.strip(), alias and alias.strip(), min_score))


def run_gate(settings: Settings, question: Question) -> GateResult:
    try:
        with open_views(settings) as reader:
            return _judge(reader, question)
    except NothingSyncedError as error:
        return GateResult(doubts=[str(error)])


def _judge(reader: Reader, question: Question) -> GateResult:
    if question.is_of_chosen_runs and not reader.has_history:
        return GateResult(doubts=["--run and --alias need history. Sync without --no-history."])
    suites, doubts = _read_suites(reader, question)
    judged = [(suite, judged_run(suite, question)) for suite in suites]
    if reader.has_history:
        _add_comparisons(reader, judged, question)
    verdicts = [_verdict(suite, run, question) for suite, run in judged]
    verdicts.sort(key=lambda one: (_ORDER.index(one.outcome), one.suite_name or "", one.suite_id))
    if not doubts and all(verdict.outcome == "skipped" for verdict in verdicts):
        doubts.append("The warehouse has no suite with a run to judge.")
    return GateResult(verdicts, doubts)


def _read_suites(reader: Reader, question: Question) -> tuple[list[SuiteFacts], list[str]]:
    """The suites to judge, and a sentence on each name that the warehouse doesn't know."""
    sql, asked, doubts = reader.sql, question.suite_ids, []
    # The findings come second. If a sync is loading, they then cover every run that is judged.
    health = {row["suite_id"]: row for row in read(sql, _HEALTH)}
    runs = read_runs(sql, asked) if reader.has_history else []
    names = {suite_id: row["name"] for suite_id, row in health.items()}
    if question.run_id:
        owners = {run["suite_id"]: run["suite_name"] for run in runs if run["run_id"] == question.run_id}
        if not owners:
            doubts.append(_unknown("run", question.run_id, [run["run_id"] for run in runs], asked))
            return [], doubts
        asked, names = asked or tuple(owners), owners | names
    if question.alias and question.alias not in (aliases := [alias_of(run) for run in runs]):
        doubts.append(_unknown("run through the alias", question.alias, aliases, asked))
    findings = by_suite(read(sql, _FINDINGS, asked))
    names = dict.fromkeys(findings) | names  # a suite that could never be read has only a finding
    doubts += [unknown_suite(suite_id, names) for suite_id in asked if suite_id not in names]
    runs_of, waiting = by_suite(runs), by_suite(read(sql, _WAITING, asked) if reader.has_history else [])
    suites = [
        SuiteFacts(
            suite_id=one,
            name=names[one],
            has_history=reader.has_history,
            health=health.get(one),
            findings=findings.get(one, []),
            runs=runs_of.get(one, []),
            waiting=waiting.get(one, []),
        )
        for one in asked or names
        if one in names
    ]
    return suites, doubts


def _unknown(kind: str, name: str, known: Sequence[str | None], suite_ids: Sequence[str]) -> str:
    advice = candidates(name, {one: one for one in reversed(known) if one})
    where = " in the suites asked for" if suite_ids else ""
    return f"The warehouse has no {kind} `{shortened(name, 80)}`{where}. {advice} If it is new, sync again."


def _add_comparisons(reader: Reader, judged: list[tuple[SuiteFacts, Row | None]], question: Question) -> None:
    wanted = []
    for suite, run in judged:
        if question.is_of_chosen_runs:
            wanted += references_of(run["run_id"] if run else None, suite.runs)
        else:
            wanted += [
                Wanted(suite.suite_id, finding["run_id"], finding["other_run_id"], "reference")
                for finding in suite.findings
                if finding["severity"] == "critical"
            ]
    runs = [run for suite, _ in judged for run in suite.runs]
    found = by_suite(compare_with_references(reader.dataset, wanted, runs))
    for suite, _ in judged:
        suite.comparisons = found.get(suite.suite_id, [])


def _verdict(suite: SuiteFacts, run: Row | None, question: Question) -> SuiteVerdict:
    reasons = reasons_for(suite, run, question)
    outcome: Outcome = min((reason.outcome for reason in reasons), key=_ORDER.index, default="passed")
    figures: Row = {
        name: (run or {}).get(name) for name in ("run_id", "track", "score", "passed_cases", "scored_cases")
    }
    return SuiteVerdict(
        suite.suite_id, suite.name, outcome, reasons=reasons, comparisons=suite.comparisons, **figures
    )
