"""Which destinations can hold a mirror, and what sets them apart."""

from importlib.util import find_spec
from typing import Any

import dlt
from dlt.common.destination import Destination
from dlt.common.exceptions import DltException

from ..errors import SettingsError
from ..settings import Settings
from ..text import shortened

AnyDestination = Destination[Any, Any]

_DRIVERS = {"duckdb": "duckdb", "postgres": "psycopg2", "snowflake": "snowflake.connector"}
# Snowflake reads each line of a JSON file as one value of at most 16 MiB. The rest is room for names.
_MAX_ROW_BYTES = {"snowflake": 16_000_000}


def kind_of(destination: AnyDestination) -> str:
    return destination.destination_type.rpartition(".")[2]


def max_row_bytes(destination: AnyDestination | None) -> int | None:
    return _MAX_ROW_BYTES.get(kind_of(destination)) if destination else None


def require_row_replacement(destination: AnyDestination) -> None:
    kind = kind_of(destination)
    if kind == "filesystem" or "delete-insert" not in (
        destination.capabilities().supported_merge_strategies or ()
    ):
        raise SettingsError(
            f"The `{kind}` destination can't replace rows, so stale ones would pile up (the same goes for "
            "plain files, Delta and Iceberg). Use duckdb, postgres or snowflake."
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
            destination = Destination.from_reference(name.lower() if name.lower() in _DRIVERS else name)
        except (DltException, ImportError, ValueError):
            # A connection string put here by mistake holds a password.
            shown = f" `{shortened(name, 60)}`" if name.isidentifier() else ""
            raise SettingsError(
                f"Unknown destination{shown}. Use duckdb, postgres or snowflake, with the credentials "
                "in .dlt/secrets.toml or dlt's environment variables."
            ) from None
    kind = kind_of(destination)
    if kind not in _DRIVERS:
        require_row_replacement(destination)
        raise SettingsError(f"`sync` supports duckdb, postgres and snowflake, and not `{kind}`.")
    require_extra(kind, _DRIVERS[kind])
    if settings.database and kind != "duckdb":
        raise SettingsError(
            f"--database is for DuckDB only. For {kind}, name the database in its credentials."
        )
    if settings.database:
        return dlt.destinations.duckdb(str(settings.database.expanduser().resolve()))
    return destination
