"""From the settings to a dlt destination and its adapter."""

from copy import copy
from importlib.util import find_spec
from typing import Any

import dlt
from dlt.common.destination import Destination
from dlt.common.exceptions import DltException

from ..errors import SettingsError
from ..settings import Settings
from ..text import shortened
from .adapters import ADAPTERS, SUPPORTED
from .adapters.base import Adapter
from .adapters.base import AnyDestination as AnyDestination


def kind_of(destination: AnyDestination) -> str:
    return destination.destination_type.rpartition(".")[2]


def adapter_of(destination: AnyDestination | None) -> Adapter | None:
    """None where the destination isn't one of the supported warehouses."""
    if isinstance(destination, _Adapted):
        return destination.adapter
    if destination and kind_of(destination) in ADAPTERS:
        return ADAPTERS[kind_of(destination)](destination)
    return None


class _Adapted:
    """Mixed into a dlt destination, so that each of its clients passes through the adapter."""

    adapter: Adapter

    def client(self, schema: dlt.Schema, initial_config: Any = None) -> Any:
        return self.adapter.adapt_client(self.adapter.destination.client(schema, initial_config))


def adapted(adapter: Adapter) -> AnyDestination:
    """A copy of the adapter's destination. The user's own object stays as it is."""
    plain = adapter.destination = copy(adapter.destination)
    plain.caps_params = plain.caps_params | adapter.capabilities
    adapter.adapts_clients = True
    members = {"adapter": adapter, "destination_type": plain.destination_type}
    destination: AnyDestination = object.__new__(type(type(plain).__name__, (_Adapted, type(plain)), members))
    vars(destination).update(vars(plain))
    return destination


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
    if kind not in ADAPTERS:
        require_row_replacement(destination)
        raise SettingsError(f"`sync` loads into {SUPPORTED}, and not `{kind}`.")
    require_extra(kind, ADAPTERS[kind].driver)
    if settings.database and kind != "duckdb":
        raise SettingsError(
            f"--database is for DuckDB only. For {kind}, name the database in its credentials."
        )
    if settings.database:
        return dlt.destinations.duckdb(str(settings.database.expanduser().resolve()))
    return destination
