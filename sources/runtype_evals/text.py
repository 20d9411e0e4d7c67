"""Values as text. Other people's text is made fit for a message."""

import json
import re
from datetime import UTC, datetime
from typing import Any

# Control characters, line and paragraph separators, marks that reorder text on screen, and non-characters.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """One line that can't carry a terminal escape."""
    return _UNPRINTABLE.sub("\ufffd", " ".join(text.split()))


def shortened(text: str, limit: int = 300) -> str:
    return printable(text[:limit]) + ("…" if len(text) > limit else "")


def quoted(remote_text: str) -> str:
    """The API's own words, which can repeat a case's input. `unquoted` finds them in any message."""
    return f"«{shortened(remote_text).replace('«', '<').replace('»', '>')}»"


def unquoted(message: str) -> str:
    return re.sub("«[^»]*»?", "«…»", message)


def percent(share: float | None) -> str | None:
    """399 of 400 must not show as 100%, nor 1 of 400 as 0%."""
    return None if share is None else f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def utc_time(moment: datetime, clock: str = "%H:%M") -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d {clock}} UTC"


def iso_time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat()


def as_json_values(fields: dict[str, Any]) -> dict[str, Any]:
    """With times as text, as `--json` prints them."""
    return dict(json.loads(json.dumps(fields, default=iso_time)))
