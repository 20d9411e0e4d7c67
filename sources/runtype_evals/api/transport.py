"""One GET, from the wire to parsed JSON, with retries."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import IO, Any

import tenacity

from .. import errors
from ..settings import Settings
from . import json_text
from .body import require_memory, take_body
from .connections import Connections
from .gate import Gate
from .refusals import MAX_REFUSAL_BYTES, refusal, retry_after
from .waiting import result_of

ATTEMPTS = 5
BACKOFF_SECONDS = 0.5
TIMEOUTS = (10.0, 20.0, 30.0)  # by attempt: a stall is left early, and a slow answer gets in later
RETRY_SECONDS = 55.0  # how long the failed attempts of one request may take together
TOO_LARGE = "is too large for the memory that is left. Split the suite, or give the job more memory."

_Parse = Callable[[bytes], Any]


@dataclass
class _Request:
    """A request and its attempts so far.

    tenacity's own count and clock would include the 429s, the pauses and the time in the queue. Then a
    rate limit would use up the attempts that are meant for failures.
    """

    target: str
    parse: _Parse
    attempts: int
    seconds_left: float
    failures: int = 0
    sent_at: float = 0.0
    is_down_for_long: bool = False  # the API asked for a longer pause than `max_wait` allows
    last_failure: errors.UnavailableError | None = None
    was_rate_limited: bool = False  # by its last attempt

    def is_spent(self, _: tenacity.RetryCallState) -> bool:
        return self.failures >= self.attempts or self.seconds_left <= 0 or self.is_down_for_long


class _TooManyRequestsError(Exception):
    """A 429. The gate is paused or halted already, and the request is tried again."""


class Transport:
    def __init__(self, settings: Settings) -> None:
        self.gate = Gate(settings.max_wait)
        self.requests = 0
        self.has_read = False  # whether any eval endpoint has answered with JSON
        self._connections = Connections(settings)
        # A pool's queue sends requests in the order in which they were made, which a semaphore would not.
        self._senders = ThreadPoolExecutor(settings.concurrency, thread_name_prefix="runtype-wire")
        self._count_lock = threading.Lock()
        half = BACKOFF_SECONDS / 2  # half of each wait is random, so that the workers don't retry in step
        self._backoff = tenacity.wait_exponential(half, 15) + tenacity.wait_random_exponential(half, 15)

    def close(self) -> None:
        self.gate.stop(errors.HaltedError("The sync has ended."))
        self._senders.shutdown(wait=False, cancel_futures=True)
        self._connections.close()

    def get(self, target: str, *, attempts: int = ATTEMPTS, parse: _Parse = json_text.parse) -> Any:
        """Raises an ApiError. It is a plain HaltedError only if the request was never sent."""
        request = _Request(target, parse, attempts, RETRY_SECONDS if attempts == ATTEMPTS else TIMEOUTS[0])
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type((errors.UnavailableError, _TooManyRequestsError)),
            stop=request.is_spent,
            wait=lambda state: 0 if request.was_rate_limited else self._backoff(state),
            sleep=self.gate.sleep,
            reraise=True,
        )
        try:
            for attempt in retrying:
                with attempt:
                    return self._attempt(request, attempt.retry_state)
        except errors.HaltedError as halt:
            # The halt came between two attempts, so report what the last one met.
            if request.was_rate_limited:
                raise errors.RateLimitedError(str(halt)) from None
            raise request.last_failure or halt from None

    def _attempt(self, request: _Request, state: tenacity.RetryCallState) -> Any:
        try:
            return self._parse(request, result_of(self._senders.submit(self._send, request, state)))
        except errors.UnavailableError as error:
            request.failures += 1
            request.seconds_left -= time.monotonic() - request.sent_at
            request.last_failure = error
            resource = request.target.partition("&offset=")[0]  # one broken list is no outage of the API
            self.gate.note_failure(
                resource, str(error), sent_at=request.sent_at, is_lasting=request.is_down_for_long
            )
            raise

    def _send(self, request: _Request, state: tenacity.RetryCallState) -> IO[bytes]:
        """Runs in a sender thread, and pauses the gate before that thread can take the next request."""
        self.gate.wait_until_open()
        request.sent_at, request.was_rate_limited = time.monotonic(), False
        with self._count_lock:
            self.requests += 1
        timeout = TIMEOUTS[min(request.failures, len(TIMEOUTS) - 1)]
        response, body = self._connections.get(request.target, timeout)
        if response.is_success:
            return body
        explanation = take_body(body, MAX_REFUSAL_BYTES)
        if response.status_code == 429:
            request.was_rate_limited = True
            self._respect_rate_limit(request.target, retry_after(response) or self._backoff(state))
            raise _TooManyRequestsError
        error = refusal(request.target, response, explanation, self._connections.without_key)
        error.status = response.status_code
        if not isinstance(error, errors.UnavailableError):
            self.gate.note_answer()
        elif seconds := retry_after(response):
            request.is_down_for_long = not self.gate.pause(seconds)
        raise error

    def _respect_rate_limit(self, target: str, seconds: float) -> None:
        if not self.gate.pause(seconds):
            message = (
                f"Runtype's rate limit refused GET {target} (429). Another {seconds:.0f} s would pass "
                f"--max-wait ({self.gate.max_wait:g} s). The next sync carries on from here."
            )
            self.gate.stop(errors.HaltedError(message, is_rate_limit=True))

    def _parse(self, request: _Request, body: IO[bytes]) -> Any:
        target = request.target
        try:
            document = request.parse(require_memory(take_body(body)))
        except json_text.UnusableError as error:
            self._note_json(target)
            raise errors.BadResponseError(f"GET {target} answered with {error}") from None
        except MemoryError:
            self._note_json(target)
            raise errors.BadResponseError(f"The answer to GET {target} {TOO_LARGE}") from None
        except (ValueError, ArithmeticError):
            raise errors.UnavailableError(
                f"GET {target} answered with a body that is not JSON. "
                "Check RUNTYPE_API_URL and any proxy in between, or try again later."
            ) from None
        self._note_json(target)
        return document

    def _note_json(self, target: str) -> None:
        self.gate.note_answer()
        self.has_read |= target.startswith("/v1/eval/")
