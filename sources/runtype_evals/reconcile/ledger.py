"""What the parts of one sync share: the facts, the writes that change them, and the report."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..errors import ApiError, HaltedError, MissingScopeError, RateLimitedError, UnauthorizedError
from ..report import Problem, SyncReport
from ..tables.columns import Row, Table
from ..tables.history import RUNS, has_history
from .facts import Agent, Inventory, Owner, Run, State, fingerprint, with_receipt
from .plan import Tried
from .receipts import THIS_LOAD, Receipt
from .rules import Rules

KEY_ERRORS = (UnauthorizedError, MissingScopeError)  # these say nothing about any one run

# Reads some columns of the rows that these owners have in the warehouse.
ReadStored = Callable[[Table, Sequence[str], Collection[str]], list[Row]]


class Write(NamedTuple):
    table: Table
    owner_id: str
    rows: list[Row]
    replaces: bool  # whether the owner has rows there that must go


@dataclass
class Ledger:
    inventory: Inventory
    tables: tuple[Table, ...]
    rules: Rules
    report: SyncReport
    now: float
    read_stored: ReadStored = lambda *_: []
    fit: Callable[[Table, list[Row]], list[Problem]] = lambda *_: []
    tried: Tried = field(default_factory=dict)
    writes: list[Write] = field(default_factory=list)
    # A run's row can change twice before a load, and only the last may be loaded, so these are kept apart.
    run_writes: dict[str, Write] = field(default_factory=dict)
    # How many versions a suite had, in each table in which the audit found fewer.
    expected_versions: dict[tuple[str, Table], int] = field(default_factory=dict)
    serves_longest_wait: bool = False  # whether the read under way was chosen for that, and not by urgency

    @property
    def has_history(self) -> bool:
        return has_history(self.tables)

    def write(self, owner: Owner, table: Table, rows: list[Row], mark: str | None) -> Owner:
        """Replaces the owner's rows unless their receipt has this mark. Returns it with the new receipt."""
        before = owner.receipts.of(table)
        if mark and mark == before.mark:
            return owner
        if not (isinstance(owner, Agent) or owner.receipts.has_rows):  # all its rows will obey the rules
            owner = owner._replace(obeys=self.rules.version_for(owner.suite_id))
        receipt = Receipt(len(rows), THIS_LOAD if rows else None, mark)
        if table not in self.tables:
            receipt = before._replace(mark=None)  # so that it is written once the table is selected
        elif table is RUNS:
            earlier = self.run_writes.get(owner.id)
            replaces = earlier.replaces if earlier else before.rows > 0
            self.run_writes[owner.id] = Write(table, owner.id, rows, replaces)
        elif rows or before.rows:
            self.writes.append(Write(table, owner.id, rows, before.rows > 0))
        return with_receipt(owner, table, receipt)

    def storable(self, rows: dict[Table, list[Row]]) -> list[Problem]:
        """Blanks, in place, what the rules withhold and what the warehouse can't take."""
        self.rules.withhold(rows)
        return [problem for table in rows if table in self.tables for problem in self.fit(table, rows[table])]

    def time_of_try(self, errors: Iterable[ApiError], before: float) -> float:
        """A read that the rate limit refuses keeps its old time, and so its place in the queue.

        If it was sent for having waited longest, it goes to the back, or it would be chosen for ever.
        """
        is_refused = all(isinstance(error, HaltedError) for error in errors)
        return before if is_refused and not self.serves_longest_wait else self.now

    def update_skips(self) -> None:
        inventory, has_rules = self.inventory, self.rules.skips_any
        for run in [run for run in inventory.runs.values() if has_rules or run.is_skipped]:
            if run.is_skipped != (has_rules and self.rules.skips(run, inventory.suite(run.suite_id))):
                inventory.put(run._replace(is_skipped=not run.is_skipped))

    def stored(self, table: Table, columns: Sequence[str], owners: Sequence[Owner]) -> dict[str, list[Row]]:
        """The owners' rows in the warehouse. Asks only for those that have any."""
        found: dict[str, list[Row]] = {owner.id: [] for owner in owners if owner.receipts.of(table).rows}
        if found:
            for row in self.read_stored(table, [*dict.fromkeys([table.owner, *columns])], found):
                found[row[table.owner]].append(row)
        return found

    def run_rows(self, runs: Sequence[Run]) -> dict[str, Row]:
        """Their rows in `runs`: from this sync if it has written one, else from the warehouse."""
        found = self.stored(RUNS, RUNS.column_names, [run for run in runs if run.id not in self.run_writes])
        found |= {run.id: self.run_writes[run.id].rows for run in runs if run.id in self.run_writes}
        return {run_id: rows[0] for run_id, rows in found.items() if rows}

    def write_run_row(self, run: Run, row: Row) -> Run:
        row = {name: row.get(name) for name in RUNS.column_names} | run.ids
        self.report.problems += self.storable({RUNS: [row]})
        started = row["started_at"].timestamp() if row["started_at"] else run.started
        run = run._replace(started=started)
        if self.rules.forgets(run):  # a forgotten run can still be its suite's `latestRun`
            return run._replace(is_skipped=True)
        return self.write(run, RUNS, [row], fingerprint(row))

    def take_writes(self, *, ends_load: bool) -> list[Write]:
        taken, self.writes = self.writes, []
        if ends_load:
            taken += self.run_writes.values()
            self.run_writes = {}
        return taken

    def recount(self, table: Table, owner_id: str, written: int, loaded: int) -> None:
        """For a write that a user's step has filtered, so that its receipt says what is really loaded."""
        owner = self.inventory.books[table.owner][owner_id]
        rows, load, mark = owner.receipts.of(table)
        receipt = Receipt(rows - written + loaded, load if loaded else None, mark)
        self.inventory.put(with_receipt(owner, table, receipt))

    def fail(self, message: object, suite_id: str | None = None, run_id: str | None = None) -> None:
        self.report.problems.append(Problem(str(message), suite_id, run_id))

    def warn(self, message: object, suite_id: str | None = None, run_id: str | None = None) -> None:
        self.report.problems.append(Problem(str(message), suite_id, run_id, "warning"))

    def warn_of_bad_fields(
        self, names: Iterable[str], suite_id: str | None = None, run_id: str | None = None
    ) -> None:
        kept = "The original is kept in the row's JSON." if self.rules.content else ""
        for name, count in Counter(names).items():
            times = f" ({count} times)" if count > 1 else ""
            message = f"`{name}` has a value of the wrong type{times} and is loaded as null. {kept}"
            self.warn(message.strip(), suite_id, run_id)


def was_sent(error: ApiError) -> bool:
    """False for a request that was dropped because the sync had stopped asking."""
    return isinstance(error, RateLimitedError) or not isinstance(error, HaltedError)


def is_own_fault(error: ApiError) -> bool:
    """Whether the error says anything about the very read that met it."""
    return was_sent(error) and not isinstance(error, KEY_ERRORS)


def state_after(error: ApiError, before: State) -> State:
    """A read that the rate limit refuses twice in a row may be the cause, so it then counts as failed."""
    is_first_refusal = isinstance(error, RateLimitedError) and before not in (State.REFUSED, State.FAILED)
    return State.REFUSED if is_first_refusal else State.FAILED
