"""The charts. Vega draws every label as plain text."""

from datetime import UTC
from itertools import pairwise
from typing import Any

import altair as alt
import pandas as pd  # type: ignore[import-untyped]

from ..tables.columns import Row
from ..text import shortened

BLUE, RED, AMBER, GREY = "#2563eb", "#dc2626", "#d97706", "#64748b"
_HEIGHT = 280
_CHANGES = ["New evaluator", "New agent version"]


def score_chart(runs: list[Row]) -> Any:
    scored = [run for run in runs if run["score"] is not None]
    base = alt.Chart(_timed(scored)).encode(x=_time_axis())
    y = alt.Y("score:Q", title=None, scale=alt.Scale(domain=[0, 1])).axis(format="%", tickCount=5)
    # One run has no band to draw, so its interval is a bar.
    interval = base.mark_area(opacity=0.13) if len(scored) > 1 else base.mark_rule(opacity=0.2, size=12)
    interval = interval.encode(y=alt.Y("score_low:Q", title=None), y2="score_high:Q", color=alt.value(BLUE))
    points = _points(base, len(scored)).encode(
        y=y,
        tooltip=[
            alt.Tooltip("when:N", title="Started"),
            alt.Tooltip("score:Q", title="Score", format=".1%"),
            alt.Tooltip("score_low:Q", title="Interval from", format=".1%"),
            alt.Tooltip("score_high:Q", title="Interval to", format=".1%"),
            alt.Tooltip("passed_cases:Q", title="Passed"),
            alt.Tooltip("scored_cases:Q", title="Scored"),
            alt.Tooltip("agent_version_id:N", title="Agent version"),
        ],
    )
    line = base.mark_line(color=BLUE).encode(y=y)
    return alt.layer(interval, *_change_marks(scored), line, points).properties(height=_HEIGHT)


def cost_chart(runs: list[Row]) -> Any:
    costed = [run for run in runs if run["cost"] is not None]
    base = alt.Chart(_timed(costed)).encode(
        x=_time_axis(), y=alt.Y("cost:Q", title=None).axis(format="$,f", tickCount=5)
    )
    points = _points(base, len(costed)).encode(
        tooltip=[
            alt.Tooltip("when:N", title="Started"),
            alt.Tooltip("cost:Q", title="Cost", format="$,.4f"),
            alt.Tooltip("models:N", title="Models"),
        ]
    )
    return alt.layer(base.mark_line(color=BLUE), points).properties(height=_HEIGHT)


def tenant_chart(tenants: list[Row]) -> Any:
    rows = [
        {
            "tenant": shortened(tenant["tenant_id"] or "(no tenant)", 200),
            "score": tenant["score"],
            "counts": f"{tenant['passed_cases']:,} of {tenant['total_cases']:,}",
            "whole": 1,
        }
        for tenant in tenants
    ]
    base = alt.Chart(pd.DataFrame(rows)).encode(
        y=alt.Y("tenant:N", title=None, sort=None).axis(labelLimit=160),
        tooltip=[
            alt.Tooltip("tenant:N", title="Tenant"),
            alt.Tooltip("score:Q", title="Score", format=".0%"),
        ],
    )
    whole = alt.X("whole:Q", title=None, scale=alt.Scale(domain=[0, 1])).axis(format="%", tickCount=2)
    return alt.layer(
        base.mark_bar(color=RED, opacity=0.25, size=18).encode(x="score:Q", x2="whole:Q"),
        base.mark_bar(color=BLUE, opacity=0.75, size=18).encode(x="score:Q"),
        base.mark_text(align="left", dx=8, color=GREY).encode(x=whole, text="counts:N"),
    ).properties(height=alt.Step(34))


def _points(base: alt.Chart, count: int) -> Any:
    return base.mark_circle(color=BLUE, opacity=1, size=55 if count < 60 else 15)


def _change_marks(runs: list[Row]) -> list[alt.Chart]:
    changes = []
    for before, run in pairwise(runs):
        if any(run[name] != before[name] for name in ("evaluator_fingerprint", "strict")):
            evaluator = f"{run['evaluator_fingerprint']}{', strict' if run['strict'] else ''}"
            changes.append(run | {"change": _CHANGES[0], "to": evaluator})
        if run["agent_version_id"] != before["agent_version_id"]:
            changes.append(run | {"change": _CHANGES[1], "to": run["agent_version_id"]})
    if not changes:
        return []
    legend = alt.Legend(title=None, orient="bottom", symbolType="stroke", symbolSize=500)
    marks = alt.Chart(_timed(changes)).mark_rule(strokeWidth=1.5)
    return [
        marks.encode(
            x=_time_axis(),
            color=alt.Color("change:N", legend=legend).scale(domain=_CHANGES, range=[AMBER, GREY]),
            # Dashes over a solid line, so that both show where both changed.
            strokeDash=alt.StrokeDash("change:N", legend=legend).scale(
                domain=_CHANGES, range=[[1, 0], [5, 4]]
            ),
            tooltip=[alt.Tooltip("change:N", title="Change"), alt.Tooltip("to:N", title="To")],
        )
    ]


def _timed(runs: list[Row]) -> pd.DataFrame:
    moments = (run["started_at"].astimezone(UTC) for run in runs)
    return pd.DataFrame(
        run | {"started_at": at.isoformat(), "when": f"{at:%Y-%m-%d %H:%M} UTC"}
        for run, at in zip(runs, moments, strict=True)
    )


def _time_axis() -> alt.X:
    return alt.X("started_at:T", title=None, scale=alt.Scale(type="utc", padding=14)).axis(tickCount=6)
