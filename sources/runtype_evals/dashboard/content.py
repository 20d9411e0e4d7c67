"""A case's free-form JSON, cut into parts to show. It is never parsed into floats, so numbers stay exact."""

from typing import Any, NamedTuple

from ..api.json_text import UnusableError, dump_indented, load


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
    if not isinstance(fields := _value(text), dict):
        return Input([], [as_part("", text)] if text else [])
    messages = fields.pop("messages") if isinstance(fields.get("messages"), list) else []
    return Input(list(map(_message, messages)), [_part(name, value) for name, value in fields.items()])


def split_expected(text: str | None) -> list[Part]:
    if isinstance(fields := _value(text), dict) and fields:
        return [_part(name, value) for name, value in fields.items()]
    return [as_part("", text)] if text else []


def as_part(label: str, text: str) -> Part:
    return _part(label, _value(text))


def _part(label: str, value: Any) -> Part:
    return Part(label, value) if isinstance(value, str) else Part(label, dump_indented(value), is_json=True)


def _message(fields: Any) -> Message:
    if not (isinstance(fields, dict) and fields):
        return Message("message", [_part("", fields)])
    role = fields.pop("role") if isinstance(fields.get("role"), str) else None
    content = fields.pop("content", None)
    if isinstance(content, list) and content and all(map(_is_text_piece, content)):
        parts = [Part("", piece["text"]) for piece in content]
    else:
        parts = [] if content is None else [_part("", content)]
    rest = [_part("", fields)] if fields else []  # such as calls of tools
    return Message(role or "message", parts + rest)


def _is_text_piece(piece: Any) -> bool:
    return isinstance(piece, dict) and piece.keys() == {"type", "text"} and isinstance(piece["text"], str)


def _value(text: str | None) -> Any:
    try:
        return load(text or "null")
    except (ValueError, ArithmeticError, RecursionError, UnusableError):
        return text  # Snowflake gives a JSON string without its quotes
