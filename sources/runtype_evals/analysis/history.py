"""What the analysis is given: one suite's stored rows, in any order."""

from dataclasses import dataclass

import pyarrow as pa

from ..tables.columns import Row
from .live import LiveVersion


@dataclass(frozen=True, kw_only=True)
class SuiteHistory:
    """warehouse/history.py names the columns. The tables that grow with each result stay in Arrow."""

    suite_id: str
    keeps_runs: bool  # False if the dataset has only the current tables
    suite: Row | None  # None once it is deleted
    latest_run: Row | None
    cases: list[Row]
    runs: list[Row]
    suite_versions: list[Row]
    case_versions: list[Row]  # needed only where there are results
    results: pa.Table
    misses: pa.Table  # the rows of `grader_results` that didn't pass
    steps: pa.Table
    live_version: LiveVersion | None = None  # None for a flow, and where the deployments don't say
