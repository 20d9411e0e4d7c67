"""Where the marks of a suite's charts go, in percent of the plot, so that one SVG fits any width."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from ..tables.columns import Row
from ..text import counted, percent
from .formats import dollars, duration, moment, url

_MAX_FOLLOWED_RUNS = 200
_MAX_OTHER_RUNS = 100
_NAMED_TRACKS = 3
_TICK_MINUTES = (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, *(1440 * days for days in (1, 2, 4, 7, 14, 28)))
_MAX_TICKS = 4  # as many as fit on a phone
_MARGIN = 3  # percent of the width, on each side
_ROOM_FOR_STANDING = 80  # a line that ends left of this is carried on, dotted and labelled
_LABEL_WIDTH = 9  # percent of the width that a deployment's label needs on a phone


class Mark(NamedTuple):
    x: float
    y: float
    title: str
    kind: str  # its style
    link: str | None = None
    label: str = ""
    width: float = 0


@dataclass
class Chart:
    x_ticks: list[tuple[float, str, str]]  # with the day, and the time or the year
    y_ticks: list[tuple[float, str | None]]
    points: list[Mark]
    incidents: list[Mark]
    changes: list[Mark]
    band: list[tuple[float, float]] = field(default_factory=list)  # the outline of the 95% interval
    legend: dict[str, str] = field(default_factory=dict)  # by style
    standing: Mark | None = None  # the followed track's last score, if other tracks have run long since
    is_cut: bool = False  # whether some runs are left out


def run_charts(
    suite: Row, runs: dict[str, Row], deployments: list[Row], incidents: list[Row], around: Row | None = None
) -> dict[str, Chart]:
    """The followed track's last runs, or those `around` one, however many runs other tracks have."""
    timed = [run for run in runs.values() if run["run_at"] and run["score"] is not None]
    followed = [run for run in timed if run["is_followed"]]
    end = followed.index(around) + _MAX_FOLLOWED_RUNS // 2 if around in followed else len(followed)
    shown = followed[:end][-_MAX_FOLLOWED_RUNS:]
    others = [] if around else [run for run in timed if not run["is_followed"]][-_MAX_OTHER_RUNS:]
    if shown != followed:  # or they would stretch the axis back to where the line is cut
        others = [run for run in others if run["run_at"] >= shown[0]["run_at"]]
    if not (moments := [run["run_at"] for run in shown + others]):
        return {}
    is_up_to_now = end >= len(followed)
    # The score that stands may be of a run that the history lacks.
    is_unloaded = is_up_to_now and suite["gap"] and suite["scored_at"] and suite["scored_run_id"] not in runs
    if is_unloaded:
        moments.append(suite["scored_at"])
    if is_up_to_now and deployments:  # so that one shows which has no run yet
        moments.append(max(moments[0], deployments[-1]["started_at"]))
    axis, tracks = _TimeAxis(moments), list(dict.fromkeys(run["track"] for run in reversed(others)))
    styles = {track: f"other-{min(number, _NAMED_TRACKS)}" for number, track in enumerate(tracks)}
    spans, changes = _spans(incidents, axis), _changes(shown, deployments, axis)

    def chart(column: str, label: Callable[[float], str | None], top: float | None = None) -> Chart:
        known = [run for run in others + shown if run[column] is not None]  # the followed track lies on top
        lines = 4 if top else 2
        step = top / lines if top else _round_step(max((run[column] for run in known), default=0) / lines)
        points = [
            Mark(
                axis.x(run["run_at"]),
                _y(run[column], lines * step),
                f"{label(run[column])} · {run['track']} · run {run['number']} · {moment(run['run_at'])}",
                styles.get(run["track"], "followed"),
                url("/suite", id=suite["suite_id"], run=run["run_id"]) + "#compare",
            )
            for run in known
        ]
        y_ticks = [(_y(line, lines), label(line * step)) for line in range(lines + 1)]
        return Chart(axis.ticks(), y_ticks, points, spans, changes)

    score, bounded = chart("score", percent, top=1), [run for run in shown if run["score_low"] is not None]
    score.band = [(axis.x(run["run_at"]), _y(run["score_high"], 1)) for run in bounded]
    score.band += [(axis.x(run["run_at"]), _y(run["score_low"], 1)) for run in reversed(bounded)]
    score.is_cut = len(shown + others) < len(followed if around else timed)
    score.legend = {"followed": suite["followed_track"]} | {styles[track]: track for track in tracks}
    if len(tracks) > _NAMED_TRACKS + 1:
        score.legend[styles[tracks[-1]]] = counted(len(tracks) - _NAMED_TRACKS, "other track")
    if shown and others and score.points[-1].x < _ROOM_FOR_STANDING and not is_unloaded:
        label = f"{suite['followed_track']} was last at {percent(shown[-1]['score'])}"
        score.standing = score.points[-1]._replace(label=label)
    if is_unloaded:
        title = f"{percent(suite['score'])} · not in the history · {moment(suite['scored_at'])}"
        score.points.append(Mark(axis.x(suite["scored_at"]), _y(suite["score"], 1), title, "unloaded"))
        score.legend["unloaded"] = "Not in the history"
    return {"score": score, "cost": chart("cost_per_case", dollars), "latency": chart("latency_ms", duration)}


