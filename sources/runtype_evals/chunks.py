"""Commits what a sync finds in chunks, so that memory stays flat and a kill loses little."""

import time
from collections.abc import Callable

from .errors import ApiError
from .incremental.context import Context
from .incremental.rounds import find_changes
from .incremental.selection import Listings
from .warehouse.batch import Batch
from .warehouse.store import Store

COMMIT_SECONDS = 60.0


def load_changes(context: Context, listings: Listings, store: Store, on_step: Callable[[], None]) -> None:
    report, transport = context.report, context.api.transport
    batch, commit_at = Batch(), time.monotonic() + COMMIT_SECONDS
    try:
        for writes in find_changes(context, listings):
            batch.add(writes)
            report.requests = transport.requests
            on_step()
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
