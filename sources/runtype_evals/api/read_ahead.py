"""Lets reads run ahead of a caller that is busy loading, but only by so many bytes."""

import threading
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Generic, TypeVar

from ..errors import HaltedError

READ_AHEAD_BYTES = 16 * 2**20

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_claim: ContextVar[Callable[[int], None]] = ContextVar("claim", default=lambda size: None)


def wait_for_room(size: int) -> None:
    """Blocks only inside `ReadAhead.read`."""
    _claim.get()(size)


class ReadAhead(Generic[Item]):
    """An item's answers take up room until the caller releases it.

    The item that has held room longest never waits, so an answer of any size gets through.
    """

    def __init__(self) -> None:
        self._sizes: dict[Item, int] = {}
        self._total = 0
        self._is_closed = False
        self._changed = threading.Condition()

    def read(self, read: Callable[[Item], Answer], item: Item) -> Answer:
        token = _claim.set(partial(self._claim, item))
        try:
            return read(item)
        finally:
            _claim.reset(token)

    def release(self, item: Item) -> None:
        with self._changed:
            self._total -= self._sizes.pop(item, 0)
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def _claim(self, item: Item, size: int) -> None:
        def has_room() -> bool:
            return self._total + size <= READ_AHEAD_BYTES or next(iter(self._sizes), item) == item

        with self._changed:
            self._changed.wait_for(lambda: self._is_closed or has_room())
            if self._is_closed:
                raise HaltedError("The answer is no longer needed.")
            self._sizes[item] = self._sizes.get(item, 0) + size
            self._total += size
