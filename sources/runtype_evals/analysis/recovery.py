"""An incident from the run that opens it to the run that ends it."""

from dataclasses import replace
from hashlib import sha256

import numpy as np

from .breaks import TRUSTED_RECORD, Break
from .evidence import Counts, Mask, diffuse_evidence, evidence, is_diffuse
from .records import Ending, Finding, History, Incident, IncidentCase, Outcome

_SETTLED_RUNS = 5
_STILL_WORSE_AT = 3


class Course:
    """One incident's cases, and how they have done since it was detected."""

    def __init__(self, history: History, found: Break, row: int) -> None:
        self._history, self._found, self._detected_row = history, found, row
        self._finding = found.finding
        self._strict = history.runs[row].strict and history.runs[found.last_good_row].strict
        self._errored = found.cases & (history.outcomes[row] == Outcome.ERRORED)
        self._rows: list[int] = []  # the later runs with the same `strict`
        self.started_row = found.row
        self.cases, self.failing = found.cases.copy(), found.cases.copy()
        self._never_passed = found.cases.copy()
        # A collapse also fails cases that were too flaky to name. It is no part of their records either.
        self.swept_along = (history.outcomes[row] > Outcome.PASSED) & (found.finding is Finding.COLLAPSED)
        self._failing_again = np.zeros_like(found.cases)  # whether its last failure followed another
        # Cases that were fixed some runs ago are watched again. If they break anew, that has its own cause.
        self._settled = np.zeros_like(found.cases)
        self._passes_in_a_row = np.zeros(len(found.cases), int)
        self._passing_since = np.zeros(len(found.cases), int)  # a row
        self.ending: Ending | None = None
        self._ended_row = row

    @property
    def unwatched(self) -> Mask:
        unwatched: Mask = (self.cases & ~self._settled) | self.swept_along
        return unwatched

    def explains(self, found: Break, row: int) -> bool:
        """Whether a break that was found in that row is more of the same, whenever it seems to start."""
        outcomes = self._history.outcomes[self.started_row : found.row, found.cases]
        failed_then = (outcomes[:1] > Outcome.PASSED).any(axis=0)
        if (failed_then & (outcomes != Outcome.PASSED).all(axis=0)).mean() > 0.5:
            return True
        # A model that is a little worse everywhere shows in a few more cases every few runs.
        is_same_agent = self._history.runs[self.started_row].agent == self._history.runs[row].agent
        return is_same_agent and bool(found.counts.was_mixed.any()) and is_diffuse(found.counts)

    def extend(self, found: Break) -> None:
        """Takes in cases that broke with the others, but took longer to show it."""
        self.cases |= found.cases
        self.failing |= found.cases
        self._never_passed |= found.cases
        self._settled &= ~found.cases
        self._passes_in_a_row[found.cases] = 0
        counts = (np.where(found.cases, *pair) for pair in zip(found.counts, self._found.counts, strict=True))
        self._found = replace(self._found, counts=Counts(*counts))
        if found.finding is Finding.COLLAPSED:
            self._finding = found.finding

    def observe(self, row: int, passed: Mask, failed: Mask) -> None:
        # A strict run is the harder one: its passes would pass any run, and only its failures might not.
        strict = self._history.runs[row].strict
        if strict < self._strict:
            passed = passed & self._errored  # an error has nothing to do with `strict`
        self._passing_since[self.failing & passed] = row
        self.failing &= ~passed
        self._never_passed &= ~passed
        self.swept_along &= ~passed
        self._passes_in_a_row += passed
        self._settled |= self.cases & (self._passes_in_a_row >= _SETTLED_RUNS)
        if strict <= self._strict:
            self._failing_again[failed] = self.failing[failed]
            self.failing |= self.cases & failed
            self._passes_in_a_row[failed] = 0
        if strict == self._strict:
            self._rows.append(row)

    def ending_now(self, gone: Mask, in_incidents: Mask) -> Ending | None:
        """`gone` are the cases that are deleted or disabled, and have no later result."""
        if (self._never_passed & ~gone).any():
            return None
        if self._is_back_to_usual(self.failing, in_incidents) and not self._never_passed.any():
            return Ending.RECOVERED
        if (self.failing & gone).any() and self._is_back_to_usual(self.failing & ~gone, in_incidents | gone):
            return Ending.REMOVED
        return None

    def end(self, ending: Ending, row: int) -> None:
        self.ending, self._ended_row = ending, row
        if ending is Ending.RECOVERED:
            self.failing[:] = False  # what fails now, fails as it used to

    def _is_back_to_usual(self, failing: Mask, in_incidents: Mask) -> bool:
        before = self._found.counts
        # Among hundreds of dependable cases a few fail in any run, but none of them twice in a row.
        strays = failing & before.was_dependable & (before.results_before >= TRUSTED_RECORD)
        if (strays & self._failing_again).any() or strays.sum() > before.stray_rates[self.cases].sum():
            return False
        if self._are_others_still_worse(in_incidents):
            return False
        usual_rates = np.where(before.was_dependable, before.stray_rates, before.failure_rate_before)
        if failing.sum() <= round(usual_rates[self.cases].sum()):
            return True
        # Flaky cases are named for having had a lucky record, which they may never match again. Luck
        # evens out over the whole suite, so it is enough that its latest runs look as they used to.
        suite = self._lately(_SETTLED_RUNS).without(in_incidents & ~self.cases)
        return len(self._rows) >= _SETTLED_RUNS and bool(evidence(suite) < 1)

    def _are_others_still_worse(self, in_incidents: Mask) -> bool:
        """A model that is worse everywhere lets the few named cases pass now and then, but not for long."""
        if self._finding is Finding.COLLAPSED or self._passes_in_a_row[self.cases].min() >= _SETTLED_RUNS:
            return False
        now, lately = (self._lately(runs).without(in_incidents | self.cases) for runs in (1, 3))
        fail_more_now = now.failures[now.is_judged].sum() > now.failure_rate_before[now.is_judged].sum()
        return bool(fail_more_now) and diffuse_evidence(lately) >= _STILL_WORSE_AT

    def _lately(self, runs: int) -> Counts:
        """The latest runs since it was detected, against the records from before it began."""
        history, row = self._history, self._detected_row
        results, failures = history.select(self._rows[-runs:]).tally(
            history.definitions[row], history.gradings[row]
        )
        return self._found.counts._replace(results=results, failures=failures)

    def as_incident(self) -> Incident:
        runs, before = self._history.runs, self._found.counts
        started = runs[self.started_row]
        # While it is open, a case that is deleted or disabled neither fails nor is fixed.
        failing = self.failing if self.ending else self.failing & self._history.is_active
        cases = [
            IncidentCase(
                column=column,
                runs_before=int(before.results_before[column]),
                passes_before=int(before.results_before[column] - before.failures_before[column]),
                is_failing=bool(failing[column]),
                fixed=None if self.failing[column] else runs[self._passing_since[column]],
            )
            for column in np.flatnonzero(self.cases).tolist()
        ]
        return Incident(
            incident_id="incident_" + sha256(started.run_id.encode()).hexdigest()[:20],
            finding=self._finding,
            started=started,
            last_good=runs[self._found.last_good_row],
            detected=runs[self._detected_row],
            cases=cases,
            errored_cases=int(self._errored.sum()),
            ending=self.ending,
            ended=runs[self._ended_row] if self.ending else None,
        )
