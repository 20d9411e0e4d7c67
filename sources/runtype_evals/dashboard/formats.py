"""The templates' filters, which format values for display."""

from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from ..tables.columns import Row
from ..text import percent, shortened
from .content import Part, as_part


def url(path: str, **parameters: Any) -> str:
    query = urlencode({name: value for name, value in parameters.items() if value is not None})
    return f"{path}?{query}" if query else path


def moment(at: datetime | None) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if at else "an unknown time"


def ago(at: datetime) -> str:
    seconds = (datetime.now(UTC) - at).total_seconds()
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= length:
            return f"{counted(int(seconds // length), unit)} ago"
    return "just now"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(count: int | None) -> str:
    return "" if count is None else f"{count:,}"


def dollars(cost: float | None) -> str:
    if cost is None:
        return ""
    if cost == 0 or abs(cost) >= 0.1:
        return f"${cost:,.2f}"
    rounded = float(f"{cost:.2g}")  # to two significant digits
    return f"${rounded:.10f}".rstrip("0").ljust(len("$0.00"), "0")


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return ""
    value, unit = (round(milliseconds), "ms") if 0 < milliseconds < 1000 else (milliseconds / 1000, "s")
    return f"{round(value, 1):,g}\N{NO-BREAK SPACE}{unit}"


def line(text: str | None, limit: int = 1000) -> str:
    """One line, without the characters that would reorder the text around it."""
    return shortened(text or "", limit)


def latency(run: Row) -> float | None:
    """The milliseconds that a case spent in its steps, on average."""
    total = run["step_duration_ms"]
    return total / run["total_cases"] if total is not None and run["total_cases"] else None


def cause(error: str) -> str:
    """A warehouse's error without its advice, which is meant for a sync."""
    return line(error.partition(" Gave up after")[0].removesuffix(" Fix that and sync again."))


def as_text(text: str) -> Part:
    return Part("", text)


def as_json(value: object) -> Part:
    return as_part("", str(value))


FILTERS: dict[str, Any] = {
    one.__name__: one
    for one in (
        percent,
        moment,
        ago,
        counted,
        number,
        dollars,
        duration,
        line,
        latency,
        cause,
        as_text,
        as_json,
    )
}
