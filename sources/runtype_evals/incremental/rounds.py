"""The order of one sync's work. A round visits every selected suite, then their history."""

from ..errors import ForbiddenError, HaltedError
from ..tables.current import CURRENT_TABLES
from .account import AccountGuard
from .context import Context, Steps
from .history import History
from .memory import UNKNOWN
from .pointers import reopen
from .selection import Listings, Selection
from .suites import SuiteMirror


def find_changes(context: Context, listings: Listings) -> Steps:
    """Problems go to the report. Raises only if the key is refused or nothing at all could be read."""
    memory, api = context.memory, context.api
    for table in context.tables:
        if table.name not in memory.marks:
            memory.begin_table(table)
    if not context.settings.content:
        memory.forget_content()
    guard = AccountGuard(context)
    selection = Selection(context, listings)
    if selection.listing_error and not api.transport.has_read and api.transport.gate.is_outage:
        raise selection.listing_error  # trying the known suites would take as long again
    mirror = SuiteMirror(context, selection)
    guard.confirm(selection, mirror)
    suite_ids = selection.suite_ids
    context.report.suites_selected = len(suite_ids)
    if context.settings.full_refresh:
        _forget(context, suite_ids)
    history = History(context, mirror, suite_ids)

    # A round that was cut short is finished first, so that neither late suites nor history starve.
    carried = memory.visited = memory.visited or set()
    yield from mirror.visit([suite_id for suite_id in suite_ids if suite_id not in carried])
    _raise_if_nothing_was_read(context, selection, mirror)
    yield from _read_history(context, history)
    visited_now = mirror.settled | mirror.failed.keys()
    if not api.halt and not visited_now.issuperset(suite_ids):
        memory.visited = visited_now
        yield from mirror.visit(suite_ids)
        yield from _read_history(context, history)

    context.report.suites_checked = len(mirror.settled)
    context.report.suites_left = len(set(suite_ids) - mirror.settled)
    if api.halt:
        _name_what_is_left(context, api.halt, mirror, history, suite_ids)
    else:
        memory.visited = None


def _read_history(context: Context, history: History) -> Steps:
    was_halted = context.api.halt
    yield from history.catch_up()
    if (halt := context.api.halt) and not (was_halted or halt.is_rate_limit):
        # Such an outage can last, and a round that waited for it would freeze the current tables.
        context.memory.visited = None


def _forget(context: Context, suite_ids: list[str]) -> None:
    """Stored with the first commit, so a full refresh that is cut short is finished by later syncs."""
    memory = context.memory
    memory.visited = None
    for suite_id in memory.suites.keys() & suite_ids:
        memory.suites[suite_id].loaded_as = UNKNOWN
        for table in set(context.tables) & set(CURRENT_TABLES):
            memory.marks[table.name][suite_id] = UNKNOWN
    for suite_id, ledger in memory.ledgers.items():
        if suite_id in suite_ids or ledger.is_gone:
            reopen(ledger)


def _raise_if_nothing_was_read(context: Context, selection: Selection, mirror: SuiteMirror) -> None:
    api, failures = context.api, list(mirror.failed.values())
    if mirror.settled or (api.halt and api.halt.is_rate_limit):
        return
    if failures and all(isinstance(error, ForbiddenError) for error in failures):
        raise failures[0]
    if not api.transport.has_read and (
        cause := api.halt or selection.listing_error or next(iter(failures), None)
    ):
        raise cause


def _name_what_is_left(
    context: Context, halt: HaltedError, mirror: SuiteMirror, history: History, suite_ids: list[str]
) -> None:
    unread = [one for one in suite_ids if one not in mirror.settled and one not in mirror.failed]
    advice = " If this never catches up, use --recheck-after." if unread and halt.is_rate_limit else ""
    context.fail(f"{halt}{advice}")
    for suite_id in unread:
        context.fail("Not checked in this sync, so it keeps its old rows.", suite_id)
    for suite_id in history.unfinished_suites():
        context.fail("Its history is not yet complete.", suite_id)
