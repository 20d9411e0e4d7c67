"""Turns an answer that is not a success into the error that says what to do about it."""

import json
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import IO, Any

import httpx

from .. import errors
from ..text import quoted, shortened

_MAX_BYTES = 2**20


def refusal(
    target: str, response: httpx.Response, body: IO[bytes], without_key: Callable[[object], str]
) -> errors.ApiError:
    status, details = response.status_code, _details(body)
    is_from_runtype = isinstance(details.get("error"), str)  # gateways send only a `message`
    words = without_key(_explanation(details))
    reason = quoted(words) if words else httpx.codes.get_reason_phrase(status) or "no reason given"
    said = f"GET {target} answered {status} ({reason})."
    if status in (408, 409) or status >= 500:
        return errors.UnavailableError(f"{said} Try again later.")
    if status in (401, 403) and isinstance(scopes := details.get("requiredScopes"), list) and scopes:
        names = shortened(without_key(", ".join(map(str, scopes))))
        return errors.MissingScopeError(f"{said} Give the key these scopes in Runtype: {names}.")
    if status in (401, 403) and details.get("code") == "insufficient_scope":
        return errors.MissingScopeError(f"{said} The key lacks a scope; let it read evals in Runtype.")
    if status == 401:
        return errors.UnauthorizedError(f"{said} Set a current key, in RUNTYPE_API_KEY or as `api_key`.")
    if status == 402:
        return errors.ForbiddenError(f"{said} Check the account's plan and billing in Runtype.")
    if status == 403:
        return errors.ForbiddenError(f"{said} Use a key that may read evals.")
    if status == 404 and is_from_runtype:
        return errors.NotFoundError(said)
    if location := response.headers.get("Location"):
        return errors.BadResponseError(
            f"{said} Redirects are not followed, to protect the key. "
            f"If you trust {shortened(without_key(location))}, put its base in RUNTYPE_API_URL."
        )
    if is_from_runtype:
        return errors.BadResponseError(f"{said} If it lasts, upgrade dlt-source-runtype or tell Runtype.")
    return errors.BadResponseError(
        f"{said} That answer is not from Runtype's API. Check RUNTYPE_API_URL and any proxy in between."
    )


def retry_after(response: httpx.Response) -> float:
    """Seconds, or 0 where the header is absent or unreadable."""
    value = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError, TypeError):
        return max(0.0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
    return 0.0


def _details(body: IO[bytes]) -> dict[str, Any]:
    body.seek(0)
    with suppress(ValueError, RecursionError):
        text = body.read(_MAX_BYTES).decode("utf-8-sig", "replace")
        if isinstance(document := json.loads(text), dict):
            return document
    return {}


def _explanation(details: dict[str, Any]) -> str:
    error = details.get("error")
    parts = (error.get("message") if isinstance(error, dict) else error, details.get("message"))
    return ": ".join(dict.fromkeys(part for part in parts if part and isinstance(part, str)))
