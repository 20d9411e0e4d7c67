"""Where the marks of a suite's charts go, in percent of the plot, so that one SVG fits any width."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from ..tables.columns import Row
from ..text import percent
from .formats import dollars, duration, latency, moment

MAX_RUNS = 200
_TICK_MINUTES = (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, *(1440 * days for days in (1, 2, 4, 7, 14, 28)))
_MAX_TICKS = 4  # as many as fit on a phone
_MARGIN = 3  # percent of the width, on each side


class Mark(NamedTuple):
    x: float
    y: float
    title: str
    kind: str  # its style: `followed`, `experiment-<number>`, `unloaded`, `version` or `evaluator`
    run_id: str | None = None


@dataclass
class Chart:
    x_ticks: list[tuple[float, str, str]]  # with the day, and the time or the year
    y_ticks: list[tuple[float, str | None]]
    points: list[Mark]
    band: list[tuple[float, float]] = field(default_factory=list)  # the outline of the 95% interval
    changes: list[Mark] = field(default_factory=list)
    experiments: dict[str, str] = field(default_factory=dict)  # each other track, with its style


def run_charts(runs: list[Row], track: str, unloaded: Row | None) -> dict[str, Chart]:
    """`runs` are oldest first. `unloaded` is the suite's health, if history lacks its last scored run."""
    runs = [run for run in runs if run["started_at"] and run["score"] is not None]
    if not runs:
        return {}
    if unloaded and (not unloaded["scored_at"] or unloaded["scored_run_id"] in [r["run_id"] for r in runs]):
        unloaded = None
    axis = _TimeAxis([run["started_at"] for run in runs] + ([unloaded["scored_at"]] if unloaded else []))
    others = dict.fromkeys(run["track"] for run in reversed(runs) if run["track"] != track)
    styles = {other: f"experiment-{number % 4}" for number, other in enumerate(others)}

    def chart(
        values: list[float | None], label: Callable[[float], str | None], top: float | None = None
    ) -> Chart:
        lines = 4 if top else 2
        step = top / lines if top else _round_step(max(filter(None, values), default=0) / lines)
        points = [
            Mark(
                axis.x(run["started_at"]),
                _y(value, lines * step),
                f"{label(value)} · {run['track']} · {moment(run['started_at'])}",
                styles.get(run["track"], "followed"),
                run["run_id"],
            )
            for run, value in zip(runs, values, strict=True)
            if value is not None
        ]
        points.sort(key=lambda point: point.kind != "followed")  # experiments are drawn on top
        return Chart(
            axis.ticks(), [(_y(line, lines), label(line * step)) for line in range(lines + 1)], points
        )

    score = chart([run["score"] for run in runs], percent, top=1)
    followed = [run for run in runs if run["track"] == track]
    bounded = [run for run in followed if run["score_low"] is not None]
    score.band = [(axis.x(run["started_at"]), _y(run["score_high"], 1)) for run in bounded]
    score.band += [(axis.x(run["started_at"]), _y(run["score_low"], 1)) for run in reversed(bounded)]
    score.changes, score.experiments = _changes(followed, axis), styles
    if unloaded:
        title = f"{percent(unloaded['score'])} · not in the history yet · {moment(unloaded['scored_at'])}"
        score.points.append(Mark(axis.x(unloaded["scored_at"]), _y(unloaded["score"], 1), title, "unloaded"))
    charts = {
        "score": score,
        "cost": chart([run["cost"] for run in runs], dollars),
        "latency": chart([latency(run) for run in runs], duration),
    }
    return {name: one for name, one in charts.items() if one.points}


class _TimeAxis:
    def __init__(self, moments: list[datetime]) -> None:
        self._start, self._end = min(moments), max(moments)
        if self._end - self._start < timedelta(minutes=2):
            self._start, self._end = self._start - timedelta(minutes=1), self._end + timedelta(minutes=1)

    def x(self, at: datetime) -> float:
        return round(_MARGIN + (100 - 2 * _MARGIN) * ((at - self._start) / (self._end - self._start)), 2)

    def ticks(self) -> list[tuple[float, str, str]]:
        start, end = self._start.timestamp() / 60, self._end.timestamp() / 60
        least = (end - start) / _MAX_TICKS
        step = next((one for one in _TICK_MINUTES if one > least), 1440 * math.ceil(least / 1440))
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


def _changes(runs: list[Row], axis: _TimeAxis) -> list[Mark]:
    marks = []
    for before, run in pairwise(runs):
        x = axis.x(run["started_at"])
        has_new_strictness = bool(run["strict"]) != bool(before["strict"])
        if has_new_strictness or run["evaluator_fingerprint"] != before["evaluator_fingerprint"]:
            title = f"New evaluator: {run['evaluator_fingerprint']}{', strict' if run['strict'] else ''}"
            marks.append(Mark(x, 0, title, "evaluator"))
        if run["agent_version_id"] != before["agent_version_id"]:
            marks.append(Mark(x, 0, f"New agent version: {run['agent_version_id'] or 'unknown'}", "version"))
    return marks
