"""The helper views that the public views of formats 1 and 2 were built on."""

from collections.abc import Collection
from contextlib import suppress

from dlt.destinations.exceptions import DatabaseException

from ..connection import SqlClient

# Each comes before those that it reads.
_RETIRED = (
    *("_case_pairs", "_comparisons", "_failure_reasons", "_run_facts", "_standings", "_suite_history"),
    *("_alarms", "_references", "_case_lists", "_run_pairs", "_run_names", "_run_spending", "_run_errors"),
    *("_tool_failures", "_priced_results", "_unique_names", "_explained_results", "_misses", "_bare_results"),
    *("_results", "_runs", "_run_tracks", "_run_models", "_case_periods", "_suite_periods", "_run_counts"),
)


def drop_retired_views(sql: SqlClient, our_views: Collection[str]) -> None:
    """Call it once the public views are replaced."""
    for name in _RETIRED:
        if name in our_views:
            with suppress(DatabaseException):  # Postgres refuses while a user's view is built on it
                sql.execute_sql(f"drop view {sql.make_qualified_table_name(name)}")
