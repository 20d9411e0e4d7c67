"""The workers' share: asking for a suite or a run, and making rows of it. Nothing here changes the ledger."""

from dataclasses import dataclass, field
from operator import itemgetter
from typing import NamedTuple

from ..api.client import RuntypeClient
from ..api.run_models import IN_FLIGHT, Results, Scores
from ..errors import ApiError
from ..report import Problem
from ..tables.columns import Row, Table
from ..tables.current import CASES, LATEST_RUNS, SUITES
from ..tables.history import CASE_RESULTS, RUN_TABLES, VERSION_TABLES
from ..tables.run_rows import score_rows, step_rows
from ..tables.suite_rows import bad_suite_fields, suite_rows
from .facts import Run, State, fingerprint
from .identities import IDENTITY, pack_cases
from .ledger import Ledger
from .plan import REVIEW_STEPS, Step
from .pointers import Pointers

# A deletion in Runtype blanks these ids, which is no reason to write a run's rows again.
_WITHOUT_IDENTITY = {
    table: itemgetter(*(name for name in table.column_names if name not in IDENTITY)) for table in RUN_TABLES
}


class SuiteAnswer(NamedTuple):
    rows: dict[Table, list[Row]]
    marks: dict[Table, str]
    problems: list[Problem]
    bad_fields: list[str]
    pointers: Pointers
    packed_cases: bytes
    missing_cases: int


def fetch_suite(api: RuntypeClient, ledger: Ledger, suite_id: str) -> SuiteAnswer:
    suite = api.get_suite(suite_id)
    if suite.case_count not in (None, len(suite.cases)):
        suite = api.get_suite(suite_id)
    rows = suite_rows(suite, with_versions=any(table in ledger.tables for table in VERSION_TABLES))
    # First, while a forgotten person's cases still have the names that their results come with.
    packed_cases = pack_cases(rows[CASES]) if ledger.has_history else b""
    problems = ledger.storable(rows)
    missing = max(0, (suite.case_count or 0) - len(suite.cases))
    tally = rows[SUITES][0]["judge_agree"], rows[SUITES][0]["judge_total"]
    pointers = Pointers(
        latest=next(iter(rows[LATEST_RUNS]), None),
        is_running=bool(suite.latest_run and suite.latest_run.status in IN_FLIGHT),
        is_latest_unreadable="latestRun" in suite.extra,
        baseline_run_id=suite.baseline_batch_execution_id,
        tally=tally if suite.judge_agreement or "judgeAgreement" in suite.extra else (0, 0),
        has_all_cases=not missing,
    )
    marks = {table: _suite_mark(table, rows) for table in rows}
    return SuiteAnswer(rows, marks, problems, bad_suite_fields(suite), pointers, packed_cases, missing)


def _suite_mark(table: Table, rows: dict[Table, list[Row]]) -> str:
    """The rows' fingerprint, after the cursor for the two tables that have one."""
    if table in VERSION_TABLES:
        return fingerprint([row["version_id"] for row in rows[table]])
    dated = {SUITES: rows[SUITES] + rows[CASES], CASES: rows[CASES]}.get(table, [])
    cursor = max((row["updated_at"] for row in dated if row["updated_at"]), default=None)
    return f"{cursor.isoformat()} {fingerprint(rows[table])}" if cursor else fingerprint(rows[table])


@dataclass
class RunAnswer:
    """What one endpoint gives is kept if the other fails."""

    results: Results | None = None
    scores: Scores | None = None
    errors: dict[str, ApiError] = field(default_factory=dict)  # by endpoint
    rows: dict[Table, list[Row]] = field(default_factory=dict)
    marks: dict[Table, str] = field(default_factory=dict)
    is_skipped: bool = False  # whether its results gave a start that the rules leave out

    @property
    def is_empty(self) -> bool:
        return self.results is None and self.scores is None

    def add(self, rows: dict[Table, list[Row]]) -> None:
        self.rows |= rows
        for table, found in rows.items():
            self.marks[table] = fingerprint(list(map(_WITHOUT_IDENTITY[table], found)))


def fetch_run(api: RuntypeClient, ledger: Ledger, run: Run, step: Step, *, has_counts: bool) -> RunAnswer:
    """Asks only the endpoints that can have news. `has_counts` is about its stored row."""
    answer, is_repeat = RunAnswer(), step in (Step.REPEATS, Step.NEW_FIELDS)

    def ask_for_scores() -> None:
        if not (answer.scores or "scores" in answer.errors) and _needs_scores(run, step, answer):
            try:
                answer.scores = api.get_scores(run.id, is_repeat=is_repeat)
                answer.add(score_rows(answer.scores, run.ids))
            except ApiError as error:
                answer.errors["scores"] = error

    def ask_for_results() -> None:
        if not (answer.results or "results" in answer.errors):
            try:
                answer.results = api.get_results(run.id, is_repeat=is_repeat)
                answer.add(step_rows(answer.results, run.ids))
                answer.is_skipped = _is_skipped(ledger, run, answer.results)
            except ApiError as error:
                answer.errors["results"] = error

    if run.results in (State.FAILED, State.REFUSED):  # that request may halt this sync too
        ask_for_scores()
    if _needs_results(run, step):
        ask_for_results()
    ask_for_scores()
    # Scores that come late mean that Runtype was still at work when the steps were read.
    if answer.scores and answer.scores.cases and (run.scores is State.NO_SCORES or not has_counts):
        ask_for_results()
    return answer


def _needs_results(run: Run, step: Step) -> bool:
    if run.state is State.NEW_FIELDS and step in REVIEW_STEPS:
        return False  # those reads have a step of their own
    return run.results is not State.DONE or run.scores is State.UNSETTLED


def _needs_scores(run: Run, step: Step, answer: RunAnswer) -> bool:
    is_due = run.scores is not State.DONE or step in REVIEW_STEPS
    if not answer.results:
        return is_due
    if answer.results.status in IN_FLIGHT or answer.is_skipped:
        return False
    # New results are checked against new scores, unless they were read only for their new fields.
    lacks_cases = (answer.results.total_records or 0) > run.receipts.of(CASE_RESULTS).rows
    return is_due or lacks_cases or step is not Step.NEW_FIELDS


def _is_skipped(ledger: Ledger, run: Run, results: Results) -> bool:
    if run.started or not results.started_at:
        return False
    dated = run._replace(started=results.started_at.timestamp())
    return ledger.rules.skips(dated, ledger.inventory.suite(run.suite_id))
