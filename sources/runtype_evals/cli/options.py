"""The commands' flags, by the name of their argument. One that isn't given is None, so settings can apply."""

from functools import partial
from typing import Annotated, Any

import typer

Texts = list[str]


def _flag(kind: Any, usage: str, text: str, default: str | bool = False, panel: str | None = None) -> Any:
    """`usage` is the flag, and then the name of its value. `default` is only shown in the help."""
    name, _, value = usage.partition(" ")
    option = typer.Option(name, help=text, metavar=value or None, show_default=default, rich_help_panel=panel)
    return Annotated[kind | None, option]


_what = partial(_flag, panel="What to load (every suite, unless narrowed)")
_where = partial(_flag, panel="Where")
_how = partial(_flag, panel="How")
_blank = partial(_flag, panel="Blank content, and keep ids and scores")
_delete = partial(_flag, panel="Delete rows")

_DESTINATIONS = (
    "duckdb, postgres, snowflake, any other SQL destination of dlt (ducklake, bigquery, sqlalchemy...), "
    "or files: filesystem, delta or iceberg."
)
_RECHECK = "Skip suites that are listed unchanged and were fetched within this time, such as 6h."
_REFRESH = "Rewrite the current tables and read every run's scores again. History stays."

PLACE = {
    "destination": _where(str, "--destination NAME", _DESTINATIONS, "duckdb"),
    "dataset": _where(str, "--dataset NAME", "The schema for the tables.", "runtype"),
    "database": _where(str, "--database PATH", "The DuckDB file.", "./runtype_evals.duckdb"),
}
COMMON = PLACE | {
    "max_wait": _how(str, "--max-wait SECONDS", "The longest to wait on a rate limit or a lock.", "300"),
    "as_json": _how(bool, "--json", "Print one JSON object, for machines."),
}
EXPORT = {"export": _where(str, "--export DIR", "Also keep Parquet files in this folder up to date.")}
SELECTION = {
    "suite_ids": _what(Texts, "--suite ID", "This suite. Repeat it, or use commas."),
    "agent_id": _what(Texts, "--agent ID", "The suites of this agent."),
    "flow_id": _what(Texts, "--flow ID", "The suites of this flow."),
    "history": _what(bool, "--history/--no-history", "Also load runs, results, reviews and costs.", "on"),
}
SYNC = {
    "history_since": _what(str, "--history-since WHEN", "No older runs: 90d, a date or a timestamp.", "all"),
    "content": _what(bool, "--content/--no-content", "Store inputs, outputs, notes and reasoning.", "on"),
    "full_refresh": _how(bool, "--full-refresh", _REFRESH),
    "recheck_after": _how(str, "--recheck-after DURATION", _RECHECK, "0"),
    "concurrency": _how(int, "--concurrency N", "Requests in flight at once.", "8"),
}
SUITES = {
    "suite_ids": _flag(Texts, "--suite ID", "Only this suite, by id or name. Repeat it, or use commas.")
}
GATE = {
    "agent_id": _flag(Texts, "--agent ID", "The suites of this agent."),
    "flow_id": _flag(Texts, "--flow ID", "The suites of this flow."),
    "agent_version_id": _flag(str, "--agent-version ID", "Judge this version against main."),
    "run_id": _flag(str, "--run ID", "Judge this run's version against main."),
    "alias": _flag(str, "--alias NAME", "Judge the version of this alias's latest run."),
    "min_score": _flag(float, "--min-score X", "Also fail on a score below this, from 0 to 1."),
    "max_cost_ratio": _flag(float, "--max-cost-ratio X", "Also fail a preview that costs over X times main."),
    "junit": _flag(str, "--junit FILE", "Also write a JUnit report."),
}
RULES = {
    "end_user": _blank(Texts, "--end-user ID", "This end user's."),
    "tenant": _blank(Texts, "--tenant ID", "This tenant's."),
    "content": _blank(bool, "--content", "Everyone's."),
    "run": _delete(Texts, "--run ID", "This run."),
    "suite": _delete(Texts, "--suite ID", "This suite, with its history."),
    "before": _delete(str, "--before WHEN", "History older than this: 90d, a date or a timestamp."),
}
FORGET = {
    "yes": _flag(bool, "--yes", "Do it. Without this, it only shows what it would do."),
    "show": _flag(bool, "--list", "Show the stored rules."),
    "undo": _flag(bool, "--undo", "Remove the rule that the other flags name."),
}
