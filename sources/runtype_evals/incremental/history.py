"""Works through what the ledgers leave to read: run lists, then runs, then changed reviews."""

from collections.abc import Iterable

from ..errors import ApiError, HaltedError
from ..tables.history import CASE_RESULTS, REVIEWS
from .context import Context, Steps, now
from .memory import Ledger, Run, Tally
from .runs import DAY, KEY_ERRORS, SKIP_HISTORY, RunReader
from .suites import SuiteMirror


class History:
    def __init__(self, context: Context, mirror: SuiteMirror, suite_ids: list[str]) -> None:
        self._context = context
        self._mirror = mirror
        self._selected = set(suite_ids)
        self._postponed: set[str] = set()
        self._tried: set[tuple[str, str | None, bool]] = set()
        self._refusal: ApiError | None = None

    def catch_up(self) -> Steps:
        """Suites in trouble go last, because a few that stall look like an outage and end the sync."""
        memory = self._context.memory
        if not self._context.run_tables:
            return
        self._postponed = memory.failing | {
            one for one in memory.ledgers if memory.ledgers[one].list_failed_at
        }
        yield from self._read_what_is_left()
        if self._postponed:
            self._postponed = set()
            yield from self._read_what_is_left()

    def unfinished_suites(self) -> list[str]:
        ledgers = self._ledgers(with_deleted=True) if self._context.run_tables else {}
        return [
            suite_id
            for suite_id, ledger in ledgers.items()
            if not (ledger.is_listed or ledger.is_gone) or ledger.to_scan or self._due(suite_id, again=True)
        ]

    def _read_what_is_left(self) -> Steps:
        yield from self._list_runs()
        for ledger in self._ledgers(with_deleted=False).values():
            if REVIEWS in self._context.tables and now() - ledger.reviews_read_at >= DAY:
                ledger.reviews_read_at = now()
                ledger.reread_reviews()  # two edits can cancel in the tally
        yield from self._read_due_runs()
        if REVIEWS in self._context.tables:
            yield from self._match_tallies()

    @property
    def _is_stopped(self) -> bool:
        return bool(self._refusal or self._context.api.halt)

    def _attempt(self, suite_id: str, run_id: str | None = None) -> tuple[str, str | None, bool]:
        """A run, or a run list, is tried once; and once more if its suite is fetched after that."""
        return suite_id, run_id, self._mirror.was_fetched(suite_id)

    def _ledgers(self, *, with_deleted: bool) -> dict[str, Ledger]:
        return {
            suite_id: ledger
            for suite_id, ledger in self._context.memory.ledgers.items()
            if (with_deleted if ledger.is_gone else suite_id in self._selected)
            and suite_id not in self._postponed
        }

    def _list_runs(self) -> Steps:
        context, ledgers = self._context, self._ledgers(with_deleted=False)
        unlisted = [
            one for one in ledgers if not ledgers[one].is_listed and self._attempt(one) not in self._tried
        ]
        unlisted.sort(key=lambda one: ledgers[one].list_failed_at)  # so that failing lists take turns
        for suite_id, listing in context.api.each(
            context.api.list_runs, (one for one in unlisted if not self._is_stopped)
        ):
            assert not isinstance(listing, ApiError)  # a listing carries its own error
            self._tried.add(self._attempt(suite_id))
            ledger = ledgers[suite_id]
            ledger.runs |= {run_id: Run.new() for run_id in listing.items if run_id not in ledger.runs}
            ledger.is_listed = not listing.error and not listing.nameless
            if listing.nameless:
                message = "item(s) of GET /v1/eval/batches have no `id`, `batchExecutionId` or `runId`"
                context.fail(
                    f"{listing.nameless} {message}, so those runs are missing. {SKIP_HISTORY}", suite_id
                )
            if not listing.error:
                ledger.list_failed_at = 0
            elif not self._stops_history(listing.error):
                ledger.list_failed_at = now()
                context.fail(f"Runs may be missing. {listing.error} {SKIP_HISTORY}", suite_id)
            yield []

    def _due(self, suite_id: str, *, again: bool = False) -> list[tuple[str, str]]:
        return [
            (suite_id, run_id)
            for run_id, run in self._context.memory.ledgers[suite_id].runs.items()
            if run.missing & self._context.run_tables
            and run.not_before <= now()
            and (again or self._attempt(suite_id, run_id) not in self._tried)
        ]

    def _read_due_runs(self) -> Steps:
        ledgers = self._ledgers(with_deleted=True)
        # Results take their tenants from the suite's cases, which a resumed round has yet to fetch.
        lacking_cases = {
            suite_id: ledger
            for suite_id, ledger in ledgers.items()
            if CASE_RESULTS in self._context.tables
            and not (ledger.is_gone or self._mirror.was_fetched(suite_id))
            and any(
                CASE_RESULTS.name in ledger.runs[run_id].missing and run_id != ledger.in_flight
                for _, run_id in self._due(suite_id)
            )
        }
        yield from self._read(run for one in ledgers if one not in lacking_cases for run in self._due(one))
        for suite_id in lacking_cases:
            if not self._is_stopped:
                yield from self._mirror.visit([suite_id], even_if_recent=True)
                yield from self._list_runs()
            if self._mirror.was_fetched(suite_id):
                yield from self._read(self._due(suite_id))

    def _read(self, runs: Iterable[tuple[str, str]]) -> Steps:
        context, ledgers = self._context, self._context.memory.ledgers
        # Runs that kept a sync waiting before go last, so that they can't starve the others.
        in_order = sorted(runs, key=lambda ids: ledgers[ids[0]].runs[ids[1]].waiting_for is not None)
        readers = (RunReader(context, *ids) for ids in in_order if not self._is_stopped)
        for reader, _ in context.api.each(RunReader.fetch, readers):
            self._tried.add(self._attempt(reader.suite_id, reader.run_id))
            context.report.runs_read += bool(reader.results or reader.scores)
            if reader.error:
                self._stops_history(reader.error)
            yield reader.accept(self._mirror.cases_of(reader.suite_id))

    def _match_tallies(self) -> Steps:
        """Re-reads runs, newest first and in growing waves, until the reviews add up to each tally."""
        for suite_id, ledger in self._ledgers(with_deleted=False).items():
            if ledger.to_scan is None and not _is_matched(ledger) and not self._is_stopped:
                # A tally from an earlier sync could send the search after a difference that is gone.
                yield from self._mirror.visit([suite_id], even_if_recent=True)
                yield from self._list_runs()
                if self._mirror.was_fetched(suite_id):
                    yield from self._read(self._due(suite_id))
                    ledger.to_scan = sorted(ledger.runs, key=lambda one: -ledger.runs[one].started_at)
        width = 1
        while not self._is_stopped and (wave := self._next_wave(width)):
            yield from self._read(wave)
            width = min(2 * width, self._context.settings.concurrency)

    def _next_wave(self, width: int) -> list[tuple[str, str]]:
        wave = []
        for suite_id, ledger in self._ledgers(with_deleted=False).items():
            if _difference(ledger) == (0, 0):
                ledger.gap = (0, 0)
            if ledger.to_scan is None or _is_matched(ledger):
                ledger.to_scan = None
                continue
            unread = [
                run_id
                for run_id in ledger.to_scan
                if self._attempt(suite_id, run_id) not in self._tried
                and REVIEWS.name not in ledger.runs[run_id].missing | ledger.runs[run_id].abandoned
            ]
            ledger.to_scan = unread[width:]
            for run_id in unread[:width]:
                ledger.runs[run_id].missing.add(REVIEWS.name)
                wave.append((suite_id, run_id))
            if not unread:
                ledger.gap, ledger.to_scan = _difference(ledger), None
                self._context.warn(
                    f"`judgeAgreement` differs from the readable runs by {ledger.gap[1]} review(s), "
                    f"{ledger.gap[0]} agreeing. The difference is left until --full-refresh.",
                    suite_id,
                )
        return wave

    def _stops_history(self, error: ApiError) -> bool:
        if isinstance(error, KEY_ERRORS) and not self._refusal:
            self._refusal = error
            self._context.fail(f"History is not loaded. {error} {SKIP_HISTORY}")
        return isinstance(error, (HaltedError, *KEY_ERRORS))


def _difference(ledger: Ledger) -> Tally:
    if ledger.tally is None:
        return ledger.gap
    agree, total = ledger.tally
    runs = ledger.runs.values()
    return agree - sum(run.tally[0] for run in runs), total - sum(run.tally[1] for run in runs)


def _is_matched(ledger: Ledger) -> bool:
    return _difference(ledger) in ((0, 0), ledger.gap)
