"""**Start here**: all that follows from one suite's history."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from itertools import pairwise

import numpy as np

from .arrays import NONE, Ints, count_by, ints, pick, starts_group
from .cases import Case, identify
from .comparisons import Comparisons, Pair
from .definitions import Definitions
from .history import SuiteHistory
from .incidents import detect
from .records import CaseStatus, Detection, History, Outcome, ScoredRun
from .results import Results
from .runs import Run, assign_tracks, in_order
from .spending import Spending


class Analysis:
    """`keys` has each result's `case_key`, which is also the position of its case in `cases`."""

    def __init__(self, history: SuiteHistory, live_alias: str) -> None:
        self.history, self.suite_id = history, history.suite_id
        self.runs = in_order(history.runs, history.latest_run)
        self.results = Results(history.results, self.runs)
        self.cases, self.keys = identify(self.results, history.cases)
        if self.runs:
            self._describe_runs()
        self.followed_track = assign_tracks(self.runs, live_alias)
        self.followed_runs = [run for run in self.runs if run.is_followed and run.is_scored]
        if self.followed_runs and history.suite:
            self.followed_runs[-1].is_latest_run = True

    @cached_property
    def definitions(self) -> Definitions:
        return Definitions(self.history, self.runs, self.results, self.keys)

    @cached_property
    def spending(self) -> Spending:
        return Spending(self.history.steps, self.results)

    @cached_property
    def last_seen(self) -> dict[str, str | None]:
        """A deleted suite keeps the name and target that it was last seen with."""
        versions = sorted(self.history.suite_versions, key=lambda row: row["version_id"])
        row = self.history.suite or max(versions, key=lambda row: row["_dlt_load_id"] or "", default={})
        return {name: row.get(name) for name in ("name", "target_type", "target_id", "target_name")}

    @property
    def suite_name(self) -> str | None:
        return self.last_seen["name"]

    @cached_property
    def followed_records(self) -> History:
        return self.records(self.followed_runs)

    @cached_property
    def detection(self) -> Detection:
        if len(self.followed_runs) < 2:  # nothing can have broken yet, so spare making the records
            return Detection([], [CaseStatus.NEW] * len(self.recorded_cases))
        return detect(self.followed_records)

    @cached_property
    def recorded_cases(self) -> list[Case]:
        """The columns of `records`. A deleted case with one result says nothing, and there can be many."""
        uses = count_by(self.keys[self.keys != NONE], len(self.cases)).tolist()
        return [case for case in self.cases if case.is_current or uses[case.case_key] > 1]

    def expected_cases(self, run: Run) -> int:
        """Those that it set out to score, or the enabled cases that existed then, if they are more."""
        existing = bisect_right(self._enabled_since, run.run_at) if run.run_at else 0
        return max((run.scored_cases or 0) + (run.aborted_cases or 0), existing)

    def keys_in(self, runs: Sequence[Run]) -> set[int]:
        """The cases that these runs took, even if they aborted them."""
        return {key for run in runs for key in self.keys[self.results.of_run[run.run_number]].tolist()}

    def by_case(self, runs: Sequence[Run]) -> Ints:
        """The results of these runs that have a key and weren't aborted, case by case and oldest first."""
        positions = np.concatenate([ints([]), *(self.results.of_run[run.run_number] for run in runs)])
        positions = positions[self.results.is_scored[positions] & (self.keys[positions] != NONE)]
        return np.take(positions, np.argsort(self.keys[positions], kind="stable"))

    def records(self, runs: Sequence[Run]) -> History:
        """What the detector needs to know of these scored runs, which come oldest first."""
        results, spending, cases = self.results, self.spending, self.recorded_cases
        row_of, column_of = np.full(len(self.runs), NONE), np.full(len(self.cases), NONE)
        row_of[ints(run.run_number for run in runs)] = np.arange(len(runs))
        column_of[ints(case.case_key for case in cases)] = np.arange(len(cases))
        positions = self.by_case(runs)
        positions = positions[column_of[self.keys[positions]] != NONE]
        rows, columns = row_of[results.run[positions]], column_of[self.keys[positions]]

        # Each edit between two results of a case gives it a new number.
        later = np.flatnonzero(~starts_group(columns))
        differences = self.definitions.between(positions[later], positions[later - 1], rows[later])
        edits = np.zeros((2, len(positions)), np.int64)
        edits[:, later] = differences.is_reworded, differences.is_regraded
        definitions, own_gradings = np.cumsum(edits, axis=1)
        evaluators = self._evaluators(runs)

        shape = len(runs), len(cases)
        pinned = next((run for run in self.runs if run.is_baseline), None)
        up_to_baseline = sum(run.run_number <= pinned.run_number for run in runs) if pinned else 0
        elsewhere = self.by_case([pinned] if pinned and not pinned.is_followed else [])
        unaccepted = self.keys[elsewhere[results.passed[elsewhere]]]
        history = History(
            runs=[
                ScoredRun(run.run_id, run.run_at, run.strict, run.agent_version_id, run.models)
                for run in runs
            ],
            outcomes=np.full(shape, Outcome.ABSENT, np.int8),
            definitions=np.zeros(shape, np.int32),
            gradings=np.zeros(shape, np.int32),
            costs=np.full(shape, np.nan),
            durations=np.full(shape, np.nan),
            is_active=np.array([case.is_enabled for case in cases], np.bool_),
            baseline=up_to_baseline - 1 if up_to_baseline else None,
            unaccepted=np.isin(ints(case.case_key for case in cases), unaccepted),
            is_deleted=self.history.suite is None,
        )
        history.outcomes[rows, columns] = results.outcome[positions]
        history.definitions[rows, columns] = definitions
        history.gradings[rows, columns] = own_gradings * len(runs) + pick(evaluators, rows)
        history.costs[rows, columns] = np.where(spending.is_priced, spending.cost, np.nan)[positions]
        history.durations[rows, columns] = spending.duration[positions]
        return history

    def records_apart(self, runs: Sequence[Run], others: Sequence[Run]) -> tuple[History, History]:
        """The records of two sets of runs, with definitions that are numbered alike."""
        both = sorted([*runs, *others], key=lambda run: run.run_number)
        records, rows = self.records(both), {run.run_id: row for row, run in enumerate(both)}
        return records.select(rows[run.run_id] for run in runs), records.select(
            rows[run.run_id] for run in others
        )

    def compare(self, pairs: Sequence[Pair]) -> Comparisons:
        return Comparisons(pairs, self.results, self.definitions)

    def _evaluators(self, runs: Sequence[Run]) -> Ints:
        """A number for each run. A new fingerprint gets a new one, unless some cases' graders explain it."""
        changes = [
            Pair(run, before)
            for before, run in pairwise(runs)
            if run.evaluator_fingerprint != before.evaluator_fingerprint
        ]
        numbers = {run.evaluator_fingerprint: 0 for run in runs[:1]}
        if changes:
            for (run, before, _), is_alike in zip(changes, self.compare(changes).judged_alike, strict=True):
                number = numbers[before.evaluator_fingerprint] if is_alike else len(numbers)
                numbers.setdefault(run.evaluator_fingerprint, number)
        return ints(numbers[run.evaluator_fingerprint] for run in runs)

    @cached_property
    def _enabled_since(self) -> list[datetime]:
        """When each enabled case came to be. After a deploy from code, only its first result tells."""
        times = []
        for case in self.cases:
            first_run_at = None if case.first_run_number is None else self.runs[case.first_run_number].run_at
            if case.is_enabled and (case.created_at or first_run_at):
                times.append(min(filter(None, (case.created_at, first_run_at))))
        return sorted(times)

    def _describe_runs(self) -> None:
        results, suite = self.results, self.history.suite
        loaded = count_by(results.run, len(self.runs)).tolist()
        errors = count_by(results.run[results.outcome == Outcome.ERRORED], len(self.runs)).tolist()
        models, spent = self.spending.models_of_runs(), self.spending.of_runs()
        for number, run in enumerate(self.runs):
            run.errored_cases = errors[number] if loaded[number] else None
            run.expected_cases = self.expected_cases(run)
            run.is_baseline = suite is not None and run.run_id == suite["baseline_run_id"]
            run.models = run.models or models[number]  # format 1 named them only in the steps
            run.spending = spent[number]
