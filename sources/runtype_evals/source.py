"""The plain dlt source."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from functools import partial
from typing import Any

import dlt
from dlt.common.configuration.specs import BaseConfiguration
from dlt.sources import DltResource

from .configuration import NAME, load_settings
from .errors import SettingsError
from .plain.extraction import Changes, Extraction, every_row
from .plain.pipeline import is_inside_a_resource, loading_pipeline
from .plain.steps import Change, TableResource
from .tables import CURRENT_TABLES, DATA_TABLES
from .tables.columns import Table
from .warehouse.loading import MERGE, column_hints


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
    history_since: date | timedelta | str | None = None,
    content: bool | None = None,
    full_refresh: bool | None = None,
    recheck_after: timedelta | float | str | None = None,
    concurrency: int | None = None,
    max_wait: float | None = None,
    reapply_steps: bool = False,
) -> list[DltResource]:
    """Runtype's eval suites, one resource per table. Raises if anything could not be read.

    An argument that is left out comes from `[sources.runtype_evals]` or the environment. For a
    scheduled job use `sync`, which adds a lock, partial results and a log.

    Args:
        suite_ids: Suites to load. With no suite, agent or flow, every suite is loaded.
        agent_id: Load the suites of this agent.
        flow_id: Load the suites of this flow.
        api_key: Defaults to RUNTYPE_API_KEY.
        api_url: Defaults to RUNTYPE_API_URL, then to production.
        history: Add runs, results, reviews, steps and versions. Off by default.
        history_since: Load no older runs: a date, a timestamp, or an age such as `90d`.
        content: Whether to store inputs, outputs and other free text. On by default.
        full_refresh: Rewrite the current tables and read every run's scores again.
        recheck_after: Skip a suite that was fetched within this time and is listed unchanged.
        concurrency: Requests in flight at once.
        max_wait: The longest to wait on rate limits, in seconds.
        reapply_steps: Send the stored rows through your maps, filters and transformers again.
    """
    arguments = {name: value for name, value in locals().items() if name != "reapply_steps"}
    read_settings = partial(load_settings, {"history": False}, **arguments)
    settings = read_settings()
    tables = DATA_TABLES if settings.history else CURRENT_TABLES

    def read(is_iterated: bool) -> Iterator[Changes | None]:
        # The key is needed only now, so that an orchestrator can list the tables without one.
        with_key = settings if settings.api_key else read_settings()
        if not (pipeline := loading_pipeline()):
            yield from every_row(with_key, tables)
        elif is_iterated:  # the user's loop would get files and bookkeeping in place of rows
            raise SettingsError(
                "The source can't be iterated while a pipeline extracts. "
                "Read it before the run, as in `list(source.cases)`, or pipe it into a transformer."
            )
        else:
            yield from Extraction(pipeline, with_key, reapplies_steps=reapply_steps).changes()

    @dlt.resource(selected=False)
    def changes() -> Iterator[Changes | None]:
        """One pass over the API feeds every table. dlt calls this as a run or an iteration begins."""
        return read(is_iterated=is_inside_a_resource() or not loading_pipeline())

    return [_resource(table, changes) for table in tables]


def _resource(table: Table, changes: DltResource) -> DltResource:
    def rows(changes: Changes) -> Change | None:
        return changes.get(table)

    kind: Any = type(table.name, (TableResource,), {"table": table})
    hints = dlt.mark.make_hints(columns=column_hints(table), write_disposition=MERGE)
    resource: DltResource = kind.from_data(rows, table.name, NAME, hints, data_from=changes)
    return DltResource.add_yield_map(resource, Change.items)
