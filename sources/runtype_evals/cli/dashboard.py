"""The `dashboard` command: the pages, served on loopback."""

import socket
from contextlib import suppress

from ..configuration import load_settings
from ..errors import SettingsError
from ..warehouse.connection import open_warehouse
from ..warehouse.destinations import require_extra
from . import output
from .demo import demo_warehouse

_ADDRESS = "127.0.0.1"
_SECONDS_TO_WAIT_FOR_A_SYNC = 10


def run_dashboard(flags: dict[str, str | None], demo: bool, port: int) -> None:
    for module in ("jinja2", "starlette", "uvicorn"):
        require_extra("dashboard", module)
    if demo and any(flags.values()):
        raise SettingsError(
            "--demo shows the demo's own file. Leave out --destination, --dataset and --database."
        )
    import uvicorn

    from ..dashboard.app import create_app

    with _listen(port) as listener:
        settings = demo_warehouse() if demo else load_settings(**flags)
        with open_warehouse(settings, read_only=True) as warehouse:  # wrong settings end here
            warehouse.require_views()
            output.say(f"Showing {warehouse} at http://{_ADDRESS}:{port} until you press Ctrl+C.")
        app = create_app(
            settings.model_copy(update={"max_wait": _SECONDS_TO_WAIT_FOR_A_SYNC}), output.program()
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none")).run([listener])


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((_ADDRESS, port))
    except OSError:
        raise SettingsError(f"Port {port} is taken or not allowed. Choose another with --port.") from None
