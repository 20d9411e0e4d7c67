"""Keeps each suite's rows equal to the API's answer."""

from collections.abc import Iterable, Iterator

from ..api.client import RuntypeClient
from ..errors import ApiError, HaltedError, NotFoundError, UnauthorizedError
from ..tables.current import CASES, CURRENT_TABLES, GRADERS, SUITES
from ..tables.history import VERSION_TABLES
from .answers import SuiteAnswer, fetch_suite
from .facts import State, Suite
from .ledger import Ledger, state_after, was_sent
from .plan import Step
from .pointers import Pointers, follow_pointers
from .selection import Selection
from .versions import Definitions, VersionWriter


class SuiteReader:
    def __init__(self, ledger: Ledger, api: RuntypeClient, selection: Selection) -> None:
        self._ledger, self._api, self._selection = ledger, api, selection
        self._versions = VersionWriter(ledger)
        self.is_own_account = False  # until that is confirmed, no suite is deleted
        self.checked: set[str] = set()
        self.failures: list[ApiError] = []
        self.packed_cases: dict[str, bytes] = {}

    def fetch(self, suite_id: str) -> SuiteAnswer:
        return fetch_suite(self._api, self._ledger, suite_id)

    def accept(self, answers: Iterable[tuple[str, SuiteAnswer | ApiError]]) -> Iterator[None]:
        """Pauses wherever the writes may be loaded."""
        ledger, pointers, missing = self._ledger, dict[str, Pointers](), dict[str, NotFoundError]()
        for suite_id, answer in answers:
            if isinstance(answer, UnauthorizedError):
                raise answer
            if isinstance(answer, SuiteAnswer):
                self._write(suite_id, answer)
                pointers[suite_id] = answer.pointers
            elif isinstance(answer, NotFoundError):
                missing[suite_id] = answer
            elif was_sent(answer):
                self._fail(suite_id, answer)
            ledger.tried["suite", suite_id] = Step.SUITES
            ledger.report.suites_checked = len(self.checked)
            yield
        self._versions.flush()
        self._delete([suite_id for suite_id, error in missing.items() if self._is_deleted(suite_id, error)])
        if ledger.has_history:
            follow_pointers(ledger, pointers, self._selection.listed)

    def fail_the_rest(self, error: ApiError) -> None:
        """For an error that ends the sync, and leaves every suite stale that isn't checked yet."""
        inventory = self._ledger.inventory
        for suite_id in set(self._selection.suite_ids) & inventory.suites.keys() - self.checked:
            if not (suite := inventory.suites[suite_id]).is_gone:
                inventory.put(suite._replace(state=state_after(error, suite.state)))

    def _write(self, suite_id: str, answer: SuiteAnswer) -> None:
        ledger, [row] = self._ledger, answer.rows[SUITES]
        suite, writes_before = ledger.inventory.suite(suite_id), len(ledger.writes)
        for table in CURRENT_TABLES:
            if not (answer.missing_cases and table in (CASES, GRADERS)):
                suite = ledger.write(suite, table, answer.rows[table], answer.marks[table])
        if answer.missing_cases:
            suite = self._write_some_cases(suite, answer)
        else:
            suite = suite._replace(state=State.DONE, checked=ledger.now)
            self.checked.add(suite_id)
            self.packed_cases[suite_id] = answer.packed_cases
        listed_as = self._selection.listed.get(suite_id)
        if ledger.has_history and listed_as != suite.listed_as:
            # `follow_pointers` sets it. After a kill before that, `recheck_after` must not skip the suite.
            listed_as = None
        targets = {name: row[name] or getattr(suite, name) for name in ("agent_id", "flow_id")}
        ledger.inventory.put(suite._replace(tried=ledger.now, listed_as=listed_as, **targets))
        ledger.report.suites_changed += len(ledger.writes) > writes_before
        ledger.report.problems += answer.problems
        ledger.warn_of_bad_fields(answer.bad_fields, suite_id)
        for table in VERSION_TABLES:
            if table in ledger.tables:
                self._versions.add(Definitions(suite_id, table, answer.rows[table], answer.marks[table]))

    def _write_some_cases(self, suite: Suite, answer: SuiteAnswer) -> Suite:
        outcome = "Its stored cases and graders stay"
        if not suite.receipts.of(CASES).rows:
            outcome = "Those that came are loaded"
            for table in (CASES, GRADERS):
                suite = self._ledger.write(suite, table, answer.rows[table], None)
        lacks = f"lacks {answer.missing_cases} of the {answer.rows[SUITES][0]['case_count']} cases"
        self._ledger.fail(
            f"Its answer {lacks} that it counts. {outcome}. Sync again, and tell Runtype if it lasts.",
            suite.id,
        )
        return suite._replace(state=State.FAILED)

    def _fail(self, suite_id: str, error: ApiError) -> None:
        ledger, suite = self._ledger, self._ledger.inventory.suite(suite_id)
        if not suite.is_gone:
            state, tried = state_after(error, suite.state), ledger.time_of_try([error], suite.tried)
            name = self._selection.names.get(suite_id) or suite.listed_name
            ledger.inventory.put(suite._replace(state=state, tried=tried, listed_name=name))
        if not isinstance(error, HaltedError):
            self.failures.append(error)
            ledger.fail(error, suite_id)

    def _is_deleted(self, suite_id: str, error: NotFoundError) -> bool:
        is_known = suite_id in self._ledger.inventory.suites
        if is_known or suite_id in self._selection.listed:
            doubt = self._selection.doubt_about_deletion(self._api, suite_id)
            if doubt or not self.is_own_account:
                reason = doubt or "Whose key this is can't be confirmed"
                self._fail(suite_id, ApiError(f"{error} {reason}, so its rows stay. Sync again."))
                return False
        if suite_id in self._selection.named_ids:
            advice = "Check the id, or take it out of the selection if it was deleted."
            self._ledger.fail(f"{error} {advice}", suite_id)
        self.checked.add(suite_id)
        return is_known

    def _delete(self, suite_ids: list[str]) -> None:
        ledger = self._ledger
        suites = [ledger.inventory.suites[suite_id] for suite_id in suite_ids]
        names = ledger.stored(SUITES, ["name"], suites)
        for suite in suites:
            writes_before = len(ledger.writes)
            for table in CURRENT_TABLES:
                suite = ledger.write(suite, table, [], None)
            ledger.inventory.put(suite._replace(state=State.NOT_FOUND, tried=ledger.now, is_running=False))
            if len(ledger.writes) > writes_before:
                name = "".join(f' ("{row["name"]}")' for row in names.get(suite.id, ()) if row["name"])
                ledger.warn(f"It was deleted in Runtype{name}, and has left the current tables.", suite.id)
                ledger.report.suites_changed += 1
                ledger.report.suites_deleted.append(suite.id)
