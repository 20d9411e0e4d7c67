"""The plain dlt source."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from datetime import timedelta
from functools import partial

import dlt
from dlt.common.configuration.specs import BaseConfiguration
from dlt.extract import DltResource
from dlt.extract.exceptions import CurrentSourceNotAvailable

from .api.client import RuntypeClient
from .configuration import load_settings
from .errors import PartialSyncError
from .incremental.context import Context
from .incremental.memory import Memory
from .incremental.rounds import find_changes
from .incremental.selection import start_listing
from .report import SyncReport
from .settings import Settings
from .tables import CURRENT_TABLES, DATA_TABLES
from .tables.columns import Table
from .warehouse.batch import Batch
from .warehouse.destinations import require_row_replacement
from .warehouse.limits import fit_rows
from .warehouse.resources import loading_destination, table_resources


# The empty spec leaves settings to `load_settings`, so that they mean the same here and in `sync`.
@dlt.source(name="runtype_evals", section="runtype_evals", spec=BaseConfiguration)
def runtype_evals_source(
    suite_ids: Sequence[str] | str | None = None,
    *,
    agent_id: Sequence[str] | str | None = None,
    flow_id: Sequence[str] | str | None = None,
    api_key: str | None = None,
    api_url: str | None = None,
    history: bool | None = None,
    content: bool | None = None,
    full_refresh: bool | None = None,
    recheck_after: timedelta | float | str | None = None,
    concurrency: int | None = None,
    max_wait: float | None = None,
) -> list[DltResource]:
    """Runtype's eval suites, one resource per table. Raises if anything could not be read.

    An argument that is left out comes from `[sources.runtype_evals]` or the environment. For a
    scheduled job use `sync`, which adds a lock, repair after a crash and partial results.

    Args:
        suite_ids: Suites to load. With no suite, agent or flow, every suite is loaded.
        agent_id: Load the suites of this agent.
        flow_id: Load the suites of this flow.
        api_key: Defaults to RUNTYPE_API_KEY.
        api_url: Defaults to RUNTYPE_API_URL, then to production.
        history: Add runs, results, reviews, steps and versions. Off by default.
        content: Whether to store inputs, outputs and other free text. On by default.
        full_refresh: Rewrite the current tables and read the reviews again.
        recheck_after: Skip a suite that was fetched within this time and is listed unchanged.
        concurrency: Requests in flight at once.
        max_wait: The longest to wait on rate limits, in seconds.
    """
    settings = load_settings({"history": False}, **locals())
    settings.require_key()
    tables = DATA_TABLES if settings.history else CURRENT_TABLES

    def changes() -> Iterator[Batch]:
        yield from _batches(settings, tables)

    return table_resources(tables, changes)


def _batches(settings: Settings, tables: tuple[Table, ...]) -> Iterator[Batch]:
    if destination := loading_destination():
        require_row_replacement(destination)
    with suppress(CurrentSourceNotAvailable):
        extracted = {resource.name for resource in dlt.current.source().resources.extracted}
        tables = tuple(table for table in tables if table.name in extracted) or tables
    # Iterating outside a pipeline shows everything, and must not mark it as loaded.
    state = dlt.current.source_state() if destination else {}
    memory, report, batch = Memory.read(state), SyncReport(), Batch()
    if destination:
        batch.parts.update({table: {} for table in tables if table.name not in memory.marks})
    with closing(RuntypeClient(settings)) as api:
        context = Context(api, settings, memory, tables, report, partial(fit_rows, destination))
        for writes in find_changes(context, start_listing(api, settings)):
            batch.add(writes)
            if batch.is_full:
                yield batch
                batch = Batch()
    for problem in report.problems:
        dlt.common.logger.warning(str(problem))
    if report.errors:
        raise PartialSyncError(
            f"{report.errors[0]} Nothing was loaded, because of {len(report.errors)} problem(s). "
            "runtype_evals.sync() loads what can be read."
        )
    yield batch
    memory.write(state)
