"""Keeps each suite's rows equal to the API's answer."""

import json
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import chain

from ..api.suite_models import Suite
from ..errors import ApiError, BadResponseError, NotFoundError, UnauthorizedError
from ..tables.columns import Row, Table
from ..tables.current import CASES, CURRENT_TABLES, SUITES
from ..tables.history import VERSION_TABLES
from ..tables.run_rows import CaseIdentity, case_identities
from ..tables.suite_rows import bad_suite_fields, current_rows, version_rows
from .context import Context, Steps, Write, now
from .memory import UNKNOWN, KnownSuite, fingerprint
from .pointers import follow_pointers, note_deletion
from .selection import Selection


@dataclass(frozen=True)
class FetchedSuite:
    suite: Suite
    rows: dict[Table, list[Row]]
    marks: dict[Table, str]
    bad_fields: Counter[str]


class SuiteMirror:
    def __init__(self, context: Context, selection: Selection) -> None:
        self._context = context
        self._selection = selection
        self._answers_in_hand: dict[str, FetchedSuite | ApiError] = {}
        self._packed_cases: dict[str, bytes] = {}
        self.settled: set[str] = set()  # known to be up to date in this sync
        self.failed: dict[str, ApiError] = {}

    def peek(self, suite_ids: list[str]) -> dict[str, FetchedSuite | ApiError]:
        """Fetches suites without acting on them. A later visit uses these answers."""
        answers = dict(self._context.api.each(self._fetch, suite_ids))
        self._answers_in_hand |= answers
        return answers

    def visit(self, suite_ids: Iterable[str], *, even_if_recent: bool = False) -> Steps:
        """Fetches each suite at most once in a sync."""
        wanted = [one for one in suite_ids if one not in self.failed and not self.was_fetched(one)]
        for suite_id in wanted:
            if not even_if_recent and self._selection.is_recent(suite_id):
                self._settle(suite_id)
        wanted = [one for one in wanted if even_if_recent or one not in self.settled]
        unasked = [one for one in wanted if one not in self._answers_in_hand]
        in_hand = [(one, self._answers_in_hand.pop(one)) for one in wanted if one in self._answers_in_hand]
        contradicted = {}
        for suite_id, answer in chain(in_hand, self._context.api.each(self._fetch, unasked, read_ahead=True)):
            if isinstance(answer, NotFoundError) and suite_id in self._selection.listed:
                contradicted[suite_id] = answer
            else:
                yield self._accept(suite_id, answer)
        # Listed, yet not found: deleted a moment ago, unless no listed suite can be found at all.
        is_believable = not self.settled.isdisjoint(self._selection.listed)
        for suite_id, error in contradicted.items():
            doubt = BadResponseError(f"{error} The listing still shows it, so its rows stay. Sync again.")
            yield self._accept(suite_id, error if is_believable else doubt)

    def was_fetched(self, suite_id: str) -> bool:
        return suite_id in self._packed_cases

    def cases_of(self, suite_id: str) -> list[CaseIdentity]:
        packed = self._packed_cases.get(suite_id)
        return json.loads(zlib.decompress(packed)) if packed else []

    def _fetch(self, suite_id: str) -> FetchedSuite:
        """Runs on a worker thread, so it leaves the memory alone."""
        context = self._context
        suite = context.api.get_suite(suite_id)
        rows = current_rows(suite)
        if any(table in context.tables for table in VERSION_TABLES):
            rows |= version_rows(suite)
        newest_case = _newest(case.updated_at for case in suite.cases)
        cursors = {SUITES: _newest([suite.updated_at, newest_case]), CASES: newest_case}
        marks = {}
        for table in rows.keys() & context.tables:
            context.make_storable(table, rows[table])
            cursor = cursors.get(table)
            marks[table] = (f"{cursor.isoformat()} " if cursor else "") + fingerprint(rows[table])
        return FetchedSuite(suite, rows, marks, bad_suite_fields(suite))

    def _accept(self, suite_id: str, answer: FetchedSuite | ApiError) -> list[Write]:
        context = self._context
        if isinstance(answer, UnauthorizedError):
            raise answer
        if isinstance(answer, FetchedSuite):
            writes = self._update(answer)
        elif isinstance(answer, NotFoundError):
            writes = self._remove(suite_id, answer)
        else:
            self.failed[suite_id] = answer
            context.memory.failing.add(suite_id)
            self.settled.discard(suite_id)
            self._mark_visited(suite_id)
            context.fail(answer, suite_id)
            return []
        context.report.suites_changed += bool(writes)
        self._settle(suite_id)
        return writes

    def _update(self, fetched: FetchedSuite) -> list[Write]:
        context, suite = self._context, fetched.suite
        writes = []
        for table, mark in fetched.marks.items():
            marks = context.memory.marks[table.name]
            if marks.get(suite.id) != mark:
                marks[suite.id] = mark
                writes.append(Write(table, suite.id, fetched.rows[table]))
        before = context.memory.suites.get(suite.id, KnownSuite())
        known = context.memory.suites[suite.id] = KnownSuite(
            # A suite whose target is deleted stays with the filter that brought it in.
            agent_id=suite.agent_id or before.agent_id,
            flow_id=suite.flow_id or before.flow_id,
            listed_as=self._selection.listed.get(suite.id, UNKNOWN),
            loaded_as=context.load_options,
            fetched_at=before.fetched_at,
        )
        # Only `recheck_after` needs the time exact. Without it, an idle sync has no state to store.
        if writes or known != before or context.settings.recheck_after:
            known.fetched_at = now()
        context.warn_of_bad_fields(fetched.bad_fields, suite.id)
        self._packed_cases[suite.id] = b""
        if context.run_tables:
            follow_pointers(context, suite)
            # History comes after all suites, and an account's cases would not fit in memory unpacked.
            identities = json.dumps(case_identities(fetched.rows[CASES])).encode()
            self._packed_cases[suite.id] = zlib.compress(identities, 1)
        return writes

    def _remove(self, suite_id: str, error: NotFoundError) -> list[Write]:
        context, memory = self._context, self._context.memory
        self._packed_cases[suite_id] = b""
        if suite_id in context.settings.suite_ids:
            context.fail(
                f"{error} Check the id, or take it out of the selection if it was deleted.", suite_id
            )
        if suite_id not in memory.suites:
            return []
        note_deletion(memory, suite_id)
        for table in context.tables:
            memory.marks[table.name].pop(suite_id, None)
        # A table that is not selected now still has the rows, so the suite stays known for its sake.
        if any(suite_id in memory.marks.get(table.name, ()) for table in CURRENT_TABLES):
            memory.suites[suite_id].loaded_as = UNKNOWN
        else:
            del memory.suites[suite_id]
        return [Write(table, suite_id, []) for table in context.tables if table in CURRENT_TABLES]

    def _settle(self, suite_id: str) -> None:
        self.settled.add(suite_id)
        self._context.memory.failing.discard(suite_id)
        self._context.report.suites_checked = len(self.settled)
        self._mark_visited(suite_id)

    def _mark_visited(self, suite_id: str) -> None:
        if (visited := self._context.memory.visited) is not None:
            visited.add(suite_id)


def _newest(moments: Iterable[datetime | None]) -> datetime | None:
    return max(filter(None, moments), default=None)
