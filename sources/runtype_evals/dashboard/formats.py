"""Values as the pages show them. Each function here, imported ones too, is a filter in the templates."""

from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlencode

from ..text import counted, shortened, utc_time
from ..text import percent as percent


def url(path: str, **parameters: Any) -> str:
    query = urlencode({name: value for name, value in parameters.items() if value is not None})
    return f"{path}?{query}" if query else path


def moment(at: datetime | None, clock: str = "%H:%M") -> str:
    return utc_time(at, clock) if at else "an unknown time"


def span(length: timedelta) -> str:
    for unit, seconds in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if length.total_seconds() >= seconds:
            return counted(int(length.total_seconds() // seconds), unit)
    return "under a minute"


def ago(at: datetime | None) -> str:
    if at is None:
        return "at an unknown time"
    length = datetime.now(UTC) - at
    return f"{span(length)} ago" if length >= timedelta(minutes=1) else "just now"


def is_old(at: datetime | None) -> bool:
    return at is not None and datetime.now(UTC) - at > timedelta(hours=24)


def number(count: int | None) -> str:
    return "" if count is None else f"{count:,}"


def dollars(cost: float | None) -> str:
    if cost is None:
        return ""
    if cost == 0 or abs(cost) >= 0.1:
        return f"${cost:,.2f}"
    rounded = float(f"{cost:.2g}")  # to two significant digits
    return f"${rounded:.10f}".rstrip("0").ljust(len("$0.000" if rounded < 0.1 else "$0.00"), "0")


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return ""
    value, unit = (round(milliseconds), "ms") if 0 < milliseconds < 1000 else (milliseconds / 1000, "s")
    return f"{round(value, 1):,g}\N{NO-BREAK SPACE}{unit}"


def line(text: str | None, limit: int = 300) -> str:
    """One line, without the characters that would reorder the text around it."""
    return shortened(text or "", limit)


def cause(error: str) -> str:
    """A warehouse's error without its advice, which is meant for a sync."""
    return line(error.partition(" Gave up after")[0].removesuffix(" Fix that and sync again."), 1000)
