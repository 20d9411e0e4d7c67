"""From what the views say of one suite to the reasons why it can't pass. Pure functions."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from ..api.run_models import IN_FLIGHT
from ..tables.columns import Row
from .gate_references import references_of
from .history import alias_of

MISSING = ("unread", "failed", "in_flight")  # in the backlog, where a run exists and may have no row

_DOUBTFUL_FINDINGS = ("stale", "incomplete", "run_failed")


@dataclass(frozen=True)
class Question:
    suite_ids: tuple[str, ...] = ()
    run_id: str | None = None
    alias: str | None = None
    min_score: float | None = None

    @property
    def is_of_chosen_runs(self) -> bool:
        return bool(self.run_id or self.alias)


@dataclass(frozen=True)
class Reason:
    outcome: Literal["failed", "unknown", "skipped"]
    code: str
    message: str
    run_id: str | None = None
    other_run_id: str | None = None


@dataclass(kw_only=True)
class SuiteFacts:
    suite_id: str
    name: str | None
    has_history: bool
    health: Row | None  # None if the suite was deleted, or could never be read
    findings: list[Row]
    runs: list[Row]  # the oldest first
    waiting: list[Row]  # its runs in the backlog
    comparisons: list[Row] = field(default_factory=list)


def judged_run(suite: SuiteFacts, question: Question) -> Row | None:
    if question.run_id:
        return next((run for run in suite.runs if run["run_id"] == question.run_id), None)
    if question.alias:
        return next((run for run in reversed(suite.runs) if alias_of(run) == question.alias), None)
    return suite.health if suite.health and suite.health["run_id"] else None


def reasons_for(suite: SuiteFacts, run: Row | None, question: Question) -> list[Reason]:
    """A suite with no reason passes."""
    if question.alias and suite.health and suite.health["target_type"] == "flow":
        return [_nothing_to_judge(suite, question)]  # however stale it is, since a flow has no aliases
    reasons = list(_findings(suite, question))
    if run and question.is_of_chosen_runs:
        reasons += _against_main(suite, run)
    if run and None not in (run["score"], question.min_score) and run["score"] < question.min_score:
        message = f"The score {run['score']:.10g} is below --min-score {question.min_score:.10g}."
        reasons.append(Reason("failed", "low_score", message, run["run_id"]))
    named = {reason.run_id for reason in reasons if reason.outcome == "unknown" and reason.code != "stale"}
    reasons += [reason for reason in _unfinished(suite, run, question) if reason.run_id not in named]
    reasons += _gaps(suite, run)
    if run and not suite.has_history and question.min_score is None:
        message = "Without history no regression shows. Sync without --no-history, or give --min-score."
        reasons.append(Reason("unknown", "no_history", message))
    return reasons or ([] if run else [_nothing_to_judge(suite, question)])


def _nothing_to_judge(suite: SuiteFacts, question: Question) -> Reason:
    outcome: Literal["unknown", "skipped"] = "unknown" if question.suite_ids else "skipped"
    if question.is_of_chosen_runs:
        wanted = question.run_id or f"through the alias {question.alias}"
        return Reason(outcome, "no_run", f"It has no run {wanted}.")
    if suite.runs or (suite.health and suite.health["last_run_id"]):
        return Reason("unknown", "unscored", "None of its runs has a score.")
    return Reason(outcome, "never_ran", "It has never run.")


def _findings(suite: SuiteFacts, question: Question) -> Iterator[Reason]:
    for one in suite.findings:
        details = (one["finding"], one["message"], one["run_id"], one["other_run_id"])
        # All findings but `stale` are about `main`, and a pull request that repairs it must be able to pass.
        if question.is_of_chosen_runs and one["finding"] != "stale":
            continue
        if one["severity"] == "critical":
            yield Reason("failed", *details)
        elif one["finding"] in _DOUBTFUL_FINDINGS:
            yield Reason("unknown", *details)


def _against_main(suite: SuiteFacts, run: Row) -> Iterator[Reason]:
    run_id = run["run_id"]
    for finding in ("collapsed", "regressed"):
        for row in [row for row in suite.comparisons if finding in row["findings"]][:1]:
            broke = row["regressed"] if finding == "regressed" else row["broken_cases"]
            message = (
                f"{broke} cases broke: {row['passed_cases']} of {row['scored_cases']} passed, after "
                f"{row['other_passed_cases']} of {row['other_scored_cases']} in its reference."
            )
            yield Reason("failed", finding, message, run_id, row["other_run_id"])
    if run["has_failed"]:
        yield Reason("unknown", "run_failed", f"The run ended as {run['status']}.", run_id)
    elif run["is_incomplete"] and run["aborted_cases"] and not _is_in_flight(suite, run) and run["is_scored"]:
        cases = run["scored_cases"] + run["aborted_cases"]
        yield Reason(
            "unknown", "incomplete", f"It scored only {run['scored_cases']} of {cases} cases.", run_id
        )
    whole = {one["run_id"] for one in suite.runs if not one["is_incomplete"]}
    comparable = [row for row in suite.comparisons if row["verdict"] != "not_comparable"]
    if run["is_scored"] and not any(row["other_run_id"] in whole for row in comparable):
        if comparable:
            cause = "The runs that it is held to scored too few of their cases."
        elif suite.comparisons:
            cause = "The runs that it is held to had other graders or other cases."
        else:
            cause = "No earlier run on `main` has scores and the same `strict`."
        advice = "Run the suite on `main`, and then this one again."
        yield Reason("unknown", "not_comparable", f"{cause} {advice}", run_id)


def _is_in_flight(suite: SuiteFacts, run: Row) -> bool:
    return any(one["run_id"] == run["run_id"] and one["reason"] == "in_flight" for one in suite.waiting)


def _unfinished(suite: SuiteFacts, run: Row | None, question: Question) -> Iterator[Reason]:
    """The judged run, or a newer one that may take its place, while it has no final score."""
    if not suite.has_history:
        if run and run["last_run_status"] in IN_FLIGHT:
            yield _without_score(run["run_id"], run["last_run_status"], is_in_flight=True)
        return
    judged_id = run and run["run_id"]
    for one in reversed(suite.runs):
        if one["run_id"] == judged_id or (not question.run_id and _may_be_judged(one, question)):
            is_in_flight = _is_in_flight(suite, one) or one["status"] in IN_FLIGHT
            if is_in_flight or not one["is_scored"] or one["score"] is None:
                yield _without_score(one["run_id"], one["status"], is_in_flight=is_in_flight)
                return
        if one["run_id"] == judged_id or (run is None and one["is_scored"]):
            return


def _may_be_judged(run: Row, question: Question) -> bool:
    """A run that doesn't say yet what it tests counts as `main`, and may turn out to be on any track."""
    if question.alias:
        says_nothing = not (run["agent_target_resolution"] or run["agent_target_alias"])
        return says_nothing and not (run["is_scored"] or run["has_failed"])
    return bool(run["is_followed"] or run["track"] == "main")


