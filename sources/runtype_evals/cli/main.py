"""The commands. Each imports its work when it runs, so that `--help` answers without dlt."""

import gc
import io
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Annotated, NoReturn

import typer

from ..errors import RuntypeEvalsError
from . import options, output

app = typer.Typer(
    help="Load Runtype's eval suites and their scores into DuckDB, Postgres or Snowflake.",
    epilog="The key comes from RUNTYPE_API_KEY. To look around without one: runtype-evals demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, the key among them
    context_settings={"help_option_names": ["-h", "--help"]},
)

OnlySuites = Annotated[
    list[str] | None,
    typer.Option("--suite", metavar="ID", help="Only this suite, by id or name. Repeat it, or use commas."),
]


@app.command(epilog="Exit codes: 0 up to date, 1 failed, 2 wrong usage or settings, 3 partial.")
def sync(
    suite_ids: options.Suites = None,
    agent_id: options.Agents = None,
    flow_id: options.Flows = None,
    history: options.History = None,
    history_since: options.HistorySince = None,
    content: options.Content = None,
    destination: options.Destination = None,
    dataset: options.Dataset = None,
    database: options.Database = None,
    export: options.Export = None,
    full_refresh: options.FullRefresh = None,
    recheck_after: options.RecheckAfter = None,
    concurrency: options.Concurrency = None,
    max_wait: options.MaxWait = None,
    as_json: options.AsJson = False,
) -> None:
    """Bring the warehouse up to date. Needs RUNTYPE_API_KEY. Safe to run from cron."""
    flags = {name: value for name, value in locals().items() if name != "as_json"}
    with _plain_endings(as_json):
        from ..commands import sync as job

        if as_json:
            report = job.sync(**flags)
            output.print_json(report.to_dict())
        else:
            with output.progress() as on_progress:
                report = job.sync(on_progress=on_progress, **flags)
            output.print_report(report)
    raise typer.Exit(report.exit_code)


@app.command()
def check(
    suite_ids: options.Suites = None,
    agent_id: options.Agents = None,
    flow_id: options.Flows = None,
    history: options.History = None,
    destination: options.Destination = None,
    dataset: options.Dataset = None,
    database: options.Database = None,
    max_wait: options.MaxWait = None,
    as_json: options.AsJson = False,
) -> None:
    """Try the key, each endpoint and the destination. Writes nothing."""
    flags = {name: value for name, value in locals().items() if name != "as_json"}
    with _plain_endings(as_json):
        from ..commands.check import run_checks
        from ..configuration import load_settings

        checks = []
        for result in run_checks(load_settings(**flags)):
            checks.append(result)
            if not as_json:
                output.print_check(result)
    exit_code = min((result.exit_code for result in checks if result.exit_code), default=0)
    if as_json:
        output.print_json({"checks": [asdict(result) for result in checks], "exit_code": exit_code})
    raise typer.Exit(exit_code)


@app.command()
def status(
    destination: options.Destination = None,
    dataset: options.Dataset = None,
    database: options.Database = None,
    max_wait: options.MaxWait = None,
    as_json: options.AsJson = False,
) -> None:
    """Show each suite's score, the last sync and its problems, from the warehouse. Needs no key."""
    flags = {name: value for name, value in locals().items() if name != "as_json"}
    with _plain_endings(as_json):
        from ..commands.status import read_status
        from ..configuration import load_settings
        from .status import print_status

        found = read_status(load_settings(**flags))
        output.print_json(asdict(found)) if as_json else print_status(found)


@app.command(epilog="Exit codes: 0 passed, 4 failed, 3 can't tell, 2 wrong usage, 1 no warehouse to reach.")
def gate(
    suite_ids: OnlySuites = None,
    agent_id: Annotated[
        list[str] | None, typer.Option("--agent", metavar="ID", help="The suites of this agent.")
    ] = None,
    flow_id: Annotated[
        list[str] | None, typer.Option("--flow", metavar="ID", help="The suites of this flow.")
    ] = None,
    agent_version_id: Annotated[
        str | None, typer.Option("--agent-version", metavar="ID", help="Judge this version against main.")
    ] = None,
    run_id: Annotated[
        str | None, typer.Option("--run", metavar="ID", help="Judge this run's version against main.")
    ] = None,
    alias: Annotated[
        str | None, typer.Option(metavar="NAME", help="Judge the version of this alias's latest run.")
    ] = None,
    min_score: Annotated[
        float | None, typer.Option(metavar="X", help="Also fail on a score below this, from 0 to 1.")
    ] = None,
    max_cost_ratio: Annotated[
        float | None, typer.Option(metavar="X", help="Also fail a preview that costs over X times main.")
    ] = None,
    junit: Annotated[str | None, typer.Option(metavar="FILE", help="Also write a JUnit report.")] = None,
    destination: options.Destination = None,
    dataset: options.Dataset = None,
    database: options.Database = None,
    max_wait: options.MaxWait = None,
    as_json: options.AsJson = False,
) -> None:
    """Fail a CI job on a regression, or where the warehouse can't tell. Needs no key."""
    flags = {name: value for name, value in locals().items() if name != "as_json"}
    with _plain_endings(as_json):
        from ..commands import gate as job
        from .gate import print_gate

        result = job.gate(**flags)
        output.print_json(result.to_dict()) if as_json else print_gate(result)
    raise typer.Exit(result.exit_code)


