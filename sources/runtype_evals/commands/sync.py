"""The scheduled job: lock, restore, load what changed, and report."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import Any

from ..api.client import RuntypeClient
from ..configuration import load_settings
from ..errors import AccountChangedError, ApiError, ForbiddenError, UnauthorizedError
from ..exports.writing import write_export
from ..reconcile.ledger import Ledger
from ..reconcile.loop import Sync
from ..reconcile.selection import Listings, start_listing
from ..report import SyncReport
from ..settings import Settings
from ..tables import CURRENT_TABLES, DATA_TABLES
from ..views.install import refresh, update_views
from ..warehouse.adapters.files import Files
from ..warehouse.analysis import doubt_about_live_alias
from ..warehouse.batch import Batch
from ..warehouse.connection import open_warehouse
from ..warehouse.destinations import with_default_history
from ..warehouse.failures import plain_error
from ..warehouse.opening import open_ledger
from ..warehouse.store import Store
from ..warehouse.whole_tables import replace_tables, require_writable
from ..warehouse.withholding import has_rules_to_apply
from .alerts import announce
from .notify import Recipient, recipients_of

COMMIT_SECONDS = 60.0

OnProgress = Callable[[SyncReport], None]

logger = logging.getLogger("runtype_evals")


def sync(*, on_progress: OnProgress | None = None, **settings: Any) -> SyncReport:
    """Brings the warehouse up to date, and says how that went.

    Takes the settings by name: `api_key`, `api_url`, `suite_ids`, `agent_id`, `flow_id`, `destination`,
    `dataset`, `database`, `history`, `history_since`, `live_alias`, `content`, `full_refresh`,
    `recheck_after`, `concurrency`, `max_wait`, `export` and `notify_urls`.
    One that is left out comes from `[sources.runtype_evals]` or the environment.

    Returns a report whose `status` is `ok` or `partial`. A failure raises a `RuntypeEvalsError`.
    """
    return run_sync(load_settings(**settings), on_progress)


def run_sync(settings: Settings, on_progress: OnProgress | None = None) -> SyncReport:
    settings = with_default_history(settings)
    tables = DATA_TABLES if settings.history else CURRENT_TABLES
    report = SyncReport(rows={table.name: 0 for table in tables})
    recipients = recipients_of(settings)

    def steps(ledger: Ledger, listings: Listings) -> Iterator[None]:
        for _ in Sync(ledger, api, settings).steps(listings):
            report.requests = api.transport.requests
            if on_progress:
                on_progress(report)
            yield
        report.requests = api.transport.requests

    with (
        closing(RuntypeClient(settings)) as api,
        open_warehouse(settings) as warehouse,
        warehouse.lock(),
    ):
        if isinstance(warehouse, Files):
            require_writable(warehouse)
            ledger = open_ledger(None, settings, tables, report)
            replace_tables(warehouse, ledger, steps(ledger, start_listing(api, settings)))
            report.finish("ok")
        else:
            listings = start_listing(api, settings)
            store = Store(warehouse, tables, report)
            with _failure_logged(store, api, settings):
                store.apply_rules()
                store.blank_current_tables()
                last_batch = _load_in_batches(steps(store.ledger, listings), store, settings)
                _finish(last_batch, store, settings, recipients)
                if settings.export:
                    write_export(warehouse, settings.export, only_changes=True)
    for problem in report.problems:
        logger.warning("%s", problem)
    return report


@contextmanager
def _failure_logged(store: Store, api: RuntypeClient, settings: Settings) -> Iterator[None]:
    report, dataset = store.ledger.report, store.dataset
    try:
        yield
    except AccountChangedError:
        raise
    except BaseException as error:  # Airflow's timeout, for one, is no Exception
        # A load under way must end before the report says `failed` and the lock is released.
        with suppress(Exception):
            store.background.wait()
        report.requests = api.transport.requests
        store.ledger.fail(str(plain_error(error)) or "Interrupted. The next sync carries on.")
        report.finish("failed")
        with suppress(Exception):  # the destination itself may be what failed
            if isinstance(error, UnauthorizedError | ForbiddenError) and not dataset.layout:
                _set_up(store)  # so that `status` and the dashboard can say why it is empty
            store.write_log(patient=False)
            # The export shows the failure too, since its readers see nothing else.
            if settings.export and isinstance(error, ApiError) and dataset.layout:
                write_export(dataset.warehouse, settings.export, only_changes=True)
        raise


def _load_in_batches(steps: Iterator[None], store: Store, settings: Settings) -> Batch:
    """Batches keep memory flat, and a kill loses at most one. Returns the last, which isn't loaded yet."""
    batch, commit_at = Batch(), time.monotonic() + COMMIT_SECONDS
    is_new = not store.dataset.layout
    try:
        for _ in steps:
            batch.add(store.ledger.take_writes(ends_load=False))
            if is_new and batch.parts:  # now, while the first sync is waiting for the API anyway
                store.background.start(partial(_set_up, store))
                is_new = False
            # While the last load is still under way, it is quicker to read on than to wait for it.
            if batch.is_full(times=2 if store.background.is_busy() else 1) or time.monotonic() >= commit_at:
                store.start_commit(batch)
                batch, commit_at = Batch(), time.monotonic() + COMMIT_SECONDS
    except ApiError:
        # Keep the rows that were read before the error, and record that the other suites are stale.
        if any(suite.was_loaded for suite in store.ledger.inventory.suites.values()):
            store.commit(batch)
            refresh(store.dataset, settings.live_alias)
        raise
    return batch


def _set_up(store: Store) -> None:
    with store.session() as sql:
        store.create_tables()
        if store.dataset.warehouse.has_views:
            update_views(store.dataset, sql)


def _finish(batch: Batch, store: Store, settings: Settings, recipients: Sequence[Recipient]) -> None:
    report, dataset = store.ledger.report, store.dataset
    with ExitStack() as session:
        sql = session.enter_context(store.session())
        store.commit(batch, is_last=True)
        store.verify()
        if has_rules_to_apply(store.ledger):  # a case that has become a forgotten person's has a history too
            session.close()  # which is slow on DuckDB, so it is done only when needed
            store.apply_rules()
            sql = session.enter_context(store.session())
            store.commit(Batch())
        refresh(dataset, settings.live_alias, is_audited=True)
        if doubt := doubt_about_live_alias(dataset, sql, settings.live_alias):
            store.ledger.warn(doubt)
        announce(store, recipients)
        report.finish("partial" if report.errors else "ok")
        store.write_log()
