"""The plain dlt source."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from functools import partial

import dlt
from dlt.common.configuration.specs import BaseConfiguration
from dlt.extract import DltResource

from ..configuration import load_settings
from ..tables import CURRENT_TABLES, DATA_TABLES
from ..tables.columns import Table
from ..warehouse.layout import column_hints
from .extraction import Extraction
from .pipeline import replacing
from .steps import Arrival, Parcel, TableResource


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
    """
    read_settings = partial(load_settings, {"history": False}, **locals())
    settings = read_settings()
    tables = DATA_TABLES if settings.history else CURRENT_TABLES

    @dlt.resource(selected=False)
    def changes() -> Iterator[dict[Table, Parcel]]:
        """One pass over the API feeds every table."""
        # The key is needed only now, so that an orchestrator can list the tables without one.
        yield from Extraction(settings if settings.api_key else read_settings(), tables).batches()

    return [_resource(table, changes) for table in tables]


def _resource(table: Table, changes: DltResource) -> DltResource:
    def rows(parcels: dict[Table, Parcel]) -> Parcel | None:
        return parcels.get(table)

    hints = dlt.mark.make_hints(columns=column_hints(table), write_disposition=replacing(table))
    resource = TableResource.from_data(rows, table.name, "runtype_evals", hints, data_from=changes)
    return resource.add_step(Arrival(table))
