"""What the warehouse's owner wants left out: by the settings, and by the stored rules of `forget`."""

from collections.abc import Iterable
from datetime import datetime

from ..tables.columns import Row, Table
from ..tables.history import RUNS
from .facts import Run, Suite, fingerprint
from .people import PERSONAL, Kind, People, Rule, RunCases, Trace, blank
from .receipts import Receipt


class Rules:
    def __init__(
        self,
        content: bool = True,
        history_since: float = 0,
        stored: Iterable[Rule] = (),
        traces: Iterable[Trace] = (),
    ) -> None:
        rules = sorted(set(stored))
        values = {kind: frozenset(rule.value for rule in rules if rule.kind is kind) for kind in Kind}
        self.content = content and not values[Kind.CONTENT]
        self.history_since = history_since
        self.suites, self._runs = values[Kind.SUITE], values[Kind.RUN]
        self.before = max((datetime.fromisoformat(one).timestamp() for one in values[Kind.BEFORE]), default=0)
        self.people = People(rules, traces)
        personal = [rule for rule in rules if rule.kind in PERSONAL]
        # Differs whenever the same answer would give other rows.
        self.mark = fingerprint([self.content, personal]) if personal else self.content

    @property
    def skips_any(self) -> bool:
        return bool(self.history_since > 0 or self.before or self._runs or self.suites)

    def forgets(self, run: Run) -> bool:
        return run.run_id in self._runs or run.suite_id in self.suites or 0 < run.started < self.before

    def skips(self, run: Run, suite: Suite) -> bool:
        """`history_since` only keeps runs out. One that has results or steps is followed like any other."""
        if self.forgets(run):
            return True
        is_needed = run.run_id in (suite.latest_run_id, suite.baseline_run_id)
        if is_needed or not 0 < run.started < self.history_since:
            return False
        return not run.receipts.replacing(RUNS, Receipt()).has_rows

    def withhold(self, rows: dict[Table, list[Row]], run_cases: RunCases = ()) -> None:
        """Blanks, in place, the rows of one suite or run."""
        self.people.withhold(rows, run_cases)
        for table, found in rows.items() if not self.content else ():
            blank(table, found)
