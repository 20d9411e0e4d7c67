"""How each case has fared on the followed track."""

import numpy as np

from ..tables.columns import Row
from .arrays import NONE, count_by, starts_group
from .records import CaseStatus
from .suite import Analysis


def case_rows(analysis: Analysis) -> list[Row]:
    """The rows of `_analysis_cases`."""
    results, size = analysis.results, len(analysis.cases)
    positions = analysis.by_case(analysis.followed_runs)
    keys, run_numbers, passed = analysis.keys[positions], results.run[positions], results.passed[positions]

    # A flip is between two results with the same `strict`.
    strict_runs = np.array([run.strict for run in analysis.runs], np.bool_)
    is_strict = strict_runs[run_numbers]
    order = np.argsort(is_strict, kind="stable")
    is_flip = starts_group(passed[order]) & ~starts_group((keys * 2 + is_strict)[order])
    flips = count_by(keys[order][is_flip], size).tolist()

    last_runs, streak_starts, last_passes = np.full((3, size), NONE)
    np.maximum.at(last_runs, keys, run_numbers)
    np.maximum.at(last_passes, keys[passed], run_numbers[passed])
    is_failing = (last_runs > last_passes).tolist()

    # A soft miss fails only in a strict run, so a pass in an ordinary one doesn't end a strict streak.
    counts_in_streak = is_strict | ~passed | ~strict_runs[last_runs[keys]]
    streak_keys, streak_runs = keys[counts_in_streak], run_numbers[counts_in_streak]
    starts_streak = starts_group(streak_keys * 2 + passed[counts_in_streak])
    np.maximum.at(streak_starts, streak_keys[starts_streak], streak_runs[starts_streak])

    counts, passes = count_by(keys, size).tolist(), count_by(keys[passed], size).tolist()
    recorded_keys = (case.case_key for case in analysis.recorded_cases)
    statuses = dict(zip(recorded_keys, analysis.detection.statuses, strict=True))
    return [
        {
            "case_key": key,
            "case_id": case.case_id,
            "tenant_id": case.tenant_id,
            "is_current": case.is_current,
            "runs": counts[key],
            "passes": passes[key],
            "flips": flips[key],
            "is_failing": is_failing[key],
            "failing_since": analysis.runs[streak_starts[key]].run_at if is_failing[key] else None,
            "last_run_at": analysis.runs[last_runs[key]].run_at if counts[key] else None,
            "status": statuses.get(key, CaseStatus.NEW).value,
        }
        for key, case in enumerate(analysis.cases)
    ]
