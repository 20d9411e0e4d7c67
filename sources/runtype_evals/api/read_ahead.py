"""Lets reads run ahead of a caller that is busy loading, but only by so many items and bytes."""

import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from itertools import islice
from queue import Empty, SimpleQueue
from typing import TypeVar

from ..errors import ApiError, BadResponseError, HaltedError

READ_AHEAD_BYTES = 16 * 2**20
TOO_LARGE = "is too large for the memory that is left. Split the suite, or give the job more memory."

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_claim: ContextVar[Callable[[int], None]] = ContextVar("claim", default=lambda size: None)


def read_ahead(
    pool: Executor, read: Callable[[Item], Answer], items: Iterable[Item], window: int
) -> Generator[tuple[Item, Answer | ApiError], None, None]:
    """Yields answers as they arrive. The reads start in the order of the items."""
    room, finished = _Room(), SimpleQueue[Future[Answer]]()
    waiting, running = iter(items), dict[Future[Answer], Item]()

    def read_within_room(item: Item) -> Answer:
        token = _claim.set(partial(room.claim, item))
        try:
            return read(item)
        except MemoryError:  # while its answer was turned into rows
            raise BadResponseError(f"Its answer {TOO_LARGE}") from None
        finally:
            _claim.reset(token)

    def start(count: int) -> None:
        for item in islice(waiting, count):
            running[future := pool.submit(read_within_room, item)] = item
            future.add_done_callback(finished.put)

    try:
        start(window)
        while running:
            future = _interruptibly(finished.get)
            item, error = running.pop(future), future.exception()
            yield item, error if isinstance(error, ApiError) else future.result()
            del future  # and with it the answer, before the next takes its room
            room.release(item)
            start(1)
    finally:
        room.close()
        for future in running:
            future.cancel()


def wait_for_room(size: int) -> None:
    """Blocks only inside a read of `read_ahead`."""
    _claim.get()(size)


def result_of(future: Future[Answer]) -> Answer:
    _interruptibly(future.exception)  # `result` could raise a TimeoutError of the work's own
    return future.result()


def _interruptibly(wait: Callable[..., Answer]) -> Answer:
    """A signal that arrives just before a wait, or in another thread, is handled only once that is over."""
    while True:
        with suppress(Empty, TimeoutError):
            return wait(timeout=0.2)


class _Room:
    """The item that has been in memory longest never waits, so an answer of any size gets through."""

    def __init__(self) -> None:
        self._sizes: dict[object, int] = {}
        self._is_closed = False
        self._changed = threading.Condition()

    def claim(self, item: object, size: int) -> None:
        def has_room() -> bool:
            is_oldest = next(iter(self._sizes), item) == item
            return is_oldest or sum(self._sizes.values()) + size <= READ_AHEAD_BYTES

        with self._changed:
            self._changed.wait_for(lambda: self._is_closed or has_room())
            if self._is_closed:
                raise HaltedError("The answer is no longer needed.")
            self._sizes[item] = self._sizes.get(item, 0) + size

    def release(self, item: object) -> None:
        with self._changed:
            self._sizes.pop(item, None)
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
