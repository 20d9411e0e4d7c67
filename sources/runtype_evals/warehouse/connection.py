"""The configured dataset: a dlt pipeline on a clean working folder, and short SQL sessions."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dlt
from dlt.common.exceptions import DltException
from dlt.destinations.job_client_impl import SqlJobClientBase
from dlt.destinations.sql_client import SqlClientBase

from ..configuration import NAME, turn_telemetry_off_by_default
from ..errors import DestinationError, SettingsError
from ..settings import Settings
from .destinations import kind_of, resolve_destination
from .failures import plain_errors
from .working_folder import working_folder

SqlClient = SqlClientBase[Any]

_POLL_SECONDS = 0.2
_FILE_HOLDER = re.compile(r"Could not set lock on file(?:.*?is held in (.+?\(PID \d+\)))?")


class Warehouse:
    def __init__(self, settings: Settings, pipeline: dlt.Pipeline, read_only: bool) -> None:
        self.settings = settings
        self.pipeline = pipeline
        self.kind = kind_of(pipeline.destination)
        self._read_only = read_only
        sql = self.new_client().sql_client
        self.dataset = sql.dataset_name
        self.file = Path(sql.credentials.database).resolve() if self.kind == "duckdb" else None
        if self.file:
            _check_file(self.file, {self.dataset, sql.staging_dataset_name})

    def __str__(self) -> str:
        return f"dataset {self.dataset} in {self.file or self.kind}"

    @property
    def may_exist(self) -> bool:
        """Connecting to a DuckDB file that isn't there would create it."""
        return self.file is None or (self.file.exists() and self.file.stat().st_size > 0)

    def new_client(self, schema: dlt.Schema | None = None) -> SqlJobClientBase:
        client: Any = self.pipeline._get_destination_clients(schema or dlt.Schema(NAME))[0]
        if self.kind == "duckdb":
            client.config.credentials.read_only = self._read_only
        assert isinstance(client, SqlJobClientBase)
        return client

    @contextmanager
    def session(
        self, schema: dlt.Schema | None = None, *, patient: bool = True
    ) -> Iterator[SqlJobClientBase]:
        """Keep it short: while it lasts, no other process can use a DuckDB file."""
        if self.file and not self.may_exist and not self._read_only:
            self.file.unlink(missing_ok=True)  # DuckDB refuses an empty file, which a kill can leave
        client = self.new_client(schema)
        self.wait_until(lambda: _open(client.sql_client, self.file), patient=patient)
        try:
            yield client
        finally:
            client.sql_client.close_connection()

    def wait_until(self, obstacle: Callable[[], str | None], *, patient: bool = True) -> None:
        """Polls until `obstacle` names none, for up to `max_wait`."""
        deadline = time.monotonic() + self.settings.max_wait
        while cause := obstacle():
            if time.monotonic() >= deadline or not patient:
                raise DestinationError(f"{cause} Gave up after --max-wait ({self.settings.max_wait:g} s).")
            time.sleep(_POLL_SECONDS if self.kind != "snowflake" else 10 * _POLL_SECONDS)


@contextmanager
def open_warehouse(settings: Settings, *, read_only: bool = False) -> Iterator[Warehouse]:
    """Inside this block, whatever dlt or a driver raises becomes one of this package's errors."""
    turn_telemetry_off_by_default()
    with plain_errors(), working_folder() as folder:
        destination = resolve_destination(settings)
        pipeline = dlt.pipeline(
            NAME, str(folder), destination=destination, dataset_name=settings.dataset, dev_mode=False
        )
        if pipeline.dev_mode:  # each sync would go to a new dataset
            raise SettingsError(
                f"Move `full_refresh` under [sources.{NAME}]: outside, dlt takes it for its own."
            )
        # Settings that the user's other pipelines may have, and that would drop history or state here.
        pipeline.refresh = None
        pipeline.config.restore_from_destination = pipeline.config.use_single_dataset = True
        pipeline.runtime_config.intercept_signals = False  # dlt would finish the load and then carry on
        # The trace would be deleted with the folder, so only telemetry has a use for it.
        pipeline.config.enable_runtime_trace = bool(dlt.config.get("runtime.dlthub_telemetry", bool))
        try:
            yield Warehouse(settings, pipeline, read_only)
        finally:
            if pipeline.is_active:
                pipeline.deactivate()


def existing_tables(client: SqlJobClientBase, names: list[str]) -> dict[str, set[str]]:
    """Those of `names` that exist, each with its columns in lower case."""
    found = client.get_storage_tables(names)
    return {name: {column.lower() for column in columns} for name, columns in found if columns}


def _check_file(file: Path, schemas: set[str]) -> None:
    if file.name.partition(".")[0].lower() in schemas:
        raise SettingsError(
            f"DuckDB can't tell the file {file.name} from a dataset of the same name. "
            "Choose another --database or --dataset."
        )
    if file.is_dir() or not file.parent.is_dir():
        raise SettingsError(f"--database must name a file in a folder that exists, and {file} does not.")


def _open(sql: SqlClient, file: Path | None) -> str | None:
    try:
        sql.open_connection()
    except DltException as error:
        if holder := _FILE_HOLDER.search(str(error.__cause__ or error)):
            who = holder[1] or "another program"
        elif "different configuration than existing connections" in str(error):
            who = f"another connection in this process (PID {os.getpid()})"
        else:
            raise
        return f"{file} is held by {who}. Close it there, or point that program at a copy."
    return None
