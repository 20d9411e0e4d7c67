"""Lets concurrent reads bring only one large answer into memory at a time. The others wait on disk."""

import threading
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Generic, TypeVar

from ..errors import HaltedError

LARGE_BYTES = 4 * 2**20

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_take_turn: ContextVar[Callable[[], None]] = ContextVar("take_turn", default=lambda: None)


def wait_for_room(size: int) -> None:
    """Blocks only inside `Turns.read`."""
    if size > LARGE_BYTES:
        _take_turn.get()()


class Turns(Generic[Item]):
    """An item's turn starts at its first large answer, and lasts until the caller is done with its rows."""

    def __init__(self) -> None:
        self._holder: Item | None = None
        self._is_closed = False
        self._changed = threading.Condition()

    def read(self, read: Callable[[Item], Answer], item: Item) -> Answer:
        token = _take_turn.set(partial(self._take, item))
        try:
            return read(item)
        finally:
            _take_turn.reset(token)

    def end(self, item: Item) -> None:
        with self._changed:
            if self._holder is item:
                self._holder = None
                self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def _take(self, item: Item) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._is_closed or self._holder is None or self._holder is item)
            if self._is_closed:
                raise HaltedError("The answer is no longer needed.")
            self._holder = item
