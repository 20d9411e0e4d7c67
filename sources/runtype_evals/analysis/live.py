"""The version of a suite's agent that is live now, and whether the suite has tested it."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from ..text import shortened
from .runs import MAIN, Run


class LiveVersion(NamedTuple):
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
        """A run with overrides tested something else. On `main`, one with no version ran the live one."""
        for run in runs:
            is_unnamed = run.agent_version_id is None and run.track == MAIN
            has_run_it = run.agent_version_id == self.agent_version_id or (
                is_unnamed and run.sorts_at >= self.since
            )
            if has_run_it and run.is_scored and not run.has_overrides:
                return True
        return False
