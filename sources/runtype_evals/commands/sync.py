"""The scheduled job: lock, restore, load what changed, and report."""

import logging
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import Any

from ..api.client import RuntypeClient
from ..configuration import load_settings
from ..errors import AccountChangedError
from ..incremental.context import Context
from ..incremental.selection import start_listing
from ..report import Problem, SyncReport
from ..settings import Settings
from ..tables import CURRENT_TABLES, DATA_TABLES
from ..warehouse.connection import open_warehouse
from ..warehouse.failures import plain_error
from ..warehouse.limits import fit_rows
from ..warehouse.locks import hold_lock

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
        # Imported while the listing is on its way, since Arrow takes as long to load as a few requests.
        from ..chunks import load_changes
        from ..warehouse.store import Store

        store = Store(warehouse, lock, tables, report)
        context = Context(
            api, settings, store.memory, tables, report, partial(fit_rows, warehouse.pipeline.destination)
        )
        try:
            load_changes(context, listings, store, lambda: on_progress(report) if on_progress else None)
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
