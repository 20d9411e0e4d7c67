"""The one loop behind `sync` and the plain source: plan, read, write, until nothing is due."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from ..api.client import RuntypeClient
from ..errors import (
    SKIP_HISTORY,
    AccountChangedError,
    ApiError,
    ForbiddenError,
    HaltedError,
    NotFoundError,
    UnauthorizedError,
)
from ..settings import Settings
from ..tables.current import CURRENT_TABLES
from ..tables.deployments import AGENT_TABLES
from ..tables.history import REVIEWS
from .account import AccountGuard
from .deployments import AgentReader
from .facts import UNFINISHED, ReadOrder, State, with_mark
from .ledger import KEY_ERRORS, Ledger, is_own_fault, was_sent
from .plan import (
    Scope,
    Step,
    Wave,
    followed_agents,
    followed_suites,
    is_recent,
    next_order,
    open_runs,
    plan,
    readable_runs,
    review_gap,
)
from .pointers import Pointers, accept_run_list, follow_pointers
from .runs import RunReader
from .selection import Listings, Selection
from .suites import SuiteAnswer, SuiteReader

Answer = TypeVar("Answer")

_RUNS_AT_A_TIME = 500  # whose stored rows one query looks up


class Sync:
    def __init__(self, ledger: Ledger, api: RuntypeClient, settings: Settings) -> None:
        self._ledger, self._inventory, self._api, self._settings = ledger, ledger.inventory, api, settings
        self._selection = Selection(ledger, settings)
        self._suites = SuiteReader(ledger, api)
        self._agents = AgentReader(ledger, api, settings.live_alias)
        self._scope = Scope(ledger.now, [], self._selection.listed, ledger.tables, settings.recheck_after)
        self._tried: dict[tuple[str, str], Step] = {}
        self._checked: set[str] = set()
        self._moved_runs: set[str] = set()
        self._failures: dict[str, ApiError] = {}
        self._is_own_account = self._reached_history = False

    def steps(self, listings: Listings) -> Iterator[None]:
        """Pauses wherever the ledger's writes may be loaded. Problems go to the report.

        Raises only if the key is refused, or nothing at all could be read.
        """
        try:
            yield from self._start(listings)
            while not self._api.halt and (wave := self._next_wave()):
                yield from self._read(wave)
            turn = next_order(self._scope.turn, bool(self._api.halt), self._reached_history)
            self._inventory.account = self._inventory.account._replace(turn=turn)
            self._raise_if_nothing_was_read()
        except ApiError as error:
            for suite_id in set(self._selection.suite_ids) & self._inventory.suites.keys() - self._checked:
                self._suites.mark_failed(suite_id, error, was_tried=False)
            raise
        self._note_unexplained_reviews()
        self._note_unchecked_agents()
        self._suites.name_lost_versions()
        self._name_what_is_left()

    def _start(self, listings: Listings) -> Iterator[None]:
        inventory, selection, transport = self._inventory, self._selection, self._api.transport
        guard = AccountGuard(inventory, self._api, self._settings)
        selection.read(listings)
        if selection.error and not transport.has_read and transport.gate.is_outage:
            raise selection.error  # trying the known suites would take as long again
        try:
            self._is_own_account = guard.confirm(selection, self._suites)
        except AccountChangedError:
            if selection.error and not transport.has_read:
                raise selection.error from None
            raise
        selected = selection.suite_ids
        self._ledger.report.suites_selected = len(selected)
        if not self._is_own_account:
            new_suite_ids = [suite_id for suite_id in selected if not inventory.suite(suite_id).was_loaded]
            self._hold_back(new_suite_ids, guard.answers.values())
            selected = [suite_id for suite_id in selected if inventory.suite(suite_id).was_loaded]
        self._scope = self._scope._replace(selected=selected, turn=inventory.account.turn)
        if self._settings.full_refresh:
            self._doubt_everything()
        self._checked = {suite_id for suite_id in selected if is_recent(inventory, self._scope, suite_id)}
        answered = (suite_id for suite_id in selected if suite_id in guard.answers)
        yield from self._accept_suites((suite_id, guard.answers[suite_id]) for suite_id in answered)

    def _hold_back(self, new_suite_ids: list[str], evidence: Iterable[SuiteAnswer | ApiError]) -> None:
        """New suites could be another account's, so they wait until a known one can be read."""
        errors = (answer for answer in evidence if isinstance(answer, ApiError))
        error = next((error for error in errors if not isinstance(error, NotFoundError)), None)
        if error and not self._api.halt:
            for suite_id in new_suite_ids:
                self._failures[suite_id] = error
                self._ledger.fail(
                    f"It waits until a suite that was loaded before can be read. {error}", suite_id
                )

    def _doubt_everything(self) -> None:
        """Stored with the first load, so a full refresh that is cut short is finished by later syncs."""
        inventory = self._inventory
        self._scope = self._scope._replace(turn=ReadOrder.USUAL)
        for suite in filter(None, map(inventory.suites.get, self._scope.selected)):
            inventory.put_suite(with_mark(suite._replace(listed_as=None), CURRENT_TABLES, None))
        for suite in followed_suites(inventory, self._scope):
            list_state = State.UNREAD if suite.known_runs and not suite.is_gone else suite.list_state
            inventory.put_suite(
                suite._replace(list_state=list_state, unexplained_agree=0, unexplained_reviewed=0)
            )
            for run in readable_runs(inventory, suite):
                inventory.put_run(run._replace(scores=State.UNREAD))
        for agent in map(inventory.agent, followed_agents(inventory, self._scope)):
            unread = agent._replace(deployments=State.UNREAD, versions=State.UNREAD)
            inventory.put_agent(with_mark(unread, AGENT_TABLES, None))

    def _next_wave(self) -> Wave | None:
        self._ledger.update_skips()
        wave = plan(self._inventory, self._scope, self._tried)
        self._ledger.is_out_of_turn = bool(wave and wave.is_out_of_turn)
        if self._ledger.is_out_of_turn:
            self._scope = self._scope._replace(has_gone_out_of_turn=True)
        return wave

    def _read(self, wave: Wave) -> Iterator[None]:
        if wave.step is Step.SUITES:
            return self._accept_suites(self._api.each(self._suites.fetch, wave.ids))
        if wave.step is Step.AGENTS:
            return self._read_agents(wave)
        return self._read_lists(wave) if wave.step.subject == "list" else self._read_runs(wave)

    def _accept_suites(self, answers: Iterable[tuple[str, SuiteAnswer | ApiError]]) -> Iterator[None]:
        ledger, pointers, missing = self._ledger, dict[str, Pointers](), dict[str, NotFoundError]()
        for suite_id, answer in answers:
            if isinstance(answer, UnauthorizedError):
                raise answer
            if isinstance(answer, SuiteAnswer):
                self._suites.accept(suite_id, answer, self._selection.listed.get(suite_id))
                self._checked |= set() if answer.missing_cases else {suite_id}
                pointers[suite_id] = answer.pointers
            elif isinstance(answer, NotFoundError):
                missing[suite_id] = answer
            elif was_sent(answer):
                self._fail_suite(suite_id, answer)
            self._tried["suite", suite_id] = Step.SUITES
            ledger.report.suites_checked = len(self._checked)
            yield
        self._suites.add_new_versions()
        deleted = [suite_id for suite_id, error in missing.items() if self._is_deleted(suite_id, error)]
        self._suites.delete(deleted)
        if ledger.has_history:
            for read in follow_pointers(ledger, pointers, self._selection.listed):
                self._tried.pop(read, None)

    def _is_deleted(self, suite_id: str, error: NotFoundError) -> bool:
        is_known = suite_id in self._inventory.suites
        if is_known or suite_id in self._selection.listed:
            doubt = self._selection.doubt_about_deletion(self._api, suite_id)
            if doubt or not self._is_own_account:
                reason = doubt or "Whose key this is can't be confirmed"
                self._fail_suite(suite_id, ApiError(f"{error} {reason}, so its rows stay. Sync again."))
                return False
        if suite_id in self._settings.suite_ids:
            advice = "Check the id, or take it out of the selection if it was deleted."
            self._ledger.fail(f"{error} {advice}", suite_id)
        self._checked.add(suite_id)
        return is_known

    def _fail_suite(self, suite_id: str, error: ApiError) -> None:
        self._suites.mark_failed(suite_id, error, self._selection.names.get(suite_id))
        if not isinstance(error, HaltedError):
            self._failures[suite_id] = error
            self._ledger.fail(error, suite_id)

    def _read_lists(self, wave: Wave) -> Iterator[None]:
        for suite_id, listing in self._read_history(self._api.list_runs, wave.ids, wave.step):
            self._reached_history |= not listing.error
            if not listing.error or self._note_error(listing.error):
                accept_run_list(self._ledger, suite_id, listing)
            yield

    def _read_agents(self, wave: Wave) -> Iterator[None]:
        run_counts = followed_agents(self._inventory, self._scope)
        self._tried |= {("agent", agent_id): wave.step for agent_id in wave.ids}
        yield from self._agents.read({agent_id: run_counts[agent_id] for agent_id in wave.ids})
        self._reached_history |= not self._api.halt

    def _read_runs(self, wave: Wave) -> Iterator[None]:
        for start in range(0, len(wave.ids), _RUNS_AT_A_TIME):
            if self._api.halt or not self._scope.reads_history:
                return
            run_ids = wave.ids[start : start + _RUNS_AT_A_TIME]
            reader = RunReader(self._ledger, self._api, self._suites, wave.step, run_ids)
            for run_id, answer in self._read_history(reader.fetch, run_ids, wave.step):
                has_errors = sum(map(self._note_error, answer.errors.values())) > 0
                self._reached_history |= bool(answer.results or answer.scores)
                if (has_errors or answer.results or answer.scores) and not reader.accept(run_id, answer):
                    self._reread_once(run_id)
                yield

    def _read_history(
        self, read: Callable[[str], Answer], ids: list[str], step: Step
    ) -> Iterator[tuple[str, Answer]]:
        """`read` gives back its errors. Once the key is refused, the remaining ids are left out."""

        def read_unless_refused(an_id: str) -> Answer | None:
            return read(an_id) if self._scope.reads_history else None

        for an_id, answer in self._api.each(read_unless_refused, ids):
            self._tried[step.subject, an_id] = step
            if answer and not isinstance(answer, ApiError):
                yield an_id, answer

    def _reread_once(self, run_id: str) -> None:
        """Only once, in case the API keeps naming other suites."""
        if run_id not in self._moved_runs:
            self._moved_runs.add(run_id)
            del self._tried["run", run_id]

    def _note_error(self, error: ApiError) -> bool:
        """Stops all history if the key was refused. Returns whether the error is the read's own."""
        if isinstance(error, KEY_ERRORS) and self._scope.reads_history:
            self._scope = self._scope._replace(reads_history=False)
            self._ledger.fail(f"History is not loaded. {error} {SKIP_HISTORY}")
        self._reached_history |= not isinstance(error, HaltedError)
        return is_own_fault(error)

    def _raise_if_nothing_was_read(self) -> None:
        halt, failures = self._api.halt, list(self._failures.values())
        if self._checked or (halt and halt.is_rate_limit):
            return
        if failures and all(isinstance(error, ForbiddenError) for error in failures):
            raise failures[0]
        if not self._api.transport.has_read and (
            cause := halt or self._selection.error or next(iter(failures), None)
        ):
            raise cause

    def _note_unexplained_reviews(self) -> None:
        """After a search through every run, so that the next sync doesn't repeat it."""
        if self._api.halt or not self._scope.reads_history or REVIEWS not in self._ledger.tables:
            return
        for suite in followed_suites(self._inventory, self._scope):
            agree, reviewed = gap = review_gap(self._inventory, suite)
            runs = self._inventory.runs_of(suite.suite_id) if any(gap) else []
            is_told = gap == (suite.unexplained_agree, suite.unexplained_reviewed)
            is_unfinished = any(run.scores in UNFINISHED and not run.is_skipped for run in runs)
            if is_told or is_unfinished or suite.suite_id not in self._checked:
                continue
            self._inventory.put_suite(suite._replace(unexplained_agree=agree, unexplained_reviewed=reviewed))
            if any(gap) and not any(run.is_skipped for run in runs):
                message = f"differs from the readable runs by {reviewed} review(s), {agree} agreeing."
                self._ledger.warn(f"`judgeAgreement` {message} The run list may lack runs.", suite.suite_id)

    def _note_unchecked_agents(self) -> None:
        """Those that a halt kept this sync from reaching."""
        for agent in map(self._inventory.agent, followed_agents(self._inventory, self._scope)):
            if ("agent", agent.id) not in self._tried and agent.deployments is not State.FORBIDDEN:
                self._inventory.put_agent(agent._replace(is_unchecked=True))

    def _name_what_is_left(self) -> None:
        ledger, halt = self._ledger, self._api.halt
        left = [suite_id for suite_id in self._selection.suite_ids if suite_id not in self._checked]
        ledger.report.suites_checked, ledger.report.suites_left = len(self._checked), len(left)
        named = {problem.suite_id for problem in ledger.report.errors}
        unread = [suite_id for suite_id in left if suite_id not in named]
        if halt:
            is_short = unread and halt.is_rate_limit
            ledger.fail(f"{halt}{' If this never catches up, use --recheck-after.' if is_short else ''}")
        for suite_id in unread:
            ledger.fail("Not checked in this sync, so it keeps its old rows.", suite_id)
        if not self._scope.reads_history:
            return
        for suite in followed_suites(self._inventory, self._scope):
            lacks_list = suite.list_state in UNFINISHED and not suite.is_gone
            lacks_runs = any(run.state in UNFINISHED for run in open_runs(self._inventory, suite))
            if (lacks_list or lacks_runs) and suite.suite_id not in named:
                ledger.fail("Its history is not yet complete. See `sync_backlog`.", suite.suite_id)
