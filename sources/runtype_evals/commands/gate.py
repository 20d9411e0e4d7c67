"""Passes or fails a CI job on what the warehouse knows, and never passes on what it doesn't."""

from collections.abc import Sequence
from math import inf
from operator import eq
from pathlib import Path
from typing import Any

from ..analysis.runs import same_alias
from ..configuration import load_settings
from ..errors import NothingSyncedError, SettingsError
from ..settings import Settings
from ..tables.columns import Row
from ..tables.deployments import ALIAS_PERIODS
from ..text import shortened
from ..warehouse.analysis import doubt_about_live_alias, read_analyses, stored_live_alias
from .gate_results import WORST_FIRST, GateResult, Question
from .gate_rules import SuiteFacts, judge_suite
from .history import Reader, as_names, by_suite, candidates, find_suites, open_views
from .junit import write_junit

_WAITING = "select suite_id, run_id, reason, started from {_sync_runs} where SUITES and reason is not null"
_ALIASES = """
    select suite_id, alias, agent_version_id, started_at
    from {alias_periods} as periods join {suites} as suites on suites.target_id = periods.agent_id
    where SUITES and ended_at is null
"""


def gate(
    *,
    suite_ids: str | Sequence[str] | None = None,
    run_id: str | None = None,
    alias: str | None = None,
    agent_version_id: str | None = None,
    min_score: float | None = None,
    max_cost_ratio: float | None = None,
    junit: str | Path | None = None,
    **settings: Any,
) -> GateResult:
    """Judges every suite in the warehouse, or those of `suite_ids` (ids or names), `agent_id` and `flow_id`.

    `run_id`, `alias` or `agent_version_id` judges that version's runs against `main`. `junit` is a file to
    write a report to. `settings` say where the warehouse is, as for `sync`. Needs no key.

    The result's `status` is `passed`, `failed` or `unknown`, and it is true only if it passed.
    """
    loaded = load_settings(suite_ids=suite_ids, **settings)
    is_narrowed = settings.get("agent_id") or settings.get("flow_id")  # a configured selection doesn't narrow
    question = Question(
        suites=as_names(suite_ids),
        target_ids=(*loaded.agent_id, *loaded.flow_id) if is_narrowed else (),
        run_id=_unpadded("--run", run_id),
        alias=_unpadded("--alias", alias),
        agent_version_id=_unpadded("--agent-version", agent_version_id),
        min_score=min_score,
        max_cost_ratio=max_cost_ratio,
    )
    _check(question)
    if junit is not None:  # if the gate fails to run, an older report must not stand for it
        write_junit(GateResult(doubts=["The gate did not finish."]), junit)
    result = run_gate(loaded, question)
    if junit is not None:
        write_junit(result, junit)
    return result


def _unpadded(flag: str, value: str | None) -> str | None:
    if value is not None and not value.strip():  # an unset shell variable must not judge `main` instead
        raise SettingsError(f"{flag} is blank. Leave it out to judge the track `main`.")
    return value and value.strip()


def _check(question: Question) -> None:
    score, ratio = question.min_score, question.max_cost_ratio
    if question.run_id and question.alias:
        raise SettingsError("Give --run or --alias, and not both.")
    if score is not None and not (isinstance(score, int | float) and 0 <= score <= 1):
        raise SettingsError("--min-score is a number from 0 to 1. For 80%, write 0.8.")
    if ratio is not None and not (isinstance(ratio, int | float) and 0 < ratio < inf):
        raise SettingsError("--max-cost-ratio is a number above 0. For half as much again, write 1.5.")
    if ratio is not None and not question.is_of_chosen_runs:
        raise SettingsError("--max-cost-ratio judges a preview. Add --agent-version, --alias or --run.")


def run_gate(settings: Settings, question: Question) -> GateResult:
    try:
        with open_views(settings) as reader:
            return _judge(reader, question)
    except NothingSyncedError as error:
        return GateResult(doubts=[str(error)])


def _judge(reader: Reader, question: Question) -> GateResult:
    if question.is_of_chosen_runs and not reader.has_history:
        return GateResult(doubts=["Only `main` can be judged without history. Sync without --no-history."])
    suite_ids, named, doubts = _choose_suites(reader, question)
    if question.is_of_chosen_runs:
        runs = reader.runs(suite_ids) if suite_ids else []
        doubts += _unknown_names(question, runs)
        if question.run_id:
            owners = {run["suite_id"] for run in runs if run["run_id"] == question.run_id}
            suite_ids = owners and owners | named
    if not suite_ids:
        return GateResult(doubts=doubts or ["The warehouse has no suite with a run to judge."])

    stale = by_suite(reader.stale_suites(suite_ids))
    waiting = by_suite(reader.read(_WAITING, suite_ids) if reader.has_history else [])
    aliases = by_suite(reader.read(_ALIASES, suite_ids) if reader.dataset.has(ALIAS_PERIODS) else [])
    verdicts = []
    for analysis in read_analyses(reader.dataset, suite_ids):
        rows = (found.get(analysis.suite_id, []) for found in (stale, waiting, aliases))
        verdicts.append(judge_suite(SuiteFacts(analysis, analysis.suite_id in named, *rows), question))
    verdicts.sort(
        key=lambda suite: (WORST_FIRST.index(suite.outcome), suite.suite_name or "", suite.suite_id)
    )

    live_alias = stored_live_alias(reader.dataset, reader.sql)
    if doubt := doubt_about_live_alias(reader.dataset, reader.sql, live_alias):
        doubts.append(doubt)
    if not doubts and all(verdict.outcome == "skipped" for verdict in verdicts):
        doubts.append("The warehouse has no suite with a run to judge.")
    return GateResult(verdicts, doubts)


def _choose_suites(reader: Reader, question: Question) -> tuple[set[str], set[str], list[str]]:
    """The suites to judge, those of them that were named, and a sentence on each name that is unknown."""
    # A deleted suite is judged only by a run's id. One that could never be read has only a finding.
    suites = [suite for suite in reader.suites() if suite["is_current"] or question.run_id]
    unread = {row["suite_id"] for row in reader.stale_suites()} - {suite["suite_id"] for suite in suites}
    names = dict.fromkeys(unread) | {suite["suite_id"]: suite["suite_name"] for suite in suites}
    named, doubts = find_suites(question.suites, names)
    chosen = set(named if question.suites or question.target_ids else names)
    for target_id in question.target_ids:
        found = {suite["suite_id"] for suite in suites if suite["target_id"] == target_id}
        chosen |= found | unread  # nothing says whose those are
        if not found:
            doubts.append(_unknown("suite of", target_id, [suite["target_id"] for suite in suites]))
    return chosen, named, doubts


def _unknown_names(question: Question, runs: Sequence[Row]) -> list[str]:
    doubts, where = [], " in the suites asked for" if question.suites or question.target_ids else ""
    for kind, name, column, is_same in [
        ("run", question.run_id, "run_id", eq),
        ("run through the alias", question.alias, "agent_target_alias", same_alias),
        ("run of the version", question.agent_version_id, "agent_version_id", eq),
    ]:
        known = [run[column] for run in runs]
        if name and not any(is_same(name, other) for other in known):
            doubts.append(f"{_unknown(kind, name, known, where)} If it is new, sync again.")
    return doubts


def _unknown(kind: str, name: str, known: Sequence[str | None], where: str = "") -> str:
    advice = candidates(name, {spelling: spelling for spelling in reversed(known) if spelling})
    return f"The warehouse has no {kind} `{shortened(name, 80)}`{where}. {advice}"
