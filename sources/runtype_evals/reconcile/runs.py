"""Reads runs, and decides from the answers whether each is settled."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from operator import itemgetter

from ..api import json_text
from ..api.client import RuntypeClient
from ..api.run_models import IN_FLIGHT, Results, Scores
from ..errors import SKIP_HISTORY, ApiError, HaltedError, NotFoundError
from ..tables.columns import Row, Table
from ..tables.counts import count_mismatch
from ..tables.current import CASES
from ..tables.history import CASE_RESULTS, CASE_VERSIONS, GRADER_RESULTS, REVIEWS, RUN_STEPS
from ..tables.run_rows import (
    CaseIdentity,
    bad_run_fields,
    case_identities,
    count_errors,
    error_facts,
    run_facts,
    score_rows,
    step_rows,
)
from .facts import DAY, WAITING, WEEK, Run, State, fingerprint, with_mark
from .identities import IDENTITY, keep_identities
from .ledger import Ledger, is_own_fault, state_after
from .plan import REVIEW_STEPS, Step
from .pointers import counts_of, move_run
from .receipts import ADOPTED, KEPT, SURPLUS, WITHOUT_TENANTS
from .settling import Rereading, Standing, standing
from .sightings import sighting
from .suites import SuiteReader

_COUNTS = ("score", "passed_cases", "total_cases", "platform_aborted_cases")
_FAILING = (State.FAILED, State.REFUSED)


@dataclass
class RunAnswer:
    """What one endpoint gives is kept if the other fails."""

    results: Results | None = None
    scores: Scores | None = None
    errors: dict[str, ApiError] = field(default_factory=dict)  # by endpoint


class RunReader:
    """For some hundred runs at a time, so that one query finds what the warehouse has of them all."""

    def __init__(
        self, ledger: Ledger, api: RuntypeClient, suites: SuiteReader, step: Step, run_ids: Sequence[str]
    ) -> None:
        self._ledger, self._api, self._suites, self._step = ledger, api, suites, step
        self._runs = {run_id: ledger.inventory.runs[run_id] for run_id in run_ids}
        self._rows = ledger.run_rows(list(self._runs.values()))
        self._recall_cases()

    def fetch(self, run_id: str) -> RunAnswer:
        """Runs on a worker thread, so it changes nothing."""
        run, answer = self._runs[run_id], RunAnswer()
        is_repeat = self._step in (Step.REPEATS, Step.NEW_FIELDS)

        def ask(endpoint: str) -> None:
            if getattr(answer, endpoint) or endpoint in answer.errors:
                return
            try:
                get = self._api.get_scores if endpoint == "scores" else self._api.get_results
                setattr(answer, endpoint, get(run_id, is_repeat=is_repeat))
            except ApiError as error:
                answer.errors[endpoint] = error

        # A request for results that failed before may halt this sync too, so the scores go first.
        if run.results in _FAILING and self._needs_scores(run, answer):
            ask("scores")
        if self._needs_results(run):
            ask("results")
        if self._needs_scores(run, answer):
            ask("scores")
        # Scores that come late mean that Runtype was still at work when the steps were read.
        was_ungraded = run.scores is State.NO_SCORES or not counts_of(self._rows.get(run_id, {}))
        if was_ungraded and answer.scores and answer.scores.cases:
            ask("results")
        return answer

    def _needs_results(self, run: Run) -> bool:
        if run.state is State.NEW_FIELDS and self._step in REVIEW_STEPS:
            return False  # those reads have a step of their own
        return run.results is not State.DONE or run.scores is State.UNSETTLED

    def _needs_scores(self, run: Run, answer: RunAnswer) -> bool:
        is_due = run.scores is not State.DONE or self._step in REVIEW_STEPS
        if not answer.results:
            return is_due
        if answer.results.status in IN_FLIGHT or self._start_if_skipped(run, answer):
            return False
        # New results are checked against new scores, unless they were read only for their new fields.
        lacks_cases = (answer.results.total_records or 0) > run.receipts.of(CASE_RESULTS).rows
        return is_due or lacks_cases or self._step is not Step.NEW_FIELDS

    def accept(self, run_id: str, answer: RunAnswer) -> bool:
        """Returns False if the run has to be read again, because it is another suite's."""
        ledger, before = self._ledger, self._ledger.inventory.runs[run_id]
        if answer.scores and answer.scores.suite_id not in (None, before.suite_id):
            move_run(ledger, before, str(answer.scores.suite_id))
            return False
        now, row = ledger.now, dict(self._rows.get(run_id, {}))
        tried = self._ledger.time_of_try(answer.errors.values(), before.tried)
        run = before._replace(
            tried=now if answer.results or answer.scores else tried,
            seen=min(before.seen, now),
            waiting=min(before.waiting, now),
        )
        if started := self._start_if_skipped(run, answer):
            ledger.inventory.put_run(run._replace(started=started, is_skipped=True))
            return True
        run = self._after_errors(run, answer)
        if ledger.rules.people and answer.scores and not self._cases_for(run, answer.scores)[1]:
            # Without the suite's cases, a forgotten person's results can't be told from the others.
            ledger.inventory.put_run(run._replace(scores=State.UNREAD))
            return True
        if ledger.rules.people and answer.scores:  # before the steps, which have only these names
            results = score_rows(answer.scores, _ids(run), [])[CASE_RESULTS]
            ledger.rules.people.learn(sighting(CASE_RESULTS, result) for result in results)
        if answer.results:
            self._learn(run, row, answer.results, run_facts(answer.results))
            run = self._accept_results(run, answer.results, answer.scores)
        if answer.scores:
            run = self._accept_scores(run, row, answer.scores, has_new_results=answer.results is not None)
        if answer.results and answer.results.status in IN_FLIGHT:
            run = run._replace(scores=State.IN_FLIGHT)
        if answer.results or answer.scores:
            ledger.report.runs_read += 1
            listed_at = datetime.fromtimestamp(run.started, UTC) if run.started else None
            row |= {"started_at": row.get("started_at") or listed_at}
            row |= {"status": row.get("status") or run.listed_status}
            run = ledger.write_run_row(run, row)
        ledger.inventory.put_run(self._with_wait(run, before, row))
        return True

    def _recall_cases(self) -> None:
        """Beside a forgotten person's cases, only the rows of other cases that are known keep their text."""
        ledger, people = self._ledger, self._ledger.rules.people
        suite_ids = {run.suite_id for run in self._runs.values()}.intersection(people.suite_ids)
        for table in (CASES, CASE_VERSIONS):
            for rows in ledger.stored(
                table, ["case_id", "name"], [*map(ledger.inventory.suite, suite_ids)]
            ).values():
                people.learn(sighting(CASE_VERSIONS, row) for row in rows)

    def _start_if_skipped(self, run: Run, answer: RunAnswer) -> float:
        """0, unless the results are the first to give the run's start, and the rules skip that time."""
        if run.started or not (answer.results and answer.results.started_at):
            return 0
        dated = run._replace(started=answer.results.started_at.timestamp())
        return (
            dated.started
            if self._ledger.rules.skips(dated, self._ledger.inventory.suite(run.suite_id))
            else 0
        )

    def _after_errors(self, run: Run, answer: RunAnswer) -> Run:
        states = {"scores": run.scores, "results": run.results}
        for endpoint, error in answer.errors.items():
            if isinstance(error, NotFoundError):
                if State.NOT_FOUND not in states.values():
                    self._ledger.warn(f"{error} It waits in `sync_backlog`.", run.suite_id, run.run_id)
                states[endpoint] = State.NOT_FOUND
            elif is_own_fault(error):
                states[endpoint] = state_after(error, states[endpoint])
                if not isinstance(error, HaltedError):
                    way_out = f"If it never recovers, run `runtype-evals forget --run {run.run_id}`."
                    self._ledger.fail(f"{error} {way_out} {SKIP_HISTORY}", run.suite_id, run.run_id)
            else:
                states[endpoint] = State.UNREAD
        return run._replace(scores=states["scores"], results=states["results"])

    def _learn(self, run: Run, row: Row, answer: Results | Scores, facts: Row) -> None:
        """A later answer can add to a run's row or correct it, but never blank it."""
        if count_errors(facts) <= count_errors(row):  # the same errors lose their ids with their cases
            facts = facts | error_facts(None)
        row.update({name: value for name, value in facts.items() if value is not None})
        if answer.extra:
            row["extra"] = json_text.dump(json_text.parse((row.get("extra") or "{}").encode()) | answer.extra)
        self._ledger.warn_of_bad_fields(bad_run_fields(answer), run.suite_id, run.run_id)

    def _accept_results(self, run: Run, results: Results, scores: Scores | None) -> Run:
        is_graded = bool(scores and scores.cases) and results.status not in IN_FLIGHT
        if not (results.has_ended or is_graded):
            return run._replace(results=State.IN_FLIGHT)
        rows = step_rows(results, _ids(run))
        marks = {table: _mark(table, found) for table, found in rows.items()}
        # Under an unfamiliar status, more steps may follow.
        rereading = self._rereading(run, RUN_STEPS, rows[RUN_STEPS], marks[RUN_STEPS])
        is_settled = results.has_ended or rereading is Rereading.SAME_FOR_A_DAY
        run = self._replace(run, rows, marks)
        return run._replace(results=State.DONE if is_settled else State.UNSETTLED)

    def _accept_scores(self, run: Run, row: Row, scores: Scores, *, has_new_results: bool) -> Run:
        ledger, suite = self._ledger, self._ledger.inventory.suite(run.suite_id)
        facts = run_facts(scores)
        if _would_shrink(run, CASE_RESULTS, scores.cases) and counts_of(row):
            facts = {name: value for name, value in facts.items() if name not in _COUNTS}
        self._learn(run, row, scores, facts)
        run = run._replace(scores_read=ledger.now, search=suite.search)
        if not scores.cases:
            return run._replace(scores=State.NO_SCORES)
        cases, has_cases = self._cases_for(run, scores)
        rows = score_rows(scores, _ids(run), cases)
        marks = {table: _mark(table, found) for table, found in rows.items()}
        marks[CASE_RESULTS] += "" if has_cases else WITHOUT_TENANTS
        run = self._accept_reviews(run, rows.pop(REVIEWS), marks.pop(REVIEWS))
        run = _adopted(run, rows, marks)
        if any(run.receipts.of(table).mark != mark for table, mark in marks.items()):
            keep_identities(rows, self._stored_results.get(run.run_id, []))
        rereading = self._rereading(run, CASE_RESULTS, rows[CASE_RESULTS], marks[CASE_RESULTS])
        if rereading is not Rereading.CHANGED and run.scores is State.DONE and not has_new_results:
            rereading = Rereading.SETTLED_BEFORE
        mismatch = _mismatch(run, row, rows[CASE_RESULTS])
        stands = standing(rereading, adds_up=not mismatch, has_cases=has_cases)
        run = self._replace(run, rows, marks)
        if stands is Standing.NEWLY_INCONSISTENT:
            ledger.warn(f"{mismatch} It is read again until it settles.", run.suite_id, run.run_id)
        elif stands is Standing.COMPLETE and run.results is State.DONE:
            run = run._replace(waiting=0)
        return run._replace(scores=stands.state)

    def _accept_reviews(self, run: Run, reviews: list[Row], mark: str) -> Run:
        inventory = self._ledger.inventory
        tally = sum(row["human_verdict"] == "agree" for row in reviews), len(reviews)
        if run.reviewed and tally != (run.agree, run.reviewed):
            # The suite's tally may not have moved, if another run's review changed the opposite way.
            inventory.put_suite(inventory.suite(run.suite_id)._replace(search=self._ledger.now))
            run = run._replace(search=self._ledger.now)
        return self._ledger.write(run._replace(agree=tally[0], reviewed=tally[1]), REVIEWS, reviews, mark)

    def _replace(self, run: Run, rows: dict[Table, list[Row]], marks: dict[Table, str]) -> Run:
        """Runtype drops steps and ids when their flow or case is deleted, so fewer rows never win."""
        self._ledger.report.problems += self._ledger.storable(rows)
        kept = {table for table, found in rows.items() if _would_shrink(run, table, found)}
        if CASE_RESULTS in kept and run.receipts.of(GRADER_RESULTS).rows:
            kept.add(GRADER_RESULTS)  # these point to results by their position
        for table, found in rows.items():
            if table in kept:
                run = with_mark(run, [table], run.receipts.of(table).mark or KEPT)
            else:
                run = self._ledger.write(run, table, found, marks[table])
        return run

    def _rereading(self, run: Run, table: Table, rows: list[Row], mark: str) -> Rereading:
        receipt = run.receipts.of(table)
        is_unselected = table not in self._ledger.tables  # then nothing is stored that could differ
        if not (receipt.mark == mark or _would_shrink(run, table, rows) or is_unselected):
            return Rereading.CHANGED
        has_lasted = run.waiting > 0 and self._ledger.now - max(run.waiting, run.seen) >= DAY
        return Rereading.SAME_FOR_A_DAY if has_lasted else Rereading.SAME

    def _with_wait(self, run: Run, before: Run, row: Row) -> Run:
        """Starts the clock by which the run is read again, and restarts it when its rows change."""
        if run.state not in WAITING:
            return run
        if not run.waiting:
            ended = row.get("completed_at")
            has_ended = run.results is not State.IN_FLIGHT
            ended_at = ended.timestamp() if ended else run.started if has_ended else 0
            return run._replace(waiting=ended_at if 0 < ended_at < run.seen - WEEK else self._ledger.now)
        is_same = all(
            run.receipts.of(table) == before.receipts.of(table) for table in (CASE_RESULTS, RUN_STEPS)
        )
        return run if is_same else run._replace(waiting=self._ledger.now)

    def _cases_for(self, run: Run, scores: Scores) -> tuple[list[CaseIdentity], bool]:
        """The suite's cases, and whether they are all that this run's results can get their tenants from."""
        suite = self._ledger.inventory.suite(run.suite_id)
        if (cases := self._suites.cases_of(run.suite_id)) is not None or suite.is_gone:
            return cases or [], True
        cases = case_identities(self._stored_cases.get(run.suite_id, []))
        is_whole = suite.receipts.of(CASES).is_sure
        known_ids = {None, *(case[0] for case in cases)}
        return cases, is_whole and all(case["case_id"] in known_ids for case in scores.cases)

    @cached_property
    def _stored_cases(self) -> dict[str, list[Row]]:
        suites = map(self._ledger.inventory.suite, {run.suite_id for run in self._runs.values()})
        unread = [suite for suite in suites if self._suites.cases_of(suite.suite_id) is None]
        return self._ledger.stored(CASES, ["name", *IDENTITY], unread)

    @cached_property
    def _stored_results(self) -> dict[str, list[Row]]:
        columns = ["result_index", "case_name", *IDENTITY]
        return self._ledger.stored(CASE_RESULTS, columns, list(self._runs.values()))


