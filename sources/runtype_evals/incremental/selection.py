"""Which suites a sync looks at, and in what order."""

from concurrent.futures import Future

from ..api.client import RuntypeClient
from ..api.paging import Listing
from ..errors import ApiError, ForbiddenError, HaltedError, NotFoundError, UnauthorizedError
from ..settings import Settings
from .context import Context, now
from .memory import UNKNOWN, KnownSuite, fingerprint

Listings = list[tuple[dict[str, str], Future[Listing]]]


def start_listing(api: RuntypeClient, settings: Settings) -> Listings:
    """Reads in the background, so that a sync can restore its state meanwhile."""
    return [(query, api.list_suites(query)) for query in settings.listing_filters]


class Selection:
    def __init__(self, context: Context, listings: Listings) -> None:
        self._context = context
        self.listed: dict[str, str] = {}  # suite id to the fingerprint of its listing entry
        self.listing_error: ApiError | None = None
        settings, known = context.settings, context.memory.suites
        for query, listing in listings:
            self._add(query, listing.result())
        # Absence from a listing proves nothing, so a known suite that ought to be there is asked for.
        expected = [suite_id for suite_id, suite in known.items() if self._would_be_listed(suite)]
        self.suite_ids = sorted(
            dict.fromkeys([*settings.suite_ids, *self.listed, *expected]), key=self._urgency
        )

    def is_recent(self, suite_id: str) -> bool:
        """Whether `--recheck-after` lets the suite pass unfetched."""
        suite, settings = self._context.memory.suites.get(suite_id), self._context.settings
        return (
            suite is not None
            and not settings.full_refresh
            and (suite.listed_as, suite.loaded_as) == (self.listed.get(suite_id), self._context.load_options)
            and 0 <= now() - suite.fetched_at < settings.recheck_after
        )

    def _add(self, query: dict[str, str], listing: Listing) -> None:
        self.listed |= {suite_id: fingerprint(entry) for suite_id, entry in listing.items.items()}
        error = listing.error
        if isinstance(error, UnauthorizedError | ForbiddenError):
            raise error
        if isinstance(error, NotFoundError):
            error = NotFoundError(f"{error} Check RUNTYPE_API_URL, or name the suites with --suite.")
        if error and not isinstance(error, HaltedError):
            self.listing_error = error
            self._context.fail(f"New suites may be missing. {error}")
        if listing.nameless:
            self._context.fail(
                f"{listing.nameless} item(s) of GET /v1/eval/suites have no `id` and are missing."
            )
        if query and not error and not listing.items:
            [(name, value)] = query.items()
            self._context.warn(f"No suite has {name} {value}. Check the id.")

    def _would_be_listed(self, suite: KnownSuite) -> bool:
        settings = self._context.settings
        is_unfiltered = settings.listing_filters == [{}]
        return is_unfiltered or suite.agent_id in settings.agent_id or suite.flow_id in settings.flow_id

    def _urgency(self, suite_id: str) -> tuple[bool, bool, float]:
        """New suites and changed listing entries first, and suites that failed last time last."""
        memory = self._context.memory
        suite = memory.suites.get(suite_id)
        is_listed_as_before = suite is not None and suite.listed_as == self.listed.get(suite_id, UNKNOWN)
        return suite_id in memory.failing, is_listed_as_before, suite.fetched_at if suite else 0
