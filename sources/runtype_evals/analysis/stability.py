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
    is_strict = np.array([run.strict for run in analysis.runs], np.bool_)[run_numbers]
    order = np.argsort(is_strict, kind="stable")
    is_flip = starts_group(passed[order]) & ~starts_group((keys * 2 + is_strict)[order])
    flips = count_by(keys[order][is_flip], size).tolist()

    last_runs, streak_starts, last_passes = np.full((3, size), NONE)
    starts_streak = starts_group(keys * 2 + passed)
    np.maximum.at(last_runs, keys, run_numbers)
    np.maximum.at(last_passes, keys[passed], run_numbers[passed])
    np.maximum.at(streak_starts, keys[starts_streak], run_numbers[starts_streak])
    is_failing = (last_runs > last_passes).tolist()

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