def _ids(run: Run) -> Row:
    return {"run_id": run.run_id, "suite_id": run.suite_id}


def _adopted(run: Run, rows: dict[Table, list[Row]], marks: dict[Table, str]) -> Run:
    """Rows that format 1 loaded have no marks. They take these, if they are as many."""
    has_all = all(run.receipts.of(table).rows == len(found) for table, found in rows.items())
    if has_all and run.receipts.of(CASE_RESULTS).mark == ADOPTED:
        for table, mark in marks.items():
            run = with_mark(run, [table], mark)
    return run


def _mismatch(run: Run, row: Row, results: list[Row]) -> str | None:
    if run.latest_counts not in (None, counts_of(row)):
        return f"Its scores count {counts_of(row)} passed, and `latestRun` {run.latest_counts}."
    return count_mismatch(row, results)


def _would_shrink(run: Run, table: Table, rows: Sequence[object]) -> bool:
    receipt = run.receipts.of(table)
    return len(rows) < receipt.rows and receipt.mark != SURPLUS


def _mark(table: Table, rows: list[Row]) -> str:
    """Leaves out the ids that a deletion in Runtype blanks, which is no reason to write again."""
    values = itemgetter(*(column.name for column in table.columns if column.name not in IDENTITY))
    return fingerprint(list(map(values, rows)))
