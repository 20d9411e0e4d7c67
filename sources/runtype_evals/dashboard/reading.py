"""Reads a page in one short session, so that no file stays open, and keeps it until the next load."""

import math
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from time import monotonic
from typing import Any

from ..settings import Settings
from ..tables.columns import Row
from ..warehouse.adapters.base import Warehouse
from ..warehouse.connection import SqlClient, open_warehouse
from ..warehouse.sql import query_rows
from .freshness import RELATIONS, Freshness, read_freshness

FRESHNESS_SECONDS = 30  # how long a cached page is served without asking the warehouse for changes
KEPT_SECONDS = 3600  # the cache expires even without a load, because suites turn stale as time passes
_MAX_PAGES = 50

Page = dict[str, Any]  # the values for a template
Read = Callable[..., Page | None]  # takes a `Dataset` and ids, and gives None if it doesn't know them


@dataclass(frozen=True)
class Dataset:
    warehouse: Warehouse
    sql: SqlClient
    present: frozenset[str]
    answers: dict[tuple[Any, ...], list[Row]]  # rows by query and parameters, shared by pages of one kind

    def rows(self, query: str, *parameters: Any) -> list[Row]:
        """Empty if a table or view in the query doesn't exist, as under --no-history."""
        needed = set(re.findall(r"\{(\w+)\}", query))
        assert needed.issubset(RELATIONS), "add the name to RELATIONS, or the query will always give no rows"
        if not needed <= self.present:
            return []
        if (key := (query, *parameters)) not in self.answers:
            rows = query_rows(self.sql, query, *parameters)
            self.answers[key] = [{name: _plain(value) for name, value in row.items()} for row in rows]
        return self.answers[key]

    def row(self, query: str, *parameters: Any) -> Row | None:
        return next(iter(self.rows(query, *parameters)), None)


@dataclass(frozen=True)
class _Kept:
    """The cache: the pages and query results read since the dataset last changed, by kind of page."""

    freshness: Freshness
    since: float
    pages: dict[Read, dict[tuple[str | None, ...], Page | None]] = field(default_factory=dict)
    answers: dict[Read, dict[tuple[Any, ...], list[Row]]] = field(default_factory=dict)


class Reader:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # One for each kind of page, so that a slow one neither runs twice at once nor holds up the others.
        self._locks: dict[Read, threading.Lock] = {}
        self._kept: _Kept | None = None
        self._trusted_until = -math.inf

    def recheck_freshness(self) -> None:
        self._trusted_until = -math.inf

    def clear(self) -> None:
        self._kept = None

    def has_kept(self, read_page: Read) -> bool:
        return bool(self._kept and self._kept.pages.get(read_page))

    def read(self, read_page: Read, *ids: str | None) -> tuple[Freshness, Page | None]:
        """The page is None if the ids are unknown, or if the dataset isn't ready."""
        with self._locks.setdefault(read_page, threading.Lock()):
            kept = self._kept
            if kept and monotonic() < self._trusted_until and ids in kept.pages.get(read_page, {}):
                return kept.freshness, kept.pages[read_page][ids]
            with open_warehouse(self._settings, read_only=True) as warehouse:
                where = warehouse.file.name if warehouse.file else warehouse.name
                place = f"{warehouse.dataset} in {where}"
                if not warehouse.may_exist:
                    return self._cache_for(Freshness(place)).freshness, None
                with warehouse.session() as sql:
                    kept = self._cache_for(read_freshness(warehouse, sql, place))
                    pages = kept.pages.setdefault(read_page, {})
                    answers = kept.answers.setdefault(read_page, {})
                    if len(pages) >= _MAX_PAGES:
                        pages.clear()
                        answers.clear()
                    if kept.freshness.is_ready and ids not in pages:
                        dataset = Dataset(warehouse, sql, kept.freshness.present, answers)
                        pages[ids] = read_page(dataset, *ids)
            return kept.freshness, pages.get(ids)

    def _cache_for(self, freshness: Freshness) -> _Kept:
        """Starts an empty cache if the dataset has changed or the old cache has expired."""
        kept = self._kept
        if not kept or kept.freshness != freshness or monotonic() > kept.since + KEPT_SECONDS:
            kept = self._kept = _Kept(freshness, monotonic())
        self._trusted_until = monotonic() + FRESHNESS_SECONDS
        return kept


def _plain(value: Any) -> Any:
    """Some drivers give sums as decimals, which don't mix with floats."""
    if not isinstance(value, Decimal):
        return value
    return int(value) if value == value.to_integral_value() else float(value)
