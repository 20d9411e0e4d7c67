"""The `dashboard` command: Streamlit, on loopback and with nothing that calls home."""

import socket
from pathlib import Path

from ..configuration import load_settings
from ..errors import SettingsError
from ..warehouse.connection import open_warehouse
from ..warehouse.destinations import require_extra
from . import output
from .demo import demo_warehouse

_ADDRESS = "127.0.0.1"
_SECONDS_TO_WAIT_FOR_A_SYNC = 10
# As flags, because those win over Streamlit's files and variables.
_STREAMLIT_FLAGS = (
    f"--server.address={_ADDRESS}",
    # Or a website could point its own name at this address and read the page.
    f"--server.allowedHosts={_ADDRESS}",
    "--server.allowedHosts=localhost",
    "--server.headless=true",
    "--server.fileWatcherType=none",
    "--browser.gatherUsageStats=false",
    "--client.toolbarMode=minimal",
    "--client.showErrorLinks=false",
    "--logger.hideWelcomeMessage=true",
    "--logger.level=warning",
    "--runner.magicEnabled=false",
    "--theme.primaryColor=#2563eb",
    "--theme.baseFontSize=15",
)


def run_dashboard(flags: dict[str, str | None], demo: bool, port: int) -> None:
    require_extra("dashboard", "streamlit")
    if demo and any(flags.values()):
        raise SettingsError(
            "--demo shows the demo's own file. Leave out --destination, --dataset and --database."
        )
    _require_free(port)
    settings = demo_warehouse() if demo else load_settings(**flags)
    with open_warehouse(settings, read_only=True) as warehouse:  # wrong settings end here, not in the browser
        output.say(f"Showing {warehouse} at http://{_ADDRESS}:{port} until you press Ctrl+C.")
    patient = settings.model_copy(update={"max_wait": _SECONDS_TO_WAIT_FOR_A_SYNC})
    where = patient.model_dump_json(include={*flags, "max_wait"}, exclude_none=True)
    script = Path(__file__).parents[1] / "dashboard" / "app.py"

    from streamlit.web.cli import main as streamlit

    streamlit(["run", str(script), f"--server.port={port}", *_STREAMLIT_FLAGS, "--", where])


def _require_free(port: int) -> None:
    try:
        socket.create_server((_ADDRESS, port)).close()
    except OSError:
        raise SettingsError(f"Port {port} is taken or not allowed. Choose another with --port.") from None
