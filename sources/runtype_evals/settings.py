"""Every setting, its default, and the forms in which people write it."""

import ipaddress
import re
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import httpx
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, field_validator

from .errors import SettingsError

_PADDING = " \t\r\n\"'\u00a0\u200b\ufeff"  # what copy and paste leaves around a value
_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_DURATION_PART = r"(\d+(?:\.\d+)?)\s*(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)\s*"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def _unpadded(value: Any) -> Any:
    return value.strip(_PADDING) if isinstance(value, str) else value


def _seconds(value: Any) -> Any:
    if isinstance(value, timedelta):
        return value.total_seconds()
    text = str(value).strip(_PADDING).lower()
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text)
    if not re.fullmatch(f"(?:{_DURATION_PART})+", text):
        raise ValueError("write a duration such as 90, 45s, 30m, 6h or 1d")
    return sum(float(amount) * _SECONDS_IN[unit[0]] for amount, unit in re.findall(_DURATION_PART, text))


def parse_moment(value: Any) -> datetime:
    """A time with no zone is UTC. An age needs its unit, since 90 or 20260101 could mean anything."""
    text = value.isoformat() if isinstance(value, date) else str(value).strip(_PADDING)
    try:
        if isinstance(value, timedelta) or re.fullmatch(f"(?:{_DURATION_PART})+", text.lower()):
            if re.search(r"\dm$", text.lower().replace(" ", "")):  # months to some, minutes to others
                raise ValueError
            return datetime.now(UTC) - timedelta(seconds=_seconds(value))
        moment = datetime.fromisoformat(text.upper())
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError("write an age such as 90d or 12w, a date like 2026-10-01, or a timestamp") from None


def parse_ids(value: Any) -> tuple[str, ...]:
    entries = [value] if isinstance(value, str) else value
    if not isinstance(entries, list | tuple | set) or not all(isinstance(entry, str) for entry in entries):
        raise ValueError("give ids as text, in a list or separated by commas")
    parts = (part.strip(_PADDING + "[]") for entry in entries for part in re.split(r"[,\s]", entry))
    ids = tuple(dict.fromkeys(part for part in parts if part))
    if entries and not ids:  # an unset shell variable must not select the whole account
        raise ValueError("the id is blank; leave the setting out to load every suite")
    if {".", ".."} & set(ids) or not all(text.isprintable() for text in ids):
        raise ValueError("that can't be an id; copy it from Runtype again")
    return ids


def _urls(value: Any) -> tuple[str, ...]:
    entries = [value] if isinstance(value, str) else value
    if not isinstance(entries, list | tuple) or not all(isinstance(entry, str) for entry in entries):
        raise ValueError("give Apprise URLs as text, in a list or separated by spaces")
    urls: list[str] = []
    for entry in (entry.strip(_PADDING) for entry in entries):
        listed = entry[1:-1] if entry.startswith("[") and entry.endswith("]") else entry  # from a variable
        # A URL can hold commas and spaces of its own, so only the next scheme ends it.
        urls += (url.strip(_PADDING + ",") for url in re.split(r"[\s,][\s\"']*(?=\w+://)", listed))
    return tuple(dict.fromkeys(filter(None, urls)))


def _folder(value: Any) -> Any:
    if _unpadded(value) == "":  # an unset shell variable must not mean the working directory
        raise ValueError("the folder is blank")
    if re.match(r"[A-Za-z][\w+.-]+:/", str(_unpadded(value))):  # a Path has only one of a URL's slashes
        raise ValueError("give a folder on this machine, not a URL, and copy it there afterwards")
    return _unpadded(value)


Folder = Annotated[Path, BeforeValidator(_folder)]
Seconds = Annotated[float, BeforeValidator(_seconds), Field(ge=0, le=10**9)]
Moment = Annotated[datetime, BeforeValidator(parse_moment)]
Ids = Annotated[tuple[str, ...], BeforeValidator(parse_ids)]
Flag = Annotated[bool, BeforeValidator(_unpadded)]
Name = Annotated[str, BeforeValidator(_unpadded), Field(min_length=1)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    api_key: SecretStr | None = None
    api_url: str = "https://api.runtype.com"
    suite_ids: Ids = ()
    agent_id: Ids = ()
    flow_id: Ids = ()
    destination: Annotated[Any, BeforeValidator(_unpadded)] = "duckdb"  # a name, or a dlt destination
    dataset: Name = "runtype"
    database: Annotated[Path | None, BeforeValidator(_unpadded)] = None
    history: Flag = True
    history_since: Moment | None = None
    live_alias: Name = "live"
    content: Flag = True
    export: Folder | None = None
    full_refresh: Flag = False
    recheck_after: Seconds = 0
    concurrency: Annotated[int, Field(ge=1, le=64)] = 8
    max_wait: Seconds = 300
    notify_urls: Annotated[tuple[SecretStr, ...], BeforeValidator(_urls)] = ()

    @field_validator("api_key", mode="before")
    @classmethod
    def _bare_key(cls, value: Any) -> str | None:
        key = _unpadded(re.sub(r"(?i)^(authorization:\s*)?bearer(\s+|$)", "", _unpadded(str(value))))
        if not re.fullmatch(r"[!-~]*", key):
            raise ValueError("the key has a space or an unusual character inside; copy it from Runtype again")
        return key or None

    @field_validator("api_url")
    @classmethod
    def _base_url(cls, value: str) -> str:
        try:
            url = httpx.URL(value.strip(_PADDING))
            is_plain = re.fullmatch(r"[\w.:-]+", url.host) and 0 <= (url.port or 0) < 2**16
        except (httpx.InvalidURL, UnicodeError):
            url, is_plain = httpx.URL(), False
        if url.scheme not in ("http", "https") or not is_plain or url.userinfo or url.query or url.fragment:
            raise ValueError("write a base URL such as https://api.runtype.com, with no login or query")
        if url.scheme == "http" and not is_loopback(url.host):
            raise ValueError("plain http would expose the key; use https")
        return str(url.copy_with(query=None, fragment=None)).rstrip("/").removesuffix("/v1").rstrip("/")

    @property
    def listing_filters(self) -> list[dict[str, str]]:
        """One query for each listing to read. The selection is their union with `suite_ids`."""
        filters = [{"agentId": agent} for agent in self.agent_id]
        filters += [{"flowId": flow} for flow in self.flow_id]
        return filters if filters or self.suite_ids else [{}]

    def require_key(self) -> str:
        if self.api_key is None:
            raise SettingsError(
                "No API key. Set RUNTYPE_API_KEY, or `api_key` under [sources.runtype_evals] in "
                ".dlt/secrets.toml. To look around without a key, run `runtype-evals demo`."
            )
        return self.api_key.get_secret_value()
