"""The `demo` command: the real sync against a synthetic account."""

from pathlib import Path

from ..demo.server import API_KEY, ApiServer
from ..demo.story import build_account, deploy_a_regression
from ..job import run_sync
from ..settings import Settings
from ..status import read_status
from . import output

DEMO_DATABASE = Path("runtype_demo.duckdb")


def run_demo() -> None:
    for leftover in (DEMO_DATABASE, Path(f"{DEMO_DATABASE}.wal")):
        leftover.unlink(missing_ok=True)
    account = build_account()
    with ApiServer(account) as server:
        # Built directly, so that none of the user's own settings can reach the demo.
        settings = Settings.model_validate(
            {"api_key": API_KEY, "api_url": server.url, "database": DEMO_DATABASE}
        )
        _sync("First sync of a synthetic account, served on this machine", settings)
        deploy_a_regression(account)
        _sync(
            "Second sync, after a new agent version ran, a case was edited and a verdict reviewed", settings
        )
    output.print_status(read_status(settings))


def _sync(title: str, settings: Settings) -> None:
    output.say(title)
    with output.progress() as on_progress:
        report = run_sync(settings, on_progress)
    output.print_report(report)
    output.say()
