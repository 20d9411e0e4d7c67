"""A case's free-form JSON, cut into parts to show. It is never parsed into floats, so numbers stay exact."""

from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw


class Part(NamedTuple):
    label: str
    text: str
    is_json: bool = False


class Message(NamedTuple):
    role: str
    parts: list[Part]


class Input(NamedTuple):
    messages: list[Message]
    rest: list[Part]


def split_input(text: str | None) -> Input:
    if (fields := _decode(text, dict[str, Raw])) is None:
        return Input([], [as_part("", text)] if text else [])
    messages = _decode(fields.get("messages"), list[Raw])
    rest = [as_part(name, value) for name, value in fields.items() if name != "messages" or messages is None]
    return Input([_message(message) for message in messages or ()], rest)


def split_expected(text: str | None) -> list[Part]:
    if fields := _decode(text, dict[str, Raw]):
        return [as_part(name, value) for name, value in fields.items()]
    return [as_part("", text)] if text else []


def as_part(label: str, value: str | Raw) -> Part:
    if (text := _decode(value, str)) is not None:
        return Part(label, text)
    text = value if isinstance(value, str) else bytes(value).decode()
    with suppress(msgspec.DecodeError):
        return Part(label, msgspec.json.format(text, indent=2), is_json=True)
    return Part(label, text)  # Snowflake gives a JSON string without its quotes


def _message(message: Raw) -> Message:
    if not (fields := _decode(message, dict[str, Raw])):
        return Message("message", [as_part("", message)])
    if role := _decode(fields.get("role"), str):
        del fields["role"]
    content = fields.pop("content", Raw(b"null"))
    pieces = _decode(content, list[dict[str, str]])
    if pieces and all(piece.keys() == {"type", "text"} for piece in pieces):
        parts = [Part("", piece["text"]) for piece in pieces]
    else:
        parts = [] if bytes(content) == b"null" else [as_part("", content)]
    rest = [as_part("", Raw(msgspec.json.encode(fields)))] if fields else []  # such as calls of tools
    return Message(role or "message", parts + rest)


def _decode(text: str | Raw | None, shape: Any) -> Any:
    """None if the JSON has another shape."""
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(text or "", type=shape)
    return None
