"""Other people's text, made fit for a message."""

import re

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
