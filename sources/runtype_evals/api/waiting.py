"""Waits for the API that a signal can end.

A signal that arrives just before a wait begins, or in another thread, doesn't wake the main thread.
Python handles it only once the wait is over, so a long wait is made of short ones.
"""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty
from typing import TypeVar

_SECONDS = 0.2

Value = TypeVar("Value")


def interruptibly(wait: Callable[..., Value]) -> Value:
    while True:
        with suppress(Empty, TimeoutError):
            return wait(timeout=_SECONDS)


def result_of(future: Future[Value]) -> Value:
    interruptibly(future.exception)  # `result` could raise a TimeoutError of the work's own
    return future.result()
