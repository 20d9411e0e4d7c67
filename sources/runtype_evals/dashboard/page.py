"""The page. Streamlit reads most strings as Markdown, so text from the warehouse goes only to `st.text`,
table cells, select box options and charts, which don't.
"""

from collections import Counter
from datetime import UTC, datetime

import pandas as pd  # type: ignore[import-untyped]
import streamlit as st

from ..errors import RuntypeEvalsError
from ..report import Problem
from ..settings import Settings
from ..tables.columns import Row
from ..text import shortened
from . import charts, reading
from .attention import COMPARED_TO, concern, most_urgent_first
from .reading import Detail, Freshness

_SYNC_NOTICES = {
    "partial": "The last sync could not read everything, so some suites may be out of date.",
    "failed": "The last sync failed, so this page may be out of date.",
    "running": "A sync is running, or was cut off, so this page may be incomplete.",
}
_COLORS_BY_RANK = {0: f"color: {charts.RED}", 1: f"color: {charts.RED}", 2: f"color: {charts.AMBER}"}
# `st.text` has no styles of its own, so these reach it through the keys of containers.
_STYLE = """<style>
    .stMainBlockContainer { padding-top: 2.5rem; padding-bottom: 3rem; max-width: 1500px }
    h3 { font-size: 1.3rem !important; padding-top: 0 !important }
    [class*="st-key-strong"] .stText * { font-weight: 600 }
    [class*="st-key-quiet"] .stText { opacity: 0.7 }
</style>"""
_VERDICTS = {
    "regressed": (st.error, "A regression"),
    "improved": (st.success, "An improvement"),
    "inconclusive": (st.info, "Inconclusive"),
    "not_comparable": (st.warning, "Not comparable, because the evaluator changed"),
}


def show_page(settings_json: str) -> None:
    st.set_page_config(page_title="Runtype evals", layout="wide")
    st.html(_STYLE)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.title("Runtype evals", anchor=False)
        st.button("Refresh")
    try:
        _show_warehouse(settings_json)
    except RuntypeEvalsError as error:
        st.warning("The warehouse can't be read just now. If a sync is writing to it, refresh in a moment.")
        st.text(str(error))


# `freshness` is part of each cache's key, so the slow queries run again after each sync and not before.
@st.cache_data(max_entries=2, ttl="1h", show_spinner="Reading the suites")
def _suites(settings_json: str, freshness: Freshness) -> list[Row]:
    return most_urgent_first(reading.read_suites(Settings.model_validate_json(settings_json), freshness))


@st.cache_data(max_entries=50, ttl="1h", show_spinner="Reading the runs")
def _detail(settings_json: str, freshness: Freshness, suite_id: str, run_id: str | None) -> Detail:
    return reading.read_detail(Settings.model_validate_json(settings_json), suite_id, run_id)


def _show_warehouse(settings_json: str) -> None:
    freshness = reading.read_freshness(Settings.model_validate_json(settings_json))
    if freshness is None:
        st.info(
            "Nothing has been synced here yet. Run `runtype-evals sync` and refresh, or look around with "
            "`runtype-evals dashboard --demo`."
        )
        return
    _show_freshness(freshness)
    if not (suites := _suites(settings_json, freshness)):
        st.info("There are no eval suites yet. Create one in Runtype and sync again.")
        return
    _show_totals(suites)
    _show_suites(suites)

    by_id, labels = {suite["suite_id"]: suite for suite in suites}, _labels(suites)
    suite = by_id[st.selectbox("Suite", by_id, format_func=labels.__getitem__, key="suite", width=420)]
    if not freshness.has_history:
        st.info("Trends, regressions, tenants and cost need history. Sync without `--no-history`.")
    elif suite["last_run_id"] is None:
        st.info("This suite has never run.")
    else:
        _show_detail(suite, _detail(settings_json, freshness, suite["suite_id"], suite["scored_run_id"]))


def _show_freshness(freshness: Freshness) -> None:
    at = freshness.synced_at
    when = f"Last synced {_ago(at)}, at {_moment(at)}" if at else "No sync has been complete yet"
    st.container(key="quiet-freshness").text(f"{when} · {freshness.place}")
    if notice := _SYNC_NOTICES.get(freshness.status or ""):
        st.warning(notice)
    if freshness.problems:
        with st.expander("Problems in the last sync"):
            for problem in freshness.problems:
                st.text(f"{problem['severity']}: {Problem(**problem)}")


def _show_totals(suites: list[Row]) -> None:
    passed, scored = (sum(suite[name] or 0 for suite in suites) for name in ("passed_cases", "scored_cases"))
    regressed = sum(
        any(one["verdict"] == "regressed" for one in suite["comparisons"].values()) for suite in suites
    )
    is_compared = any(suite["comparisons"] for suite in suites)
    totals = {
        "Suites that need attention": f"{sum(bool(concern(suite)) for suite in suites):,} of {len(suites):,}",
        "Suites that regressed": f"{regressed:,}" if is_compared else None,
        "Cases that pass": f"{passed:,} of {scored:,}" if scored else None,
    }
    for column, (label, value) in zip(st.columns(len(totals)), totals.items(), strict=True):
        column.metric(label, value, border=True)


