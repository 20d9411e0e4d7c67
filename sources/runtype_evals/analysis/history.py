"""What the analysis is given: stored rows, in any order. warehouse/history.py names their columns."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

import pyarrow as pa

from ..tables.columns import Row
from ..text import shortened
from .runs import MAIN, Run


class LiveVersion(NamedTuple):
    """The version of a suite's agent that is live now."""

    agent_version_id: str
    since: datetime
    version_number: int | None = None
    label: str | None = None

    @property
    def name(self) -> str:
        """Such as "14, 'shorter prompt'", to follow the word "version"."""
        number = self.agent_version_id if self.version_number is None else self.version_number
        return f"{number}, '{shortened(self.label, 80)}'" if self.label else str(number)

    def is_tested_by(self, runs: Iterable[Run]) -> bool:
        return any(run.is_scored and not run.has_overrides and self._was_run_by(run) for run in runs)

    def _was_run_by(self, run: Run) -> bool:
        if run.agent_version_id is None:  # then it ran whatever was live
            return run.track == MAIN and run.sorts_at >= self.since
        return run.agent_version_id == self.agent_version_id


class SuiteHistory(NamedTuple):
    suite_id: str
    keeps_runs: bool  # False if the dataset has only the current tables
    suite: Row | None  # None once it is deleted
    latest_run: Row | None
    cases: list[Row]
    runs: list[Row]
    suite_versions: list[Row]
    case_versions: list[Row]  # needed only where there are runs
    live_version: LiveVersion | None  # None for a flow, and where the deployments don't say


class Histories(NamedTuple):
    """Some suites. They share the tables that grow with each result, since Arrow is slow on small pieces."""

    suites: list[SuiteHistory]
    results: pa.Table
    misses: pa.Table  # the rows of `grader_results` that didn't pass
    steps: pa.Table