class _TimeAxis:
    def __init__(self, moments: list[datetime]) -> None:
        self.start, self.end = min(moments), max(moments)
        if self.end - self.start < timedelta(minutes=2):
            self.start, self.end = self.start - timedelta(minutes=1), self.end + timedelta(minutes=1)

    def x(self, at: datetime) -> float:
        return round(_MARGIN + (100 - 2 * _MARGIN) * ((at - self.start) / (self.end - self.start)), 2)

    def ticks(self) -> list[tuple[float, str, str]]:
        start, end = self.start.timestamp() / 60, self.end.timestamp() / 60
        least = (end - start) / _MAX_TICKS
        step = next((size for size in _TICK_MINUTES if size > least), 1440 * math.ceil(least / 1440))
        minutes = range(math.ceil(start / step) * step, math.floor(end) + 1, step)
        moments = [datetime.fromtimestamp(60 * minute, UTC) for minute in minutes]
        detail = "%H:%M UTC" if step < 1440 else "%Y"
        return [(self.x(at), f"{at:%b} {at.day}", f"{at:{detail}}") for at in moments]


def _y(value: float, top: float) -> float:
    return round(100 - 100 * min(max(value / top, 0), 1), 2)


def _round_step(least: float) -> float:
    if not 0 < least < math.inf:
        return 1
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 1.5, 2, 3, 4, 5, 10, 20) if factor * power >= least)


def _spans(incidents: list[Row], axis: _TimeAxis) -> list[Mark]:
    marks = []
    for incident in incidents:
        start = max(axis.x(incident["started_at"] or axis.start), 0)
        end = min(axis.x(incident["ended_at"]), 100) if incident["ended_at"] else 100
        title = f"Incident: {counted(incident['cases'], 'case')} broke · {incident['ending'] or 'open'}"
        kind, link = "ended" if incident["ending"] else "open", url("/incident", id=incident["incident_id"])
        if end >= start:
            marks.append(Mark(start, 0, title, kind, link, width=round(max(end - start, 0.6), 2)))
    return marks


def _changes(runs: list[Row], deployments: list[Row], axis: _TimeAxis) -> list[Mark]:
    """The latest first. A new version that no known deployment explains is marked at its first run."""
    marks, deployed = [], {deployment["agent_version_id"] for deployment in deployments}
    for deployment in deployments:
        verb = "Rolled back to" if deployment["action"] == "rollback" else "Deployed"
        at, version = deployment["started_at"], deployment["version"]
        number = version.partition(" ")[0]  # such as v12, or else an id that is too long to show
        label = number if len(number) <= 5 else ""
        marks.append(Mark(axis.x(at), 0, f"{verb} {version} · {moment(at)}", "deployment", label=label))
    for before, run in pairwise(runs):
        x = axis.x(run["run_at"])
        if run["agent_version_id"] not in (before["agent_version_id"], *deployed):
            marks.append(Mark(x, 0, f"First run of {run['version'] or 'a version'}", "version"))
        is_as_strict = run["strict"] == before["strict"]
        if is_as_strict and run["evaluator_fingerprint"] != before["evaluator_fingerprint"]:
            marks.append(Mark(x, 0, "New evaluator", "evaluator"))
    shown, free_below = [], 100.0
    for mark in sorted((mark for mark in marks if 0 <= mark.x <= 100), key=lambda mark: -mark.x):
        has_room = mark.label and mark.x <= free_below  # where labels would overlap, the later one stays
        free_below = mark.x - _LABEL_WIDTH if has_room else free_below
        shown.append(mark if has_room else mark._replace(label=""))
    return shown
