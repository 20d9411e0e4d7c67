"""What one sync tells the next. It is stored as dlt state, so its shape is a file format."""

import hashlib
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, PlainSerializer
from pydantic_core import to_json

from ..errors import DestinationError
from ..tables.columns import EXTRA, Row, Table
from ..tables.history import REVIEWS, RUN_TABLES, RUNS

FORMAT = 1
UNKNOWN = "?"  # a fingerprint that matches nothing

Names = Annotated[set[str], PlainSerializer(sorted)]  # sorted, so that equal states hash alike
Awaited = Literal["end", "scores", "answer"]
Tally = tuple[int, int]  # reviews that agree with the judge, and all reviews


def fingerprint(value: Any) -> str:
    return hashlib.sha256(to_json(value)).hexdigest()[:20]


class KnownSuite(BaseModel):
    agent_id: str | None = None
    flow_id: str | None = None
    listed_as: str = UNKNOWN  # fingerprint of its listing entry when last fetched
    loaded_as: str = UNKNOWN  # fingerprint of the tables and options that were in force then
    fetched_at: float = 0


class Run(BaseModel):
    """A run that is fully loaded keeps only its start time and the sum of its reviews."""

    started_at: float = 0
    missing: Names = set()  # tables that still wait for it
    abandoned: Names = set()  # tables that wait for a full refresh
    tally: Tally = (0, 0)
    reviews: str = ""  # fingerprint; empty for none
    facts: Row = {}  # its row in `runs` so far
    written: str = UNKNOWN  # fingerprint of that row
    has_final_row: bool = False  # while that row is read again, and may give way only to another final one
    has_ended: bool = False
    is_graded: bool = False
    waiting_for: Awaited | None = None
    waiting_since: float = 0
    not_before: float = 0

    @classmethod
    def new(cls) -> Self:
        return cls(missing={table.name for table in RUN_TABLES}, reviews=UNKNOWN)

    def stop_waiting(self) -> None:
        self.waiting_for, self.waiting_since, self.not_before = None, 0, 0

    def abandon(self, tables: set[str]) -> None:
        self.missing, self.abandoned = self.missing - tables, self.abandoned | tables
        self.stop_waiting()

    def revive(self) -> None:
        self.missing, self.abandoned = self.missing | self.abandoned, set()
        self.stop_waiting()


class Ledger(BaseModel):
    """One suite's history: its runs, and what is left to read."""

    runs: dict[str, Run] = {}
    pointers: tuple[str | None, str | None] = (None, None)  # the latest and the baseline run
    latest: str = UNKNOWN  # fingerprint of `latestRun`
    in_flight: str | None = None  # the latest run while the suite itself reports its progress
    is_listed: bool = False
    list_failed_at: float = 0  # zero unless the last try at its run list failed
    is_gone: bool = False
    tally: Tally | None = None  # `judgeAgreement`; None if unreadable
    gap: Tally = (0, 0)  # the part of the tally that no readable run explains
    to_scan: list[str] | None = None  # runs left to search for a changed review, newest first
    reviews_read_at: float = 0

    def reread_reviews(self) -> None:
        for run in self.runs.values():
            if run.reviews and REVIEWS.name not in run.abandoned:
                run.missing.add(REVIEWS.name)


class Memory(BaseModel):
    account: str | None = None  # empty if the API would not say
    suites: dict[str, KnownSuite] = {}
    ledgers: dict[str, Ledger] = {}
    visited: Names | None = None  # the suites that an unfinished round has dealt with
    failing: Names = set()  # the suites whose last fetch failed
    # Table, then suite: the cursor and fingerprint of the rows there.
    marks: dict[str, dict[str, str]] = Field(default_factory=dict, exclude=True)

    @classmethod
    def read(cls, state: dict[str, Any]) -> Self:
        """Marks live in each resource's own state, so that dlt resets them when it drops the table."""
        if state.get("format", FORMAT) > FORMAT:
            raise DestinationError("A newer dlt-source-runtype wrote this dataset. Upgrade this one.")
        resources = state.get("resources", {})
        marks = {name: dict(own["marks"]) for name, own in resources.items() if "marks" in own}
        return cls.model_validate({**state.get("memory", {}), "marks": marks})

    def write(self, state: dict[str, Any]) -> None:
        state["format"] = FORMAT
        state["memory"] = self.model_dump(mode="json", exclude_defaults=True)
        resources = state.setdefault("resources", {})
        for name, own in resources.items():
            if name not in self.marks:
                own.pop("marks", None)
        for name, marks in self.marks.items():
            resources.setdefault(name, {})["marks"] = dict(marks)

    def begin_table(self, table: Table) -> None:
        """For a table that is new or lost rows: nothing counts as loaded into it."""
        self.marks[table.name] = {}
        for suite in self.suites.values():
            suite.loaded_as = UNKNOWN
        for ledger in self.ledgers.values() if table in RUN_TABLES else ():
            ledger.latest = UNKNOWN
            for run in ledger.runs.values():
                run.missing |= {table.name} - run.abandoned
                run.has_final_row &= table is not RUNS
                run.written = UNKNOWN
                if table is REVIEWS:
                    run.reviews = UNKNOWN

    def forget_content(self) -> None:
        """The only content here is in the rows of unfinished runs."""
        for ledger in self.ledgers.values():
            for run in ledger.runs.values():
                run.facts.pop(EXTRA.name, None)

    def distrust(self, suites: Iterable[Row], runs: Iterable[Row], reviewed: Iterable[Row]) -> None:
        """For tables that may be ahead of this memory. The arguments are what the tables hold."""
        self.marks = {name: {} for name in self.marks}
        for row in suites:
            self.suites.setdefault(row["suite_id"], KnownSuite.model_validate(row))
        for suite in self.suites.values():
            suite.loaded_as = UNKNOWN
        for row in runs:
            run = self._run(row)
            run.written = UNKNOWN
            if (
                RUNS.name in run.missing | run.abandoned
            ):  # so that a failed re-read can't blank what the row has
                run.facts = {**row, **run.facts}
        for row in reviewed:
            self._run(row).reviews = UNKNOWN
        for ledger in self.ledgers.values():
            for run in ledger.runs.values():
                run.reviews = run.reviews and UNKNOWN
            ledger.reread_reviews()

    def _run(self, row: Row) -> Run:
        suite_id = row["suite_id"]
        ledger = self.ledgers.setdefault(suite_id, Ledger(is_gone=suite_id not in self.suites))
        return ledger.runs.setdefault(row["run_id"], Run.new())
