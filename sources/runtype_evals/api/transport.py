"""One GET, from the wire to parsed JSON, with retries and limits."""

import math
import random
import threading
import time
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from itertools import count
from typing import Any

import httpx
import tenacity

from .. import errors
from ..settings import Settings, is_loopback
from ..text import shortened
from . import json_text
from .gate import Gate

MAX_RESPONSE_BYTES = 100 * 2**20
ATTEMPTS = 5
BACKOFF_SECONDS = 0.5
TIMEOUTS = (10.0, 20.0, 30.0)  # by attempt: leave a stall early, yet let a slow answer through
RETRY_SECONDS = 55.0
_SLOWEST_BYTES_PER_SECOND = 20_000  # a slower body counts as a stall


class _BearerAuth(httpx.Auth):
    """Keeps the key out of the client's headers, which debug logs can show."""

    def __init__(self, key: str) -> None:
        self._key = key

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        request.headers["Authorization"] = f"Bearer {self._key}"
        yield request


class Transport:
    def __init__(self, settings: Settings) -> None:
        self.gate = Gate(settings.max_wait)
        self.requests = 0
        self.largest_answer = 2**16  # in bytes; never less, so that tiny answers don't queue by the thousand
        self.has_read = False  # whether any eval endpoint has answered with JSON
        self._key = settings.require_key()
        # A queue and not a semaphore, so that requests go out in the order of their urgency.
        self._wire = ThreadPoolExecutor(settings.concurrency, thread_name_prefix="runtype-wire")
        self._count_lock = threading.Lock()
        url = httpx.URL(settings.api_url)
        # Redirects are not followed, and a proxy is never used for loopback: both could expose the key.
        self._http = httpx.Client(
            base_url=url,
            auth=_BearerAuth(self._key),
            headers={"Accept": "application/json", "User-Agent": "dlt-source-runtype"},
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=settings.concurrency),
            trust_env=not is_loopback(url.host),
        )

    def close(self) -> None:
        self.gate.stop(errors.HaltedError("The sync has ended."))
        self._wire.shutdown(wait=False, cancel_futures=True)
        self._http.close()

    def get(self, target: str, *, attempts: int = ATTEMPTS) -> Any:
        # Only time on the wire counts towards giving up, so a pause for a rate limit costs no attempts.
        failures: list[tuple[float, errors.UnavailableError]] = []
        seconds = RETRY_SECONDS if attempts == ATTEMPTS else TIMEOUTS[0]
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(errors.UnavailableError),
            stop=lambda _: len(failures) >= attempts or sum(spent for spent, _ in failures) >= seconds,
            wait=lambda _: _backoff(len(failures) - 1),
            sleep=self.gate.sleep,
            reraise=True,
        )
        try:
            return retrying(self._attempt, target, failures)
        except errors.HaltedError as halt:
            if failures and not halt.is_rate_limit:
                raise failures[-1][1] from None  # it counts as tried, or it would halt every later sync too
            raise

    def _attempt(self, target: str, failures: list[tuple[float, errors.UnavailableError]]) -> Any:
        timeout = TIMEOUTS[min(len(failures), len(TIMEOUTS) - 1)]
        sent_at = 0.0

        def exchange() -> tuple[httpx.Response, bytes]:
            nonlocal sent_at
            for refusals in count():
                self.gate.wait_for_turn()
                sent_at = time.monotonic()
                response, body = self._send(target, timeout)
                if response.status_code != 429:
                    break
                self._respect_rate_limit(target, _retry_after(response) or _backoff(refusals))
            asked = _retry_after(response) if _is_retriable(response) else 0
            if asked and not self.gate.pause(asked):
                sent_at = -math.inf  # too long to wait for, which is as good as having failed for ever
            return response, body

        try:
            return self._interpret(target, *self._wire.submit(exchange).result())
        except errors.UnavailableError as error:
            failures.append((time.monotonic() - sent_at, error))
            self.gate.note_failure(target, sent_at, str(error))
            raise

    def _send(self, target: str, timeout: float) -> tuple[httpx.Response, bytes]:
        with self._count_lock:
            self.requests += 1
        chunks, size = [], 0
        try:
            with self._http.stream("GET", target, timeout=timeout) as response:
                deadline = time.monotonic() + timeout
                for chunk in response.iter_bytes():
                    chunks.append(chunk)
                    size += len(chunk)
                    if size > MAX_RESPONSE_BYTES:
                        raise errors.BadResponseError(
                            f"GET {target} answered with more than the limit of "
                            f"{MAX_RESPONSE_BYTES // 2**20} MiB. Split the suite or shrink its cases."
                        )
                    if time.monotonic() > deadline + size / _SLOWEST_BYTES_PER_SECOND:
                        raise httpx.ReadTimeout("the body arrives too slowly")
        except httpx.RequestError as error:
            raise errors.UnavailableError(
                f"GET {target} failed at {self._http.base_url.netloc.decode()} ({type(error).__name__}: "
                f"{self._quoted(error)}). Check RUNTYPE_API_URL and the network, or try again later."
            ) from None
        self.largest_answer = max(self.largest_answer, size)
        return response, b"".join(chunks)

    def _respect_rate_limit(self, target: str, seconds: float) -> None:
        if not self.gate.pause(seconds):
            message = (
                f"Runtype's rate limit refused GET {target} (429). Another {seconds:.0f} s would pass "
                f"--max-wait ({self.gate.max_wait:g} s). The next sync carries on from here."
            )
            self.gate.stop(errors.HaltedError(message, is_rate_limit=True))

    def _interpret(self, target: str, response: httpx.Response, body: bytes) -> Any:
        if json_text.is_too_deep(body):
            raise errors.BadResponseError(
                f"GET {target} answered with JSON nested deeper than the limit of "
                f"{json_text.MAX_NESTING} levels. Flatten that value in Runtype."
            )
        if not response.is_success:
            raise self._refusal(target, response, body)
        try:
            document = json_text.parse(body)
        except (ValueError, ArithmeticError):
            raise errors.UnavailableError(
                f"GET {target} answered {response.status_code} with a body that is not JSON. "
                "Check RUNTYPE_API_URL and any proxy in between, or try again later."
            ) from None
        self.gate.note_answer()
        self.has_read |= target.startswith("/v1/eval/")
        return document

    def _refusal(self, target: str, response: httpx.Response, body: bytes) -> errors.ApiError:
        details: dict[str, Any] = {}
        with suppress(ValueError, ArithmeticError):
            if isinstance(document := json_text.parse(body), dict) and isinstance(document.get("error"), str):
                details = document
        status = response.status_code
        said = (
            f"GET {target} answered {status} ({self._quoted(details.get('error', response.reason_phrase))})."
        )
        if _is_retriable(response):
            return errors.UnavailableError(f"{said} Try again later.")
        self.gate.note_answer()
        if status in (401, 403) and isinstance(scopes := details.get("requiredScopes"), list) and scopes:
            return errors.MissingScopeError(
                f"{said} Give the key these scopes in Runtype: {self._quoted(', '.join(map(str, scopes)))}."
            )
        if status in (401, 403) and details.get("code") == "insufficient_scope":
            return errors.MissingScopeError(f"{said} The key lacks a scope; let it read evals in Runtype.")
        if status == 401:
            return errors.UnauthorizedError(f"{said} Set a current key, in RUNTYPE_API_KEY or as `api_key`.")
        if status == 403:
            return errors.ForbiddenError(f"{said} Use a key that may read evals.")
        if status == 404 and details:
            return errors.NotFoundError(said)
        if location := response.headers.get("Location"):
            return errors.BadResponseError(
                f"{said} Redirects are not followed, to protect the key. "
                f"If you trust {self._quoted(location)}, put its base in RUNTYPE_API_URL."
            )
        speaker = "" if details else " That answer is not from Runtype's API."
        return errors.BadResponseError(f"{said}{speaker} Check RUNTYPE_API_URL and any proxy in between.")

    def _quoted(self, remote_text: object) -> str:
        return shortened(str(remote_text).replace(self._key, "***"))


def _is_retriable(response: httpx.Response) -> bool:
    return response.status_code in (408, 409) or response.is_server_error


def _backoff(failures: int) -> float:
    return min(30.0, BACKOFF_SECONDS * 2.0 ** min(failures, 16)) * random.uniform(0.5, 1.0)


def _retry_after(response: httpx.Response) -> float:
    """Seconds, or 0 where the header is absent or unreadable."""
    value = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError, TypeError):
        return max(0.0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
    return 0.0
