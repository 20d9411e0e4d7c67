"""The configured dataset: a dlt pipeline on a clean working folder, and short SQL sessions."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import dlt
from dlt.destinations.job_client_impl import SqlJobClientBase

from ..configuration import NAME, turn_telemetry_off_by_default
from ..errors import DestinationError, NothingSyncedError, SettingsError
from ..settings import Settings
from ..text import shortened
from .adapters import ADAPTERS
from .adapters.base import Adapter, Lock
from .adapters.dialect import SqlClient as SqlClient
from .adapters.duckdb import has_content
from .destinations import adapted, kind_of, resolve_destination
from .failures import plain_errors
from .working_folder import working_folder


class Warehouse:
    def __init__(self, settings: Settings, pipeline: dlt.Pipeline, adapter: Adapter) -> None:
        self.settings = settings
        self.pipeline = pipeline
        self.adapter = adapter
        sql = self.new_client().sql_client
        self.dataset = sql.dataset_name
        _refuse_changed_name(settings.dataset, self.dataset)
        self.file = adapter.locate(sql)

    def __str__(self) -> str:
        return f"dataset {self.dataset} in {self.file or self.adapter.name}"

    @property
    def may_exist(self) -> bool:
        """Connecting to a DuckDB file that isn't there would create it."""
        return self.file is None or has_content(self.file)

    def nothing_synced(self) -> NothingSyncedError:
        return NothingSyncedError(
            f"Nothing has been synced to {self}. Run `runtype-evals sync`, "
            "or point --database, --destination and --dataset at your warehouse."
        )

    def lock(self) -> AbstractContextManager[Lock]:
        """Admits one writer at a time to the dataset."""
        return self.adapter.lock(self)

    def new_client(self, schema: dlt.Schema | None = None) -> SqlJobClientBase:
        client: Any = self.pipeline._get_destination_clients(schema or dlt.Schema(NAME))[0]
        assert isinstance(client, SqlJobClientBase)
        return client

    @contextmanager
    def session(
        self, schema: dlt.Schema | None = None, *, patient: bool = True
    ) -> Iterator[SqlJobClientBase]:
        """Keep it short: while it lasts, no other process can use a DuckDB file."""
        client = self.new_client(schema)
        self.wait_until(lambda: self.adapter.connect(client.sql_client), patient=patient)
        try:
            yield client
        finally:
            client.sql_client.close_connection()

    @contextmanager
    def sql_session(self) -> Iterator[SqlClient]:
        with self.session() as client:
            yield client.sql_client

    def wait_until(self, obstacle: Callable[[], str | None], *, patient: bool = True) -> None:
        """Polls until `obstacle` names none, for up to `max_wait`."""
        deadline = time.monotonic() + self.settings.max_wait
        while cause := obstacle():
            if time.monotonic() >= deadline or not patient:
                raise DestinationError(f"{cause} Gave up after --max-wait ({self.settings.max_wait:g} s).")
            time.sleep(min(self.adapter.poll_seconds, max(deadline - time.monotonic(), 0)))

    def wait_for_lock(self, take: Callable[[], bool]) -> None:
        busy = f"Another sync is writing to {self}. Let it finish, or schedule syncs further apart."
        self.wait_until(lambda: None if take() else busy)


@contextmanager
def open_warehouse(settings: Settings, *, read_only: bool = False) -> Iterator[Warehouse]:
    """Inside this block, whatever dlt or a driver raises becomes one of this package's errors."""
    turn_telemetry_off_by_default()
    with plain_errors(), working_folder() as folder:
        destination = resolve_destination(settings)
        adapter = ADAPTERS[kind_of(destination)](destination, settings.max_wait, read_only=read_only)
        pipeline = dlt.pipeline(
            NAME, str(folder), destination=adapted(adapter), dataset_name=settings.dataset, dev_mode=False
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
            yield Warehouse(settings, pipeline, adapter)
        finally:
            if pipeline.is_active:
                pipeline.deactivate()


def _refuse_changed_name(asked: str, used: str) -> None:
    """dlt rewrites a name that it doesn't like, so two different ones could share a schema."""
    if re.sub("[ _-]", "", asked.lower()) != re.sub("[ _-]", "", used.lower()):
        raise SettingsError(
            f"dlt would turn the dataset `{shortened(asked, 80)}` into `{used}`. Choose a short "
            "--dataset of ASCII letters, digits and underscores that ends in a letter or a digit."
        )
