"""Tells deleted suites from another account's key, which gets the same 404s."""

from concurrent.futures import Future

from ..errors import AccountChangedError, ApiError, HaltedError, NotFoundError, UnavailableError
from .context import Context
from .selection import Selection
from .suites import FetchedSuite, SuiteMirror


class AccountGuard:
    def __init__(self, context: Context) -> None:
        self._context = context
        memory = context.memory
        self._must_note = memory.account is None or context.settings.full_refresh or not memory.suites
        self._asked: Future[str | None] | None = None
        if self._must_note:
            self._ask()  # now, so that it shares its wait with the listing

    def confirm(self, selection: Selection, mirror: SuiteMirror) -> None:
        """Raises, before anything is written, unless the key belongs to the account that was loaded."""
        context, memory = self._context, self._context.memory
        if (
            memory.suites
            and not context.settings.full_refresh
            and not selection.listed.keys() & memory.suites
        ):
            self._look_for_a_known_suite(selection, mirror)
        if self._must_note:
            memory.account = self._ask().result()

    def _look_for_a_known_suite(self, selection: Selection, mirror: SuiteMirror) -> None:
        context, memory = self._context, self._context.memory
        selected = [suite_id for suite_id in selection.suite_ids if suite_id in memory.suites]
        selected.sort(key=lambda suite_id: (suite_id in memory.failing, suite_id in (memory.visited or ())))
        answers = list(mirror.peek(selected[:1]).values())
        if any(isinstance(answer, FetchedSuite) for answer in answers):
            return
        account = self._ask().result() if memory.account else None
        if account and account == memory.account:
            return
        if context.api.transport.gate.is_outage and isinstance(error := next(iter(answers), None), ApiError):
            raise error
        rest, width = selected[1:] + sorted(memory.suites.keys() - selected), 1
        while rest and not context.api.halt:
            found = mirror.peek(rest[:width]).values()
            if any(isinstance(answer, FetchedSuite) for answer in found):
                return
            answers += found
            rest, width = rest[width:], min(2 * width, context.settings.concurrency)
        if account or any(isinstance(answer, NotFoundError) for answer in answers):
            whose = "belongs to another account" if account else "may belong to another account"
            raise AccountChangedError(
                f"None of the {len(memory.suites)} suite(s) loaded before can be found, and the key {whose}. "
                "Nothing was written. Check RUNTYPE_API_KEY and RUNTYPE_API_URL, or use another --dataset. "
                "If the suites are really gone, confirm it with --full-refresh."
            )

    def _ask(self) -> Future[str | None]:
        self._asked = self._asked or self._context.api.pool.submit(self._account)
        return self._asked

    def _account(self) -> str | None:
        try:
            return self._context.api.get_account()
        except (UnavailableError, HaltedError):
            return None  # worth asking again next time
        except ApiError:
            return ""
