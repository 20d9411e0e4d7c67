"""The scheduled job: lock, restore, find what changed, and commit it in chunks."""

import logging
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from .api.client import RuntypeClient
from .configuration import load_settings
from .errors import AccountChangedError, ApiError
from .incremental.context import Context
from .incremental.rounds import find_changes
from .incremental.selection import Listings, start_listing
from .report import Problem, SyncReport
from .settings import Settings
from .tables import CURRENT_TABLES, DATA_TABLES
from .warehouse.batch import Batch, warm_up
from .warehouse.connection import open_warehouse
from .warehouse.destinations import max_row_bytes
from .warehouse.failures import plain_error
from .warehouse.locks import hold_lock
from .warehouse.store import Store

COMMIT_SECONDS = 60.0

OnProgress = Callable[[SyncReport], None]

logger = logging.getLogger("runtype_evals")


def sync(*, on_progress: OnProgress | None = None, **settings: Any) -> SyncReport:
    """Brings the warehouse up to date, and says how that went.

    Takes the settings by name: `api_key`, `api_url`, `suite_ids`, `agent_id`, `flow_id`, `destination`,
    `dataset`, `database`, `history`, `content`, `full_refresh`, `recheck_after`, `concurrency` and
    `max_wait`. One that is left out comes from `[sources.runtype_evals]` or the environment.

    Returns a report whose `status` is `ok` or `partial`. A failure raises a `RuntypeEvalsError`.
    """
    return run_sync(load_settings(**settings), on_progress)


def run_sync(settings: Settings, on_progress: OnProgress | None = None) -> SyncReport:
    tables = DATA_TABLES if settings.history else CURRENT_TABLES
    report = SyncReport(rows={table.name: 0 for table in tables})
    with (
        closing(RuntypeClient(settings)) as api,
        open_warehouse(settings) as warehouse,
        hold_lock(warehouse) as lock,
    ):
        listings = start_listing(api, settings)
        warm_up()
        store = Store(warehouse, lock, tables, report)
        context = Context(
            api, settings, store.memory, tables, report, max_row_bytes(warehouse.pipeline.destination)
        )
        try:
            _load_changes(context, listings, store, on_progress or (lambda report: None))
        except AccountChangedError:
            raise
        except (Exception, KeyboardInterrupt) as error:
            cause = plain_error(error)
            report.requests = api.transport.requests
            report.problems.append(Problem(str(cause) or "Interrupted. The next sync carries on."))
            report.finish("failed")
            with suppress(Exception):  # the destination itself may be what failed
                store.log_failure()
            raise
    for problem in report.problems:
        logger.warning("%s", problem)
    return report


def _load_changes(context: Context, listings: Listings, store: Store, on_progress: OnProgress) -> None:
    report, transport = context.report, context.api.transport
    batch, commit_at = Batch(), time.monotonic() + COMMIT_SECONDS
    try:
        for writes in find_changes(context, listings):
            batch.add(writes)
            report.requests = transport.requests
            on_progress(report)
            if batch.is_full or time.monotonic() >= commit_at:
                store.commit(batch)
                batch, commit_at = Batch(), time.monotonic() + COMMIT_SECONDS
    except ApiError:
        # Rows fetched before a key was revoked, or the lesson of which suites to try last.
        if batch.parts or (context.memory.suites and context.memory.failing):
            store.commit(batch)
        raise
    report.requests = transport.requests
    store.commit(batch, finish=True)
