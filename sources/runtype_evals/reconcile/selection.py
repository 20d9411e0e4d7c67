"""Which suites a sync looks at, and whether one that answers 404 may be taken as deleted."""

from concurrent.futures import Future

from ..api.client import RuntypeClient
from ..api.paging import Listing
from ..api.read_ahead import result_of
from ..errors import ApiError, ForbiddenError, HaltedError, NotFoundError, UnauthorizedError
from ..settings import Settings
from ..tables.current import CURRENT_TABLES
from ..text import shortened
from .facts import Suite, fingerprint
from .ledger import Ledger

Listings = list[tuple[dict[str, str], Future[Listing]]]


def start_listing(api: RuntypeClient, settings: Settings) -> Listings:
    """Reads in the background, so that the warehouse can be read meanwhile."""
    return [(query, api.list_suites(query)) for query in settings.listing_filters]


class Selection:
    def __init__(self, ledger: Ledger, settings: Settings) -> None:
        self._ledger, self._settings = ledger, settings
        self._everything: Listing | None = None
        self.listed: dict[str, str] = {}  # suite id to the fingerprint of its entry and the settings
        self.names: dict[str, str] = {}  # for the suites that can't be read
        self.named_ids = settings.suite_ids
        self.error: ApiError | None = None
        # Absence from a listing proves nothing, so a known suite that ought to be there is asked for.
        self._expected = [suite.id for suite in ledger.inventory.suites.values() if self._is_expected(suite)]

    @property
    def suite_ids(self) -> list[str]:
        wanted = dict.fromkeys([*self.named_ids, *self.listed, *self._expected])
        return [suite_id for suite_id in wanted if suite_id not in self._ledger.rules.suites]

    def read(self, listings: Listings) -> None:
        ledger = self._ledger
        options = [ledger.rules.mark, ledger.has_history]
        for query, future in listings:
            listing = result_of(future)
            for suite_id, item in listing.items.items():
                self.listed[suite_id] = fingerprint([item, options])
                if isinstance(item.get("name"), str):
                    self.names[suite_id] = shortened(item["name"])
            if not query:
                self._everything = listing
            error = listing.error
            if isinstance(error, UnauthorizedError | ForbiddenError):
                raise error
            if isinstance(error, NotFoundError):
                error = NotFoundError(f"{error} Check RUNTYPE_API_URL, or name the suites with --suite.")
            if error and not isinstance(error, HaltedError):
                self.error = error
                ledger.fail(f"New suites may be missing. {error}")
            if listing.nameless:
                ledger.fail(
                    f"{listing.nameless} item(s) of GET /v1/eval/suites have no `id` and are missing."
                )
            if query and not error and not listing.items:
                [(name, value)] = query.items()
                ledger.warn(f"No suite has {name} {value}. Check the id.")

    def doubt_about_deletion(self, api: RuntypeClient, suite_id: str) -> str | None:
        """A 404 can also mean a fault or a feature that is off, so a whole listing has to bear it out."""
        if suite_id not in self.listed:
            self._everything = self._everything or result_of(api.list_suites({}))
        if suite_id in self.listed or (self._everything and suite_id in self._everything.items):
            return "The listing still shows it"
        if self.error or not self._everything or self._everything.error or self._everything.nameless:
            return "The listing can't be read to confirm that"
        return None

    def _is_expected(self, suite: Suite) -> bool:
        tables = [table for table in self._ledger.tables if table in CURRENT_TABLES]
        has_rows = any(suite.receipts.of(table).rows for table in tables)
        if (suite.is_gone and not has_rows) or not self._settings.listing_filters:
            return False
        # Rows without bookkeeping don't say which filter brought them in, so any filter selects them.
        if self._settings.listing_filters == [{}] or (has_rows and not suite.tried):
            return True
        return suite.agent_id in self._settings.agent_id or suite.flow_id in self._settings.flow_id
