"""The flags that commands share. None has a default here, so that a configured value can apply."""

from typing import Annotated, Any

import typer


def _option(name: str, text: str, panel: str, metavar: str | None = None, default: str | bool = False) -> Any:
    return typer.Option(name, help=text, rich_help_panel=panel, metavar=metavar, show_default=default)


_WHAT, _WHERE, _HOW = "What to load (every suite, unless narrowed)", "Where", "How"

Suites = Annotated[list[str] | None, _option("--suite", "This suite. Repeat it, or use commas.", _WHAT, "ID")]
Agents = Annotated[list[str] | None, _option("--agent", "The suites of this agent.", _WHAT, "ID")]
Flows = Annotated[list[str] | None, _option("--flow", "The suites of this flow.", _WHAT, "ID")]
History = Annotated[
    bool | None,
    _option("--history/--no-history", "Also load runs, results, reviews and costs.", _WHAT, default="on"),
]
HistorySince = Annotated[
    str | None,
    _option("--history-since", "Load no older runs: 90d, a date or a timestamp.", _WHAT, "WHEN", "all"),
]
Content = Annotated[
    bool | None,
    _option("--content/--no-content", "Store inputs, outputs, notes and reasoning.", _WHAT, default="on"),
]
_DESTINATIONS = (
    "duckdb, postgres, snowflake, any other SQL destination of dlt (ducklake, bigquery, sqlalchemy...), "
    "or files: filesystem, delta or iceberg."
)
Destination = Annotated[
    str | None,
    _option(
        "--destination",
        _DESTINATIONS,
        _WHERE,
        "NAME",
        "duckdb",
    ),
]
Dataset = Annotated[str | None, _option("--dataset", "The schema for the tables.", _WHERE, "NAME", "runtype")]
Database = Annotated[
    str | None, _option("--database", "The DuckDB file.", _WHERE, "PATH", "./runtype_evals.duckdb")
]
Export = Annotated[
    str | None, _option("--export", "Also keep Parquet files in this folder up to date.", _WHERE, "DIR")
]
FullRefresh = Annotated[
    bool | None,
    _option(
        "--full-refresh", "Rewrite the current tables and read every run's scores again. History stays.", _HOW
    ),
]
RecheckAfter = Annotated[
    str | None,
    _option(
        "--recheck-after",
        "Skip suites that are listed unchanged and were fetched within this time, such as 6h.",
        _HOW,
        "DURATION",
        "0",
    ),
]
Concurrency = Annotated[int | None, _option("--concurrency", "Requests in flight at once.", _HOW, "N", "8")]
MaxWait = Annotated[
    str | None,
    _option("--max-wait", "The longest to wait on a rate limit or a lock.", _HOW, "SECONDS", "300"),
]
AsJson = Annotated[bool, _option("--json", "Print one JSON object, for machines.", _HOW)]

_BLANK, _DELETE = "Blank content, and keep ids and scores", "Delete rows"

ForgetEndUsers = Annotated[list[str] | None, _option("--end-user", "This end user's.", _BLANK, "ID")]
ForgetTenants = Annotated[list[str] | None, _option("--tenant", "This tenant's.", _BLANK, "ID")]
ForgetContent = Annotated[bool, _option("--content", "Everyone's.", _BLANK)]
ForgetRuns = Annotated[list[str] | None, _option("--run", "This run.", _DELETE, "ID")]
ForgetSuites = Annotated[list[str] | None, _option("--suite", "This suite, with its history.", _DELETE, "ID")]
ForgetBefore = Annotated[
    str | None, _option("--before", "History older than this: 90d, a date or a timestamp.", _DELETE, "WHEN")
]
