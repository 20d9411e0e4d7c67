"""Walks through a suite's runs in order, opening and ending incidents."""

from dataclasses import replace
from itertools import chain, pairwise

import numpy as np

from .breaks import Break, LatestRun, find_break, find_first_collapse
from .case_records import CaseRecords
from .evidence import LONGEST_WINDOW, RECORD_LENGTH, Floats, Mask
from .records import CaseStatus, Detection, Ending, History, Outcome
from .recovery import Course

# How much likelier a break is to start with a new version or model, or where other cases broke.
_SUSPICION = 10
_NEW_CASE_RESULTS = 3


def detect(history: History) -> Detection:
    watch = Watch(history)
    courses = sorted(watch.courses, key=lambda course: course.started_row)
    statuses = [watch.status(column) for column in range(history.outcomes.shape[1])]
    return Detection([course.as_incident() for course in courses], statuses)


class Watch:
    """The cases' records and the incidents, as they stand after the history's last run."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._passed, self._failed = history.outcomes == Outcome.PASSED, history.outcomes > Outcome.PASSED
        self._present = self._passed | self._failed
        self._scores = (self._passed.sum(axis=1) / np.maximum(self._present.sum(axis=1), 1)).tolist()
        self._suspicion = _suspicion(history)
        self._gone_from = _gone_from(history, self._present)
        self.records = {strict: CaseRecords(history, strict) for strict in (False, True)}
        self.courses: list[Course] = []
        self._open: list[Course] = []

        for row in range(len(history.runs)):
            # The run that frees a case was picked for its pass, so it stays out of the record too.
            watched = self._present[row] & ~self._unwatched()
            for course in self._open:
                course.observe(row, self._passed[row], self._failed[row])
            self._end_incidents(row)
            if found := self._look_for_break(row, watched):
                self._open_incident(found, row)
                self._end_incidents(row)
        if history.is_deleted:
            for course in self._open:
                course.end(Ending.DELETED, len(history.runs) - 1)

    def _unwatched(self) -> Mask:
        unwatched = np.zeros(self._history.outcomes.shape[1], bool)
        for course in self._open:
            unwatched |= course.unwatched
        return unwatched

    def _look_for_break(self, row: int, watched: Mask) -> Break | None:
        records = self.records[self._history.runs[row].strict]
        recent = records.rows[-RECORD_LENGTH - LONGEST_WINDOW :]
        has_halved = 2 * self._scores[row] <= max((self._scores[earlier] for earlier in recent), default=0)
        records.add(row, watched)
        failed = self._failed[row] & watched
        if len(records.rows) == 1:
            others = self.records[not self._history.runs[row].strict]
            return find_first_collapse(self._history, row, watched, others)
        return find_break(LatestRun(records, self._passed[row], failed, has_halved, self._suspicion))

    def _open_incident(self, found: Break, row: int) -> None:
        baseline = self._history.baseline
        if baseline is not None and found.row <= baseline < row:
            # The pin accepts only what had failed by then. Other cases are still watched.
            found = replace(found, cases=found.cases & self._failed[found.row : baseline + 1].any(axis=0))
        course = self._course_of(found, row)
        if course:
            course.extend(found)
        else:
            course = Course(self._history, found, row)
            self.courses.append(course)
            self._open.append(course)
            self._suspicion[found.row] = _SUSPICION**2
        # Where stray failures are common, some were just named too. Taking out only those would leave records
        # that look spotless, and each run's noise would open another incident. So all cases lose these runs.
        counts = found.counts
        may_name_noise = counts.usual_record_length < RECORD_LENGTH / 2 or counts.stray_rates.sum() >= 2
        for records in self.records.values():
            records.drop_since(found.row, found.cases | course.unwatched | may_name_noise)

    def _course_of(self, found: Break, row: int) -> Course | None:
        """The open incident that these cases belong to, although they took longer to show it."""
        same_start = [course for course in self._open if course.started_row == found.row]
        explaining = (course for course in reversed(self._open) if course.explains(found, row))
        return next(chain(same_start, explaining), None)

    def _end_incidents(self, row: int) -> None:
        baseline = self._history.baseline
        for course in list(self._open):
            is_accepted = not (course.failing & self._history.unaccepted).any()
            if ending := course.ending_now(self._gone_from <= row, self._unwatched()):
                course.end(ending, row)
            elif baseline is not None and course.started_row <= baseline <= row and is_accepted:
                course.end(Ending.BASELINE, baseline)
                for records in self.records.values():
                    records.restart(course.failing | course.swept_along)
            else:
                continue
            self._open.remove(course)
            self._suspicion[course.started_row] = 0  # an incident's first run is its id, so none shares it

    def status(self, column: int) -> CaseStatus:
        if any(course.failing[column] for course in self._open):
            return CaseStatus.BROKEN
        rows = np.flatnonzero(self._present[:, column])
        definitions = self._history.definitions[rows[-_NEW_CASE_RESULTS:], column].tolist()
        if len(rows) < _NEW_CASE_RESULTS or len(set(definitions)) > 1:
            return CaseStatus.NEW
        last = rows[-1]
        records = self.records[self._history.runs[last].strict]
        failures = records.of_case(column) or [self._failed[last, column]]
        if all(failures):
            return CaseStatus.ALWAYS_FAILS
        # A case that failed at first and has passed ever since was fixed.
        has_relapsed = any(failed and not failed_before for failed_before, failed in pairwise(failures))
        return CaseStatus.FLAKY if has_relapsed else CaseStatus.STABLE


def _suspicion(history: History) -> Floats:
    agents = [run.agent for run in history.runs]
    return np.array([1.0, *(_SUSPICION if before != after else 1.0 for before, after in pairwise(agents))])


def _gone_from(history: History, present: Mask) -> Floats:
    """For each case that is deleted or disabled, the row of its last result. Infinite for the others."""
    rows = np.arange(len(present))[:, None]
    last_rows = (rows * present).max(axis=0, initial=0)
    # A deleted suite has no cases now, so those of its last run stand in.
    is_active = last_rows == len(present) - 1 if history.is_deleted else history.is_active
    return np.where(is_active, np.inf, last_rows)
