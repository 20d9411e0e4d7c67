"""How each case has fared on the followed track."""

import numpy as np

from ..tables.columns import Row
from .arrays import NONE
from .detector import CaseStatus
from .records import Outcome
from .suite import Analysis


def case_rows(analysis: Analysis) -> list[Row]:
    """The rows of `_analysis_cases`."""
    size, results = len(analysis.cases) + 1, analysis.results  # the last item is for results of no case
    passes, failures, flips = np.zeros((3, size), np.int64)
    last_run = np.full(size, NONE)
    # These have a row for ordinary runs and one for strict ones, in which a soft miss fails too.
    last_passed, streak_start = np.full((2, 2, size), NONE)
    for run in analysis.followed_runs:
        keys, outcomes = analysis.lineup_of[run].case_keys, results.outcome[results.of_run[run]]
        passed, failed = keys[outcomes == Outcome.PASSED.value], keys[outcomes > Outcome.PASSED.value]
        passes[passed] += 1
        failures[failed] += 1
        last_run[passed] = last_run[failed] = run.run_number
        # A flip is between two results with the same `strict`.
        before = last_passed[int(run.strict)]
        flips[passed] += before[passed] == 0
        flips[failed] += before[failed] == 1
        before[passed], before[failed] = 1, 0
        # A pass in an ordinary run doesn't end a streak of strict failures.
        streak_start[: 1 + run.strict, passed] = NONE
        starts = streak_start[:, failed]
        streak_start[:, failed] = np.where(starts == NONE, run.run_number, starts)

    statuses = dict(zip(analysis.recorded_cases, analysis.detection.statuses, strict=True))
    columns = (column.tolist() for column in (passes, failures, flips, last_run, streak_start.T))
    rows = []
    for case, passed, failed, flipped, last_number, starts in zip(analysis.cases, *columns, strict=False):
        last = None if last_number == NONE else analysis.runs[last_number]
        start = starts[last.strict] if last else NONE
        row = {
            "suite_id": analysis.suite_id,
            "case_key": case.case_key,
            "case_id": case.case_id,
            "tenant_id": case.tenant_id,
            "is_current": case.is_current,
            "runs": passed + failed,
            "passes": passed,
            "flips": flipped,
            "is_failing": start != NONE,
            "failing_since": None if start == NONE else analysis.runs[start].run_at,
            "last_run_at": last.run_at if last else None,
            "status": statuses.get(case, CaseStatus.NEW),
        }
        rows.append(row)
    return rows
