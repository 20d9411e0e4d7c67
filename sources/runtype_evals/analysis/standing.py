"""The runs that say where a suite stands."""

from dataclasses import dataclass

from .runs import Run
from .suite import Analysis


@dataclass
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
    scored = None if latest.score is None else latest
    standing = Standing(latest, last=latest, graded=latest, scored=scored, is_lagging=history.keeps_runs)
    stored = next((run for run in analysis.runs if run.run_id == latest.run_id), None)
    if stored is None:
        return standing

    latest.errored_cases = stored.errored_cases
    lacks_results = latest.score is not None and not stored.has_results
    has_old_status = None not in (stored.status, latest.status) and stored.status != latest.status
    standing.is_lagging = lacks_results or has_old_status
    last_scored = analysis.followed_runs[-1] if analysis.followed_runs else None
    if stored.is_followed or last_scored:
        since_scored = analysis.runs[last_scored.run_number + 1 :] if last_scored else []
        standing.track = analysis.followed_track
        standing.newer_runs = sum(not run.is_followed for run in since_scored)
    if stored.is_followed and lacks_results:
        return standing

    followed = [run for run in analysis.runs if run.is_followed]
    standing.graded = next((run for run in reversed(followed) if run.total_cases), latest)
    if followed and (stored.has_results or not stored.is_followed):
        standing.last = followed[-1]
    if last_scored:
        standing.scored = None if last_scored.score is None else last_scored
    return standing
