"""What the warehouse's owner wants left out."""

from dataclasses import dataclass

from ..tables.columns import Row, Table
from .facts import Run, State, Suite


@dataclass(frozen=True)
class Rules:
    content: bool = True
    history_since: float = 0
    suites: frozenset[str] = frozenset()

    @property
    def mark(self) -> object:
        """Differs whenever the same answer would give other rows."""
        return self.content

    @property
    def skips_any(self) -> bool:
        return self.history_since > 0

    def is_too_old(self, run: Run, suite: Suite) -> bool:
        is_needed = run.run_id in (suite.latest_run_id, suite.baseline_run_id)
        return 0 < run.started < self.history_since and not is_needed

    def skips(self, run: Run, suite: Suite) -> bool:
        """An old run that is already loaded stays, and its reviews are still followed."""
        return self.is_too_old(run, suite) and run.state is not State.DONE

    def withhold(self, rows: dict[Table, list[Row]]) -> None:
        """Blanks, in place, the rows of one suite or run."""
        for table, found in rows.items() if not self.content else ():
            blanks = dict.fromkeys(column.name for column in table.columns if column.is_content)
            for row in found:
                row.update(blanks)
