"""How each case has fared on the followed track."""

import numpy as np

from ..tables.columns import Row
from .arrays import NONE, ints, joined, starts_group
from .detector import CaseStatus
from .suite import Analysis


def case_rows(analysis: Analysis) -> list[Row]:
    """The rows of `_analysis_cases`."""
    runs, results, size = analysis.followed_runs, analysis.results, len(analysis.cases)
    # These have an item for each result of a case that wasn't aborted, oldest first.
    positions = joined(results.of_run[run] for run in runs)
    keys = joined(analysis.lineup_of[run].case_keys for run in runs)
    rows = np.repeat(np.arange(len(runs)), ints(len(results.of_run[run]) for run in runs))
    is_counted = results.is_scored[positions] & (keys != NONE)
    keys, rows, passed = keys[is_counted], rows[is_counted], results.passed[positions[is_counted]]
    is_strict_run = np.array([run.strict for run in runs], bool)

    # A flip is between two results with the same `strict`.
    series = keys * 2 + is_strict_run[rows]
    order = np.argsort(series, kind="stable")
    flips = order[starts_group(passed[order]) & ~starts_group(series[order])]

    last_rows, last_passes = np.full((2, size), NONE)
    np.maximum.at(last_rows, keys, rows)
    # A soft miss fails only in a strict run, so a pass in an ordinary one doesn't end a strict streak.
    ends_streak = passed & (is_strict_run[rows] >= is_strict_run[last_rows[keys]])
    np.maximum.at(last_passes, keys[ends_streak], rows[ends_streak])
    in_streak = ~passed & (rows > last_passes[keys])
    streak_starts = np.full(size, len(runs))
    np.minimum.at(streak_starts, keys[in_streak], rows[in_streak])

    tallies = (np.bincount(counted, minlength=size) for counted in (keys, keys[passed], keys[flips]))
    figures = np.column_stack([*tallies, last_rows, streak_starts]).tolist()
    statuses = dict(zip(analysis.recorded_cases, analysis.detection.statuses, strict=True))
    return [
        {
            "case_key": case.case_key,
            "case_id": case.case_id,
            "tenant_id": case.tenant_id,
            "is_current": case.is_current,
            "runs": count,
            "passes": passes,
            "flips": flip_count,
            "is_failing": start <= last_row,
            "failing_since": runs[start].run_at if start <= last_row else None,
            "last_run_at": runs[last_row].run_at if count else None,
            "status": statuses.get(case, CaseStatus.NEW),
        }
        for case, (count, passes, flip_count, last_row, start) in zip(analysis.cases, figures, strict=True)
    ]
