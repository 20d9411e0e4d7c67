"""What the warehouse holds of each suite and run. Times are seconds since 1970, and 0 means never."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from enum import StrEnum, auto
from typing import Any, NamedTuple, TypeVar

from ..api.json_text import dump_rows
from ..tables.columns import Row, Table
from .receipts import NO_AGENT_ROWS, NO_RUN_ROWS, NO_SUITE_ROWS, Receipt, Receipts

FORMAT = 3
DAY = 24 * 3600
WEEK = 7 * DAY
UNDISCLOSED = "undisclosed"  # the organization, where the API would not say


def fingerprint(value: Any) -> str:
    return hashlib.sha256(dump_rows(value)).hexdigest()[:20]


class State(StrEnum):
    """How the last read of one endpoint went. The more pressing states come first."""

    FAILED = auto()
    REFUSED = auto()  # it met the rate limit once, which need not be this read's fault
    UNREAD = auto()
    IN_FLIGHT = auto()
    NOT_FOUND = auto()
    FORBIDDEN = auto()  # only of deployments and versions, which a key can do without
    NO_SCORES = auto()
    UNSETTLED = auto()
    NEW_FIELDS = auto()  # loaded by a release that stored less
    DONE = auto()


FIRST_READS = frozenset({State.UNREAD, State.REFUSED})
UNFINISHED = FIRST_READS | {State.FAILED}
WAITING = frozenset({State.IN_FLIGHT, State.NOT_FOUND, State.NO_SCORES, State.UNSETTLED})
_URGENCY = {state: position for position, state in enumerate(State)}


class ReadOrder(StrEnum):
    """The order of a sync's reads. After one is cut short, the next starts with what was left out."""

    USUAL = auto()
    HISTORY_FIRST = auto()
    LONGEST_WAIT_FIRST = auto()


class Account(NamedTuple):
    format: int = 1  # a dataset of format 1 has no row for this
    api_url: str | None = None
    organization: str | None = None
    turn: ReadOrder = ReadOrder.USUAL


class Suite(NamedTuple):
    """A row of `_sync_suites`. tables/bookkeeping.py describes each field."""

    suite_id: str
    state: State = State.UNREAD
    tried: float = 0
    checked: float = 0
    listed_as: str | None = None
    agent_id: str | None = None
    flow_id: str | None = None
    latest_run_id: str | None = None
    latest_mark: str | None = None
    is_running: bool = False
    baseline_run_id: str | None = None
    list_state: State = State.DONE
    list_tried: float = 0
    list_lacks_latest: bool = False
    known_runs: int = 0
    agree: int | None = 0
    reviewed: int | None = 0
    unexplained_agree: int = 0
    unexplained_reviewed: int = 0
    search: float = 0
    obeys: str | None = None
    listed_name: str | None = None
    receipts: Receipts = NO_SUITE_ROWS

    @property
    def id(self) -> str:
        return self.suite_id

    @property
    def is_gone(self) -> bool:
        return self.state is State.NOT_FOUND

    @property
    def running_run_id(self) -> str | None:
        """This run costs no request, because the suite reports its progress."""
        return self.latest_run_id if self.is_running else None

    @property
    def was_loaded(self) -> bool:
        return bool(self.checked or self.known_runs or self.receipts.has_rows)


class Run(NamedTuple):
    """A row of `_sync_runs`."""

    run_id: str
    suite_id: str
    scores: State = State.UNREAD
    results: State = State.UNREAD
    is_skipped: bool = False
    started: float = 0
    seen: float = 0
    tried: float = 0
    waiting: float = 0
    listed_status: str | None = None
    latest_mark: str | None = None
    latest_counts: str | None = None
    agree: int = 0
    reviewed: int = 0
    scores_read: float = 0
    search: float = 0
    obeys: str | None = None
    receipts: Receipts = NO_RUN_ROWS

    @property
    def id(self) -> str:
        return self.run_id

    @property
    def ids(self) -> Row:
        """The columns that all its rows have."""
        return {"run_id": self.run_id, "suite_id": self.suite_id}

    @property
    def state(self) -> State:
        return self.scores if _URGENCY[self.scores] <= _URGENCY[self.results] else self.results

    @property
    def next_try(self) -> float:
        """Due at every sync for the first day, and then at doubling intervals of up to a week."""
        waited = self.tried - self.waiting
        return self.tried + (min(waited, WEEK) if self.state in WAITING and waited >= DAY else 0)


