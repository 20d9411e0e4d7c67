"""Reading a whole list from offset pages that have no promised order and may shift or never end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from ..errors import ApiError, BadResponseError

MAX_PAGES = 1000
# One per pass. They differ so that an item lost at a page's edge falls inside a page the next time.
_PAGE_SIZES = (100, 97, 89)

Get = Callable[[str], Any]


@dataclass
class Listing:
    items: dict[str, dict[str, Any]] = field(default_factory=dict)  # by id
    nameless: int = 0  # items without an id
    error: ApiError | None = None  # set if items may be missing


@dataclass(frozen=True)
class PagedList:
    path: str
    items_field: str
    id_fields: Sequence[str]

    def read(self, get: Get, filters: dict[str, str]) -> Listing:
        listing = Listing()
        try:
            for size in _PAGE_SIZES:
                if self._read_once(get, {**filters, "limit": str(size)}, listing):
                    return listing
            raise BadResponseError(
                f"GET {self.path} gave {len(listing.items)} item(s), but kept shifting between pages or "
                "falling short of its `total`. Sync again."
            )
        except ApiError as error:
            listing.error = error
            return listing

    def first_ids(self, get: Get, filters: dict[str, str]) -> list[str]:
        return list(filter(None, map(self._id_of, self._page(get, {**filters, "limit": "10"}, 0)[1])))

    def _page(self, get: Get, filters: dict[str, str], offset: int) -> tuple[dict[str, Any], list[Any]]:
        target = f"{self.path}?{urlencode({**filters, 'offset': offset})}"
        page = get(target)
        if not isinstance(page, dict) or not isinstance(items := page.get(self.items_field), list):
            raise BadResponseError(f"GET {target} answered without a `{self.items_field}` list.")
        return page, items

    def _read_once(self, get: Get, filters: dict[str, str], listing: Listing) -> bool:
        """Adds one pass to `listing`, and says whether the listing can now be taken as whole."""
        known_before, seen, totals = len(listing.items), set[str](), set[int]()
        offset = listing.nameless = stale_pages = 0
        for page_number in range(MAX_PAGES):
            page, items = self._page(get, filters, offset)
            seen_before = len(seen) + listing.nameless
            for item in items:
                if item_id := self._id_of(item):
                    seen.add(item_id)
                    listing.items[item_id] = item
                else:
                    listing.nameless += 1
            offset += len(items)  # the server may send less than a full page
            if type(total := page.get("total")) is int:
                totals.add(total)
            if not items or page.get("hasMore") is False or (type(total) is int and offset >= total):
                is_one_page = (
                    page_number == 0
                    and bool(items)
                    and len(seen) + listing.nameless >= max(totals, default=0)
                )
                break
            stale_pages = stale_pages + 1 if len(seen) + listing.nameless == seen_before else 0
            if stale_pages == 2:
                raise BadResponseError(f"GET {self.path} repeats its pages and never ends. Tell Runtype.")
        else:
            listing.items.clear()
            raise BadResponseError(
                f"GET {self.path} has not ended after the limit of {MAX_PAGES} pages. Narrow the selection."
            )
        found_nothing_new = len(listing.items) == known_before
        if is_one_page or (len(seen) + listing.nameless == offset and totals <= {offset}):
            return True
        # An item came twice or the total moved: another may have slipped between two pages.
        return found_nothing_new and len(listing.items) + listing.nameless >= max(totals, default=0)

    def _id_of(self, item: Any) -> str | None:
        values = (item.get(name) for name in self.id_fields) if isinstance(item, dict) else ()
        return next((value for value in values if isinstance(value, str) and value), None)
