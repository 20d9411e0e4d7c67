"""From the settings to a dlt destination."""

from importlib.util import find_spec

import dlt
from dlt.common.destination import Destination
from dlt.common.exceptions import DltException

from ..errors import SettingsError
from ..settings import Settings
from ..text import shortened
from .adapters import ADAPTERS, SUPPORTED, adapter_of
from .adapters.base import AnyDestination, kind_of


def require_row_replacement(destination: AnyDestination) -> None:
    kind = kind_of(destination)
    if kind == "filesystem" or "delete-insert" not in (
        destination.capabilities().supported_merge_strategies or ()
    ):
        raise SettingsError(
            f"The `{kind}` destination can't replace rows, so stale ones would pile up (the same goes for "
            f"plain files, Delta and Iceberg). Use {SUPPORTED}."
        )


def require_extra(extra: str, module: str) -> None:
    if not all(find_spec(name) for name in (module.partition(".")[0], module)):
        raise SettingsError(
            f'The `{extra}` extra is not installed. In a clone, run: pip install ".[{extra}]" '
            f'(or from git: pip install "dlt-source-runtype[{extra}] @ git+<repository URL>").'
        )


def resolve_destination(settings: Settings) -> AnyDestination:
    destination: AnyDestination = settings.destination
    if not isinstance(destination, Destination):
        name = str(destination)
        try:
            destination = Destination.from_reference(name.lower() if name.lower() in ADAPTERS else name)
        except (DltException, ImportError, ValueError):
            # A connection string put here by mistake holds a password.
            shown = f" `{shortened(name, 60)}`" if name.isidentifier() else ""
            raise SettingsError(
                f"Unknown destination{shown}. Use {SUPPORTED}, with the credentials "
                "in .dlt/secrets.toml or dlt's environment variables."
            ) from None
    kind = kind_of(destination)
    require_row_replacement(destination)
    if driver := adapter_of(destination).driver:
        require_extra(kind, driver)
    if settings.database and kind != "duckdb":
        raise SettingsError(
            f"--database is for DuckDB only. For {kind}, name the database in its credentials."
        )
    if settings.database:
        return dlt.destinations.duckdb(str(settings.database.expanduser().resolve()))
    return destination