class Agent(NamedTuple):
    """A row of `_sync_agents`."""

    agent_id: str
    deployments: State = State.UNREAD
    versions: State = State.UNREAD
    tried: float = 0
    denied: float = 0
    versions_denied: float = 0
    is_unchecked: bool = False
    live_alias: str | None = None
    pointer: str | None = None
    known_runs: int = 0
    receipts: Receipts = NO_AGENT_ROWS

    @property
    def id(self) -> str:
        return self.agent_id

    @property
    def is_behind(self) -> bool:
        is_unread = self.deployments in UNFINISHED or self.versions in UNFINISHED
        return self.deployments is not State.FORBIDDEN and (is_unread or self.is_unchecked)


Owner = TypeVar("Owner", Suite, Run, Agent)


def with_receipt(owner: Owner, table: Table, receipt: Receipt) -> Owner:
    return owner._replace(receipts=owner.receipts.replacing(table, receipt))


def with_mark(owner: Owner, tables: Iterable[Table], mark: str | None) -> Owner:
    """A mark of None puts the rows in doubt, so that they are written again."""
    for table in tables:
        owner = with_receipt(owner, table, owner.receipts.of(table)._replace(mark=mark))
    return owner


class Book(dict[str, Owner]):
    """The rows of one bookkeeping table, by id."""

    def __init__(self, owners: Iterable[Owner]) -> None:
        super().__init__()
        self.update((owner.id, owner) for owner in owners)
        self.changed: dict[str, bool] = {}  # since the last load, and whether each has a stored row

    def take_changes(self, load_id: str) -> tuple[list[Owner], list[str]]:
        """The rows that go with this load, and the ids of the stored rows that they replace."""
        changed, self.changed = self.changed, {}
        for owner_id in changed:
            self[owner_id] = self[owner_id]._replace(receipts=self[owner_id].receipts.stamped(load_id))
        replaced = [owner_id for owner_id, is_stored in changed.items() if is_stored]
        return [self[owner_id] for owner_id in changed], replaced


class Inventory:
    """All the facts. Change them through `put`, so that the next load stores the change."""

    def __init__(
        self,
        account: Account | None = None,
        suites: Iterable[Suite] = (),
        runs: Iterable[Run] = (),
        agents: Iterable[Agent] = (),
    ) -> None:
        self.account = self.stored_account = account or Account()
        self.suites, self.runs, self.agents = Book(suites), Book(runs), Book(agents)
        self.books: dict[str, Book[Any]]  # by `Table.owner`
        self.books = {"suite_id": self.suites, "run_id": self.runs, "agent_id": self.agents}
        self.last_status: str | None = None  # of the sync before this one
        self.run_ids: dict[str, set[str]] = defaultdict(set)  # by suite
        for run in self.runs.values():
            self.run_ids[run.suite_id].add(run.run_id)

    def suite(self, suite_id: str) -> Suite:
        return self.suites.get(suite_id) or Suite(suite_id)

    def agent(self, agent_id: str) -> Agent:
        return self.agents.get(agent_id) or Agent(agent_id)

    def runs_of(self, suite_id: str) -> list[Run]:
        return [self.runs[run_id] for run_id in self.run_ids[suite_id]]

    def put(self, owner: Suite | Run | Agent) -> None:
        book = self.books[owner._fields[0]]  # its id's column
        before, book[owner.id] = book.get(owner.id), owner
        if before != owner:
            book.changed.setdefault(owner.id, before is not None)
        if isinstance(owner, Run) and owner.id not in self.run_ids[owner.suite_id]:
            self.run_ids[owner.suite_id].add(owner.id)
            self._count_runs(owner.suite_id)
            if before:  # it was taken for another suite's
                self.run_ids[before.suite_id].remove(owner.id)
                self._count_runs(before.suite_id)

    def drop_suite(self, suite_id: str) -> None:
        """For a suite whose rows, and whose runs' rows, have left the bookkeeping tables."""
        self.suites.pop(suite_id, None)
        self.suites.changed.pop(suite_id, None)
        for run_id in self.run_ids.pop(suite_id, ()):
            del self.runs[run_id]
            self.runs.changed.pop(run_id, None)

    def _count_runs(self, suite_id: str) -> None:
        if suite := self.suites.get(suite_id):
            self.put(suite._replace(known_runs=len(self.run_ids[suite_id])))