def _show_suites(suites: list[Row]) -> None:
    rows, concerns = [], [concern(suite) for suite in suites]
    for suite, found in zip(suites, concerns, strict=True):
        previous = suite["comparisons"].get("previous")
        has_interval = suite["score_low"] is not None
        rows.append(
            {
                "Suite": _name(suite),
                "Needs attention": found.reason if found else "",
                "Score": None if suite["score"] is None else 100 * suite["score"],
                "95% interval": f"{suite['score_low']:.0%} to {suite['score_high']:.0%}"
                if has_interval
                else "",
                "Passed": f"{suite['passed_cases']:,} of {suite['scored_cases']:,}" if has_interval else "",
                "Since the previous run": _flips(previous) if previous else "",
                "Scored": _ago(suite["scored_at"]) if suite["scored_at"] else "",
            }
        )
    columns = {
        "Needs attention": st.column_config.TextColumn(width=240),
        "Score": st.column_config.ProgressColumn(format="%.0f%%", max_value=100, color=charts.BLUE),
    }
    colors = [_COLORS_BY_RANK.get(found.rank, "") if found else "" for found in concerns]
    table = pd.DataFrame(rows).style.apply(lambda _: colors, subset=["Needs attention"])
    st.dataframe(table, hide_index=True, column_config=columns, placeholder="")


def _show_detail(suite: Row, detail: Detail) -> None:
    trend, cost = st.columns([3, 2], border=True)
    span = f"the last {reading.MAX_RUNS} runs" if len(detail.runs) == reading.MAX_RUNS else "every run"
    with trend:
        _heading("Score over time", f"The score of {span}, with its 95% interval")
        if any(run["score"] is not None for run in detail.runs):
            st.altair_chart(charts.score_chart(detail.runs), width="stretch")
        else:
            st.info("No scored run is loaded.")
    with cost:
        _heading("Cost per run", "Summed over each run's steps")
        if any(run["cost"] is not None for run in detail.runs):
            st.altair_chart(charts.cost_chart(detail.runs), width="stretch")
        else:
            st.info("No run reports a cost.")
    regressions, tenants = st.columns([3, 2], border=True)
    with regressions:
        _show_regressions(suite["comparisons"], detail.regressions)
    with tenants:
        shown = detail.tenants[: reading.MAX_TENANTS]
        which = f", for the lowest {len(shown)} of {len(detail.tenants):,}" * (shown != detail.tenants)
        _heading("Scores by tenant", f"Cases passed in the last scored run{which}")
        if any(tenant["tenant_id"] for tenant in detail.tenants):
            st.altair_chart(charts.tenant_chart(shown), width="stretch")
        else:
            st.info("No case in that run names a tenant." if shown else "No scored results are loaded.")


def _show_regressions(comparisons: dict[str, Row], regressions: list[Row]) -> None:
    _heading("What regressed", "Cases that passed before and fail in the last scored run")
    if not comparisons:
        st.info("Nothing to compare: that takes the results of two scored runs.")
        return
    choices = [name for name in COMPARED_TO if name in comparisons]
    for name, tab in zip(choices, st.tabs([f"Against {COMPARED_TO[name]}" for name in choices]), strict=True):
        comparison, cases = comparisons[name], [case for case in regressions if case["compared_to"] == name]
        (show, verdict), paired = _VERDICTS[comparison["verdict"]], comparison["paired_cases"]
        p = "p < 0.001" if comparison["p_value"] < 0.001 else f"p = {comparison['p_value']:.3f}"
        with tab:
            show(
                f"**{verdict}.** Of {paired:,} paired case{'s' * (paired != 1)}: {_flips(comparison)} ({p})."
            )
            with st.container(height=250 if len(cases) > 2 else "content", border=False):
                for number, case in enumerate(cases):
                    _show_case(case, key=f"{name}-{number}")
            if not cases:
                st.caption("No case regressed.")
            elif comparison["regressed"] > len(cases):
                st.caption(f"These are the first {len(cases)}. The view `case_changes` has them all.")


def _show_case(case: Row, key: str) -> None:
    with st.container(border=True, gap=None):
        with st.container(horizontal=True):
            st.container(key=f"strong-{key}").text(shortened(case["case_name"] or "(no name)"))
            labels = [case["tenant_id"], case["failed_grader"] and f"{case['failed_grader']} grader"]
            st.container(key=f"quiet-{key}", width="content").text(
                shortened(" · ".join(filter(None, labels)))
            )
        st.text(shortened(case["reasoning"] or "No reasoning is stored.", 2000))


def _heading(title: str, caption: str) -> None:
    with st.container(gap=None):
        st.subheader(title, anchor=False)
        st.caption(caption)


def _name(suite: Row) -> str:
    return shortened(suite["name"] or suite["suite_id"], 120)


def _labels(suites: list[Row]) -> dict[str, str]:
    """The select box tells its options apart by label, so suites that share a name show their ids."""
    names = {suite["suite_id"]: _name(suite) for suite in suites}
    uses = Counter(names.values())
    return {one: name if uses[name] == 1 else f"{name} ({one})" for one, name in names.items()}


def _flips(comparison: Row) -> str:
    flips = [f"{comparison[name]:,} {name}" for name in ("regressed", "fixed") if comparison[name]]
    return ", ".join(flips) or "no change"


def _moment(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def _ago(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if (count := int(seconds // length)) > 0:
            return f"{count:,} {unit}{'s' * (count > 1)} ago"
    return "just now"
