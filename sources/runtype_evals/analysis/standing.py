"""The runs that say where a suite stands."""

from dataclasses import dataclass, replace

from .runs import Run
from .suite import Analysis


@dataclass(frozen=True)
class Standing:
    """They come from the followed track. Runtype's latest run stands in where the history lacks one."""

    latest: Run | None = None  # Runtype's, on any track
    last: Run | None = None
    graded: Run | None = None  # the last with counts, even if all its cases were aborted
    scored: Run | None = None
    track: str | None = None  # of `scored`, if the history says
    newer_runs: int | None = None  # on other tracks
    is_lagging: bool = False


def standing_of(analysis: Analysis) -> Standing:
    history = analysis.history
    if history.suite is None or history.latest_run is None:
        return Standing()
    latest = Run.of(history.latest_run)
    latest.expected_cases = analysis.expected_cases(latest)
    scored = latest if latest.score is not None else None
    stand_in = Standing(latest, latest, latest, scored, is_lagging=history.keeps_runs)
    stored = next((run for run in analysis.runs if run.run_id == latest.run_id), None)
    if stored is None:
        return stand_in

    latest.errored_cases = stored.errored_cases
    lacks_results = latest.score is not None and not stored.has_results
    has_old_status = None not in (stored.status, latest.status) and stored.status != latest.status
    followed = [run for run in analysis.runs if run.is_followed]
    last_scored = analysis.followed_runs[-1] if analysis.followed_runs else None
    since_scored = analysis.runs[last_scored.run_number + 1 :] if last_scored else []
    standing = replace(stand_in, is_lagging=lacks_results or has_old_status)
    if stored.is_followed or last_scored:
        newer_runs = sum(not run.is_followed for run in since_scored)
        standing = replace(standing, track=analysis.followed_track, newer_runs=newer_runs)
    if stored.is_followed and lacks_results:
        return standing
    if followed and (stored.has_results or not stored.is_followed):
        standing = replace(standing, last=followed[-1])
    if last_scored:
        standing = replace(standing, scored=last_scored if last_scored.score is not None else None)
    return replace(standing, graded=next((run for run in reversed(followed) if run.total_cases), latest))
