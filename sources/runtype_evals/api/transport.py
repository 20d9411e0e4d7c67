"""One GET, from the wire to parsed JSON, with retries."""

import random
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import IO, Any

import httpx
import tenacity

from .. import errors
from ..settings import Settings
from . import json_text
from .body import take_body
from .connections import Connections
from .gate import Gate
from .read_ahead import TOO_LARGE
from .refusals import refusal, retry_after

ATTEMPTS = 5
BACKOFF_SECONDS = 0.5
TIMEOUTS = (10.0, 20.0, 30.0)  # by attempt: a stall is left early, and a slow answer gets in later
RETRY_SECONDS = 55.0  # how long the failed attempts of one request may take together

_Parse = Callable[[bytes], Any]


@dataclass
class _Request:
    """tenacity's own clock would include the pauses and the wait for a connection, so this keeps the time."""

    target: str
    attempts: int
    seconds_left: float
    failures: int = 0
    last_failure: errors.UnavailableError | None = None
    sent_at: float = 0.0
    is_down_for_long: bool = False  # the API asked for a longer pause than `max_wait` allows

    def is_spent(self, _: tenacity.RetryCallState) -> bool:
        return self.failures >= self.attempts or self.seconds_left <= 0 or self.is_down_for_long


class Transport:
    def __init__(self, settings: Settings) -> None:
        self.gate = Gate(settings.max_wait)
        self.requests = 0
        self.has_read = False  # whether any eval endpoint has answered with JSON
        self._connections = Connections(settings)
        self._count_lock = threading.Lock()

    def close(self) -> None:
        self.gate.stop(errors.HaltedError("The sync has ended."))
        self._connections.close()

    def get(self, target: str, *, attempts: int = ATTEMPTS, parse: _Parse = json_text.parse) -> Any:
        """Raises an ApiError. It is a plain HaltedError only if the request was never sent."""
        request = _Request(target, attempts, RETRY_SECONDS if attempts == ATTEMPTS else TIMEOUTS[0])
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(errors.UnavailableError),
            stop=request.is_spent,
            wait=lambda _: _backoff(request.failures),
            sleep=self.gate.sleep,
            reraise=True,
        )
        try:
            return retrying(self._attempt, request, parse)
        except errors.RateLimitedError:
            raise
        except errors.HaltedError as halt:  # if it came between two attempts, report what the last one met
            raise request.last_failure or halt from None

    def _attempt(self, request: _Request, parse: _Parse) -> Any:
        try:
            with self._connections.borrow() as connection:
                body = self._send(request, connection)
            return self._parse(request.target, body, parse)
        except errors.UnavailableError as error:
            request.failures += 1
            request.seconds_left -= time.monotonic() - request.sent_at
            request.last_failure = error
            resource = request.target.partition("&offset=")[0]  # one broken list is no outage of the API
            self.gate.note_failure(resource, str(error), request.sent_at, is_lasting=request.is_down_for_long)
            raise

    def _send(self, request: _Request, connection: httpx.HTTPTransport) -> IO[bytes]:
        """Repeats a request that meets the rate limit, which uses up no attempt."""
        timeout = TIMEOUTS[min(request.failures, len(TIMEOUTS) - 1)]
        self.gate.wait_until_open()
        for times_sent in count(1):
            request.sent_at = time.monotonic()
            with self._count_lock:
                self.requests += 1
            response, body = self._connections.get(connection, request.target, timeout)
            if response.status_code != 429:
                break
            body.close()
            self._wait_for_rate_limit(request.target, retry_after(response) or _backoff(times_sent))
        if response.is_success:
            return body
        with body:
            error = refusal(request.target, response, body, self._connections.without_key)
        error.status = response.status_code
        if not isinstance(error, errors.UnavailableError):
            self.gate.note_answer()
        elif seconds := retry_after(response):
            request.is_down_for_long = not self.gate.pause(seconds)
        raise error

    def _wait_for_rate_limit(self, target: str, seconds: float) -> None:
        if not self.gate.pause(seconds):
            message = (
                f"Runtype's rate limit refused GET {target} (429). Another {seconds:.0f} s would pass "
                f"--max-wait ({self.gate.max_wait:g} s). The next sync carries on from here."
            )
            self.gate.stop(errors.HaltedError(message, is_rate_limit=True))
        try:
            self.gate.wait_until_open()
        except errors.HaltedError as halt:
            raise errors.RateLimitedError(str(halt)) from None

    def _parse(self, target: str, body: IO[bytes], parse: _Parse) -> Any:
        try:
            document = parse(take_body(body))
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


def _backoff(tries: int) -> float:
    """Doubles up to 30 seconds. Half of it is random, so that the workers don't retry in step."""
    return min(BACKOFF_SECONDS * 2.0 ** min(tries - 1, 20), 30) * random.uniform(0.5, 1)