def _without_score(run_id: str, status: str | None, *, is_in_flight: bool) -> Reason:
    if is_in_flight:
        return Reason(
            "unknown", "in_flight", f"The run {run_id} is {status}. Sync when it has ended.", run_id
        )
    message = f"The run {run_id} has no score. Sync when it is graded, or run the suite again."
    return Reason("unknown", "unscored", message, run_id)


def _gaps(suite: SuiteFacts, run: Row | None) -> Iterator[Reason]:
    """A run that isn't loaded may be a newer one, or the reference that would show a regression."""
    loaded = {one["run_id"] for one in suite.runs if one["is_scored"]}
    loaded |= {one["run_id"] for one in suite.runs if _is_in_flight(suite, one)}  # their tracks are known
    missing = [one for one in suite.waiting if one["reason"] in MISSING and one["run_id"] not in loaded]
    if not missing:
        return
    held = (run or suite.health or {}).get("run_id")
    reached = {held, *(reference.other_run_id for reference in references_of(held, suite.runs))}
    # If a loaded run is too old to be a reference, then so is any missing run that is older.
    beyond = 0.0
    for one in suite.runs:
        if one["run_id"] in reached:
            break
        if len(reached) > 1 and one["is_followed"] and one["is_scored"] and one["run_at"]:
            beyond = one["run_at"].timestamp()
    if count := sum(not one["started"] or one["started"] >= beyond for one in missing):
        message = f"{count:,} of its recent runs are not loaded yet, as sync_backlog shows. Sync again."
        yield Reason("unknown", "runs_missing", message)
