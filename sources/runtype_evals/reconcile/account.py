"""Tells deleted suites from another account's key, which gets the same 404s."""

from collections.abc import Callable
from concurrent.futures import Future

from ..api.client import RuntypeClient
from ..api.read_ahead import result_of
from ..errors import (
    AccountChangedError,
    ApiError,
    HaltedError,
    NotFoundError,
    UnauthorizedError,
    UnavailableError,
)
from ..settings import Settings
from .answers import SuiteAnswer
from .facts import UNDISCLOSED, Inventory, State
from .selection import Selection

_UNKNOWN = {None, UNDISCLOSED}

_Fetch = Callable[[str], SuiteAnswer]


class AccountGuard:
    def __init__(self, inventory: Inventory, api: RuntypeClient, settings: Settings, fetch: _Fetch) -> None:
        self._inventory, self._api, self._settings, self._fetch = inventory, api, settings, fetch
        self._known = [suite for suite in inventory.suites.values() if suite.was_loaded]
        self._takes_any_account = settings.full_refresh or not self._known
        self._is_same_url = inventory.account.api_url == settings.api_url
        is_recorded = self._is_same_url and inventory.account.organization is not None
        self._must_record = self._takes_any_account or not is_recorded
        self._asked: Future[str | None] | None = None
        self.answers: dict[str, SuiteAnswer | ApiError] = {}  # which the sync then needn't ask for again
        if self._must_record:
            self._organization()  # sends the request now, while the listing is on its way

    def confirm(self, selection: Selection) -> bool:
        """Raises for another account. Returns False if the API is too broken to tell."""
        live = [suite for suite in self._known if not suite.is_gone]
        if not (self._takes_any_account or any(suite.id in selection.listed for suite in live)):
            selected = set(selection.suite_ids)
            live.sort(key=lambda suite: (suite.id not in selected, suite.state is State.FAILED, suite.tried))
            if not self._is_vouched_for([suite.id for suite in live], selected):
                return False
        if self._must_record:
            self._record()
        return True

    def _record(self) -> None:
        account, organization = self._inventory.account, result_of(self._organization())
        if organization in _UNKNOWN and not self._takes_any_account:
            organization = account.organization or organization
        self._inventory.account = account._replace(api_url=self._settings.api_url, organization=organization)

    def _is_vouched_for(self, suite_ids: list[str], selected: set[str]) -> bool:
        """Whether a known suite still answers, or the URL and the organization are the stored ones."""
        # A selected suite is tried first, because the sync would send that request anyway.
        first = 1 if suite_ids and suite_ids[0] in selected else 0
        if self._finds_any(suite_ids[:first]):
            return True
        account = self._inventory.account
        if self._api.transport.gate.is_outage:
            return False
        organization = result_of(self._organization())
        is_same = self._is_same_url and organization == account.organization
        if is_same and (organization not in _UNKNOWN or not suite_ids):
            return True
        rest, width = suite_ids[first:], 1
        while rest and not self._api.halt:
            if self._finds_any(rest[:width]):
                return True
            rest, width = rest[width:], min(2 * width, self._settings.concurrency)
        is_other = len({organization, account.organization} - _UNKNOWN) == 2
        all_missing = not rest and all(isinstance(answer, NotFoundError) for answer in self.answers.values())
        if not is_other and (self._api.halt or not all_missing):
            return False
        reason = "the key belongs to another account" if is_other else "the key may belong to another account"
        if account.api_url and not self._is_same_url:
            reason = f"they came from {account.api_url}, which is another account than this URL"
        raise AccountChangedError(
            f"None of the {len(self._known)} suite(s) loaded before can be found, and {reason}. "
            "Nothing was written. Check RUNTYPE_API_KEY and RUNTYPE_API_URL, or use another --dataset. "
            "If the suites are really gone, confirm it with --full-refresh."
        )

    def _finds_any(self, suite_ids: list[str]) -> bool:
        found = dict(self._api.each(self._fetch, suite_ids))
        self.answers |= found
        for answer in found.values():
            if isinstance(answer, UnauthorizedError):
                raise answer
        return any(isinstance(answer, SuiteAnswer) for answer in found.values())

    def _organization(self) -> Future[str | None]:
        self._asked = self._asked or self._api.pool.submit(self._ask)
        return self._asked

    def _ask(self) -> str | None:
        try:
            return self._api.get_account()
        except (UnavailableError, HaltedError):
            return None  # worth asking again next time
        except ApiError:
            return UNDISCLOSED
