"""One GET, from the wire to parsed JSON, with retries."""

import threading
import time
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import IO, Any

import tenacity
from urllib3 import BaseHTTPResponse
from urllib3.exceptions import HTTPError, ProxyError, SSLError
from urllib3.util import parse_url

from .. import errors
from ..settings import Settings
from ..text import shortened
from . import json_text
from .body import receive_body, take_body
from .gate import Gate
from .network import connection_pool
from .refusals import MAX_REFUSAL_BYTES, refusal, retry_after
from .waiting import result_of

ATTEMPTS = 5
BACKOFF_SECONDS = 0.5
TIMEOUTS = (10.0, 20.0, 30.0)  # by attempt: a stall is left early, and a slow answer gets in later
RETRY_SECONDS = 55.0  # how long the failed attempts of one request may take together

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
        self._key = settings.require_key()
        self._url = parse_url(settings.api_url)
        self._connections = connection_pool(self._url, settings.concurrency)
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
        self.gate.wait_for_turn()
        request.sent_at, request.was_rate_limited = time.monotonic(), False
        response, body = self._exchange(request.target, TIMEOUTS[min(request.failures, len(TIMEOUTS) - 1)])
        if 200 <= response.status < 300:
            return body
        explanation = take_body(body, MAX_REFUSAL_BYTES)
        if response.status == 429:
            request.was_rate_limited = True
            self._respect_rate_limit(request.target, retry_after(response) or self._backoff(state))
            raise _TooManyRequestsError
        error = refusal(request.target, response, explanation, self._quoted)
        if not isinstance(error, errors.UnavailableError):
            self.gate.note_answer()
        elif seconds := retry_after(response):
            request.is_down_for_long = not self.gate.pause(seconds)
        raise error

    def _exchange(self, target: str, timeout: float) -> tuple[BaseHTTPResponse, IO[bytes]]:
        with self._count_lock:
            self.requests += 1
        try:
            response = self._connections.urlopen(
                "GET",
                (self._url.path or "") + target,
                headers={
                    "Accept": "application/json",
                    "Accept-Encoding": "gzip",
                    "Authorization": f"Bearer {self._key}",
                    "User-Agent": "dlt-source-runtype",
                },
                timeout=timeout,
                retries=False,
                redirect=False,  # or the key could go to another host
                assert_same_host=False,
                preload_content=False,
            )
            with response:  # closes the connection unless the body was read to its end
                body = receive_body(target, response, timeout)
        except (HTTPError, OSError, zlib.error) as error:
            raise self._network_error(target, error) from None
        return response, body

    def _network_error(self, target: str, error: Exception) -> errors.UnavailableError:
        advice = "Check RUNTYPE_API_URL and the network, or try again later."
        if isinstance(error, ProxyError):
            error, advice = (
                error.original_error,
                "Check the proxy in HTTPS_PROXY or ALL_PROXY, and its login.",
            )
        if isinstance(error, SSLError) and "certificate" in str(error).lower():
            advice = (
                "If a proxy inspects your traffic, add its certificate authority to the system's "
                "certificates, or name its PEM file in SSL_CERT_FILE."
            )
        return errors.UnavailableError(
            f"GET {target} failed at {self._url.netloc} ({type(error).__name__}: {self._quoted(error)}). "
            + advice
        )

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
            document = request.parse(take_body(body))
        except json_text.UnusableError as error:
            self._note_json(target)
            raise errors.BadResponseError(f"GET {target} answered with {error}") from None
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

    def _quoted(self, remote_text: object) -> str:
        return shortened(str(remote_text).replace(self._key, "***"))
