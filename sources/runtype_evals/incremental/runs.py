"""Reads one run, and decides whether to wait for it, and for how long."""

from dataclasses import dataclass
from datetime import datetime

from ..api import json_text
from ..api.run_models import ABORTED, IN_FLIGHT, Results, Scores
from ..errors import SKIP_HISTORY, ApiError, HaltedError, MissingScopeError, NotFoundError, UnauthorizedError
from ..tables.columns import Row, Table
from ..tables.history import CASE_RESULTS, GRADER_RESULTS, REVIEWS, RUN_STEPS, RUNS, TOOL_CALLS
from ..tables.run_rows import CaseIdentity, bad_run_fields, run_facts, score_rows, step_rows
from .context import Context, Write, now
from .memory import UNKNOWN, Awaited, Ledger, Run, fingerprint
from .pointers import learn

DAY = 24 * 3600
KEY_ERRORS = (UnauthorizedError, MissingScopeError)  # these say nothing about any one run

_FROM_SCORES = {CASE_RESULTS.name, GRADER_RESULTS.name, REVIEWS.name}


@dataclass
class RunReader:
    context: Context
    suite_id: str
    run_id: str
    results: Results | None = None
    scores: Scores | None = None
    error: ApiError | None = None

    @property
    def ledger(self) -> Ledger:
        return self.context.memory.ledgers[self.suite_id]

    @property
    def run(self) -> Run:
        return self.ledger.runs[self.run_id]

    @property
    def wanted(self) -> set[str]:
        return self.run.missing & self.context.run_tables

    def fetch(self) -> None:
        """Runs on a worker thread. Whatever one endpoint gives is kept if the other fails."""
        if self.run_id == self.ledger.in_flight:
            return
        api, run, wanted = self.context.api, self.run, self.wanted
        # The status comes first: scores read before a run has ended could be incomplete.
        if wanted & {RUN_STEPS.name, TOOL_CALLS.name} or (not run.has_ended and wanted - {REVIEWS.name}):
            try:
                self.results = api.get_results(self.run_id)
            except ApiError as error:
                self.error = error
        if (self.results and self.results.status in IN_FLIGHT) or isinstance(self.error, HaltedError):
            return
        if wanted & _FROM_SCORES or (RUNS.name in wanted and not run.is_graded):
            try:
                self.scores = api.get_scores(self.run_id)
                if self.scores.cases and self.results and not self.results.has_ended:
                    # Graded under an unfamiliar status. Only steps read from now on are sure to be all.
                    self.results = None
                    self.results = api.get_results(self.run_id)
            except ApiError as error:
                self.error = error if isinstance(error, KEY_ERRORS) else self.error or error

    def accept(self, cases: list[CaseIdentity]) -> list[Write]:
        if self.scores and self.scores.suite_id not in (None, self.suite_id):
            self.ledger.runs[self.run_id] = Run()  # it belongs to that other suite's history
            return []
        run, ids = self.run, {"run_id": self.run_id, "suite_id": self.suite_id}
        rows: dict[Table, list[Row]] = {}
        answers: list[Results | Scores | None] = [self.results, self.scores]
        for answer in filter(None, answers):
            learn(run, run_facts(answer) | self._extra(answer))
            self.context.warn_of_bad_fields(bad_run_fields(answer), self.suite_id, self.run_id)
        if self.scores and self.scores.cases:
            run.is_graded = True
            rows |= score_rows(self.scores, ids, cases)
        if self.results and (self.results.has_ended or run.is_graded):
            run.has_ended = self.results.has_ended
            rows |= step_rows(self.results, ids)
        rows = {table: found for table, found in rows.items() if table.name in self.wanted}
        run.missing -= {table.name for table in rows}
        if REVIEWS in rows and not self._reviews_changed(rows[REVIEWS]):
            del rows[REVIEWS]
        if RUNS.name in self.wanted:
            rows |= self._run_row(ids)
        self._wait_or_give_up()
        for table, found in rows.items():
            self.context.make_storable(table, found)
        return [Write(table, self.run_id, found) for table, found in rows.items()]

    def _extra(self, answer: Results | Scores) -> Row:
        if not answer.extra or not self.context.settings.content:
            return {}
        earlier = json_text.parse(self.run.facts.get("extra", "{}").encode())
        return {"extra": json_text.dump(earlier | answer.extra)}

    def _reviews_changed(self, reviews: list[Row]) -> bool:
        run, earlier = self.run, self.run.reviews
        run.reviews = fingerprint(reviews) if reviews else ""
        run.tally = (sum(row["human_verdict"] == "agree" for row in reviews), len(reviews))
        return run.reviews != earlier

    def _run_row(self, ids: Row) -> dict[Table, list[Row]]:
        run = self.run
        row: Row = dict.fromkeys(column.name for column in RUNS.columns) | run.facts | ids
        for name in ("started_at", "completed_at"):
            row[name] = row[name] and datetime.fromisoformat(row[name])
        is_final = run.has_ended and run.is_graded
        if not run.facts or (run.has_final_row and not is_final):
            return {}
        is_new, run.written = fingerprint(row) != run.written, fingerprint(row)
        if is_final:
            run.missing.remove(RUNS.name)
            run.facts, run.written, run.has_final_row = {}, UNKNOWN, False
        return {RUNS: [row]} if is_new else {}

    def _wait_or_give_up(self) -> None:
        run = self.run
        if not run.missing | run.abandoned:
            run.has_ended = run.is_graded = False  # needless from here on, and the state stays small
        if not self.wanted or self.run_id == self.ledger.in_flight:
            run.stop_waiting()
            return
        if isinstance(self.error, (HaltedError, *KEY_ERRORS)):
            return
        is_in_flight = self.results is not None and not self.results.has_ended
        reason: Awaited = "answer" if self.error else "end" if is_in_flight else "scores"
        if run.waiting_for != reason:
            run.stop_waiting()
            run.waiting_for, run.waiting_since = reason, now()
        if self.ledger.is_gone and isinstance(self.error, NotFoundError):
            run.abandon(self.wanted)
            self._warn("It is gone, along with its suite. What was loaded of it stays.")
        elif now() - run.waiting_since < DAY:
            if self.error:
                self.context.fail(f"{self.error} {SKIP_HISTORY}", self.suite_id, self.run_id)
            elif run.facts.get("status") in ABORTED:  # rarely graded, so one more look will do
                run.not_before = run.waiting_since + DAY
        elif reason == "end":
            if not run.not_before:
                self._warn("It has been in flight for over 24 hours, and is now checked once a day.")
            run.not_before = now() + DAY
        else:
            run.abandon(self.wanted)
            state = f"unreadable for 24 hours. {self.error}" if self.error else "without scores for 24 hours."
            self._warn(f"It has been {state} It is left until --full-refresh.")

    def _warn(self, message: str) -> None:
        self.context.warn(message, self.suite_id, self.run_id)
