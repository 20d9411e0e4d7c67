"""What the incident detector is given, and what it answers."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import IntEnum, StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Outcome(IntEnum):
    ABSENT = 0  # not in the run, or aborted
    PASSED = 1
    FAILED = 2
    ERRORED = 3


@dataclass(frozen=True)
class ScoredRun:
    run_id: str
    run_at: datetime | None = None
    strict: bool = False
    agent_version_id: str | None = None
    models: str | None = None

    @property
    def agent(self) -> tuple[str | None, str | None]:
        return self.agent_version_id, self.models


@dataclass(frozen=True)
class History:
    """One track's scored runs, oldest first. A matrix has a row for each run, and a column for each case.

    The numbers in `definitions` and `gradings` mean nothing but "the same" or "not the same" within a column.
    """

    runs: Sequence[ScoredRun]
    outcomes: NDArray[np.int8]
    definitions: NDArray[np.int32]  # changes when the case is edited
    gradings: NDArray[np.int32]  # changes with the graders or the evaluator that judge the case
    costs: NDArray[np.float64]  # NaN if unknown, or if any step is unpriced
    durations: NDArray[np.float64]  # NaN if unknown
    is_active: NDArray[np.bool_]  # for each case, whether it exists and is enabled now
    baseline: int | None = None  # the row of the pinned run, or of the last run before it
    # The cases that pass in a pinned run of another track. That pin accepts no failure of theirs.
    unaccepted: NDArray[np.bool_] | bool = False
    is_deleted: bool = False

    def select(self, rows: Iterable[int]) -> "History":
        """Only these runs, which must be in order."""
        rows = list(rows)
        earlier = 0 if self.baseline is None else bisect_right(rows, self.baseline)
        return replace(
            self,
            runs=[self.runs[row] for row in rows],
            outcomes=self.outcomes[rows],
            definitions=self.definitions[rows],
            gradings=self.gradings[rows],
            costs=self.costs[rows],
            durations=self.durations[rows],
            baseline=earlier - 1 if earlier else None,
        )

    def without_outages(self) -> "History":
        """Leaves out runs in which most cases errored, unless they are the rule or the latest run.

        Such a run is one event. A test that adds up cases would count it once for each of them.
        """
        errors = (self.outcomes == Outcome.ERRORED).sum(axis=1)
        is_outage = 2 * errors > (self.outcomes != Outcome.ABSENT).sum(axis=1)
        if is_outage[-1] or is_outage.mean() > 0.5:
            return self
        return self.select(np.flatnonzero(~is_outage).tolist())

    def latest(self, matrix: NDArray[Any]) -> NDArray[Any]:
        """For each case, the value at its last result. Zero for a case that has none."""
        values = np.zeros(matrix.shape[1], matrix.dtype)
        for row, is_present in zip(matrix, self.outcomes != Outcome.ABSENT, strict=True):
            np.copyto(values, row, where=is_present)
        return values

    def tally(
        self, definitions: NDArray[np.int32], gradings: NDArray[np.int32] | None = None
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Each case's results and failures under the given definition, and grading if that is given."""
        outcomes = self.outcomes * (self.definitions == definitions)
        if gradings is not None:
            outcomes *= self.gradings == gradings
        return (outcomes != Outcome.ABSENT).sum(axis=0), (outcomes > Outcome.PASSED).sum(axis=0)


class Finding(StrEnum):
    REGRESSED = "regressed"
    COLLAPSED = "collapsed"


class Ending(StrEnum):
    RECOVERED = "recovered"
    BASELINE = "baseline"
    REMOVED = "removed"
    DELETED = "deleted"


class CaseStatus(StrEnum):
    BROKEN = "broken"
    ALWAYS_FAILS = "always_fails"
    FLAKY = "flaky"
    STABLE = "stable"
    NEW = "new"


@dataclass(frozen=True)
class IncidentCase:
    column: int
    runs_before: int
    passes_before: int
    is_failing: bool  # now, or when the incident ended
    fixed: ScoredRun | None  # the run since which it passes


@dataclass(frozen=True)
class Incident:
    incident_id: str
    finding: Finding
    started: ScoredRun
    last_good: ScoredRun
    detected: ScoredRun
    cases: Sequence[IncidentCase]
    errored_cases: int  # when it was detected
    ending: Ending | None
    ended: ScoredRun | None  # the run that recovered it, or else the last one while it was open

    @property
    def failing_cases(self) -> int:
        return sum(case.is_failing for case in self.cases)


@dataclass(frozen=True)
class Detection:
    incidents: Sequence[Incident]  # oldest first
    statuses: Sequence[CaseStatus]  # for each column


@dataclass(frozen=True)
class Rise:
    """A cost or a latency that is well above the usual. Both figures are for one case, on average."""

    started: ScoredRun
    last_usual: ScoredRun
    usual: float
    now: float