@app.command(epilog="Exit codes: 0 compared, whatever the verdict, 3 nothing to compare, 2 unknown name.")
def compare(
    a: Annotated[str, typer.Argument(metavar="A", help="A run id, agent version id, alias or track.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The same, for what is held against A.")],
    suite_ids: OnlySuites = None,
    destination: options.Destination = None,
    dataset: options.Dataset = None,
    database: options.Database = None,
    max_wait: options.MaxWait = None,
    as_json: options.AsJson = False,
) -> None:
    """Show B against A: score, cost, latency, the verdict and the cases that flipped. Needs no key."""
    flags = {name: value for name, value in locals().items() if name != "as_json"}
    with _plain_endings(as_json):
        from ..commands import compare as job
        from .compare import print_comparison

        found = job.compare(**flags)
        output.print_json(found.to_dict()) if as_json else print_comparison(found, a, b)
    raise typer.Exit(found.exit_code)


@app.command(epilog="Runtype itself is never changed. Backups and Time Travel are out of its reach.")
def forget(
    end_user: options.ForgetEndUsers = None,
    tenant: options.ForgetTenants = None,
    content: options.ForgetContent = False,
    run: options.ForgetRuns = None,
    suite: options.ForgetSuites = None,
    before: options.ForgetBefore = None,
    yes: Annotated[
        bool, typer.Option("--yes", help="Do it. Without this, it only shows what it would do.")
    ] = False,
    show: Annotated[bool, typer.Option("--list", help="Show the stored rules.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Remove the rule that the other flags name.")] = False,
    destination: options.Destination = None,
    dataset: options.Dataset = None,
    database: options.Database = None,
    export: options.Export = None,
    max_wait: options.MaxWait = None,
    as_json: options.AsJson = False,
) -> None:
    """Erase data from the warehouse, and keep later syncs from loading it again. Needs no key."""
    with _plain_endings(as_json, "Run the command again to finish."):
        from ..configuration import load_settings
        from .owners import run_forget

        settings = load_settings(
            destination=destination, dataset=dataset, database=database, export=export, max_wait=max_wait
        )
        given: dict[str, object] = {"end_user": end_user, "tenant": tenant, "content": content}
        given |= {"run": run, "suite": suite, "before": before}
        run_forget(settings, given, is_confirmed=yes, is_list=show, is_undo=undo, as_json=as_json)


@app.command()
def export(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="A new folder, or an earlier export's.")],
    destination: options.Destination = None,
    dataset: options.Dataset = None,
    database: options.Database = None,
    max_wait: options.MaxWait = None,
    as_json: options.AsJson = False,
) -> None:
    """Write every table and view as Parquet, for a backup, a move or a BI tool. Needs no key."""
    flags = {name: value for name, value in locals().items() if name not in ("folder", "as_json")}
    with _plain_endings(as_json, "Run the command again to finish."):
        from ..configuration import load_settings
        from .owners import run_export

        run_export(load_settings(**flags, export=folder), as_json)


@app.command("import")
def import_(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="The folder that `export` wrote.")],
    destination: options.Destination = None,
    dataset: options.Dataset = None,
    database: options.Database = None,
    max_wait: options.MaxWait = None,
    as_json: options.AsJson = False,
) -> None:
    """Load an export into an empty dataset, from which the next sync carries on. Needs no key."""
    flags = {name: value for name, value in locals().items() if name not in ("folder", "as_json")}
    with _plain_endings(as_json, "Run the command again to finish."):
        from ..configuration import load_settings
        from .owners import run_import

        run_import(load_settings(**flags), folder, as_json)


@app.command()
def demo() -> None:
    """Sync a synthetic account twice, then join its scores to sample customers. Needs no key."""
    with _plain_endings():
        from .demo import run_demo

        run_demo()


@app.command()
def dashboard(
    destination: options.Destination = None,
    dataset: options.Dataset = None,
    database: options.Database = None,
    demo: Annotated[bool, typer.Option("--demo", help="Show the demo's synthetic account instead.")] = False,
    port: Annotated[int, typer.Option(min=1, max=65535, metavar="N", help="The port on 127.0.0.1.")] = 8501,
) -> None:
    """Serve a dashboard of the warehouse, to this machine only. Needs the `dashboard` extra, and no key."""
    with _plain_endings():
        from .dashboard import run_dashboard

        run_dashboard({"destination": destination, "dataset": dataset, "database": database}, demo, port)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logging.getLogger("runtype_evals").addHandler(logging.NullHandler())  # the summary shows every problem
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a name in another script must not fail a finished sync
    gc.set_threshold(100_000)  # imports and rows make many objects and hardly any cycles
    try:
        app(prog_name="runtype-evals")
    except SystemExit as ending:
        if ending.code in (1, 3):  # all is closed by now, but a normal exit would wait for stalled requests
            sys.stdout.flush()
            os._exit(ending.code)
        gc.freeze()  # or Python would spend a third of a second on collecting what the exit frees anyway
        raise


@contextmanager
def _plain_endings(
    as_json: bool = False, remedy: str = "The next sync repairs whatever was cut off."
) -> Iterator[None]:
    try:
        yield
    except RuntypeEvalsError as error:
        _fail(str(error), error.exit_code, as_json)
    except KeyboardInterrupt:
        _fail(f"Interrupted. {remedy}", 1, as_json)


def _fail(message: str, exit_code: int, as_json: bool) -> NoReturn:
    output.say(message, "error", stderr=True)
    if as_json:
        output.print_json({"status": "failed", "error": message, "exit_code": exit_code})
    raise typer.Exit(exit_code)
