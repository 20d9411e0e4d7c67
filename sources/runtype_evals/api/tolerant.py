"""Models that survive unknown fields and values of the wrong type.

msgspec decodes whatever matches its model in one strict pass. Only a list or an object that doesn't match
is taken apart, and each of its parts gets the strict pass again.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from types import MappingProxyType, UnionType
from typing import Annotated, Any, ClassVar, Self, Union, get_args, get_origin

from msgspec import Raw, Struct, ValidationError
from msgspec.json import Decoder
from msgspec.structs import fields

from . import json_text

_Reader = Callable[[bytes | Raw], Any]

_split_object = Decoder(dict[str, Raw]).decode
_split_list = Decoder(list[Raw]).decode


@dataclass(frozen=True)
class Repair:
    """In `Annotated`: turns a JSON value that doesn't match into one that may."""

    change: Callable[[Any], Any]


class Converted(type):
    """The metaclass of a field type whose JSON value goes through that type's `from_json`."""

    def __instancecheck__(cls, value: object) -> bool:
        return True  # msgspec would otherwise insist that `from_json` gives the field type itself


class ApiModel(Struct, rename="camel", forbid_unknown_fields=True, dict=True):
    """Fields without a default are keys. Any other bad value becomes None and joins the unknown fields.

    A model with `forbid_unknown_fields=False` drops its unknown fields unread.
    """

    extra: ClassVar[Mapping[str, Any]] = MappingProxyType({})  # an instance that has any gets its own

    @classmethod
    def from_json(cls, body: bytes) -> Self:
        # A whole answer nearly always has a field that we don't know, so the strict pass is not tried on it.
        model: Self = json_text.parse(body, _object_reader(cls))
        return model

    @classmethod
    def from_parsed(cls, value: Mapping[str, Any]) -> Self:
        return cls.from_json(str(json_text.dump(value)).encode())

    def bad_fields(self) -> list[str]:
        """The fields that were set aside, as the API spells them."""
        return [name for name in self.extra if name in self.__struct_encode_fields__]


def _convert(field_type: Any, value: Any) -> Any:
    return field_type.from_json(value)


@cache
def _reader(annotation: Any) -> _Reader:
    strict = Decoder(annotation, dec_hook=_convert, float_hook=Decimal).decode
    if (tolerant := _tolerant_reader(annotation)) is None:
        return strict

    def read(raw: bytes | Raw) -> Any:
        try:
            return strict(raw)
        except ValidationError:
            return tolerant(raw)

    return read


def _tolerant_reader(annotation: Any) -> _Reader | None:
    """What to try when the strict pass fails, or None if there is nothing to try."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):  # always `X | None`, and the strict pass takes a null
        return _tolerant_reader(arguments[0])
    if origin is list:
        read = _reader(arguments[0])
        return lambda raw: list(map(read, _split_list(raw)))
    if origin is dict:
        read = _reader(arguments[1])
        return lambda raw: {key: read(value) for key, value in _split_object(raw).items()}
    if origin is Annotated and isinstance(repair := arguments[-1], Repair):
        inner = Annotated[arguments[:-1]] if len(arguments) > 2 else arguments[0]
        return _repairing(_reader(inner), repair)
    return _object_reader(annotation) if isinstance(annotation, type(ApiModel)) else None


def _repairing(read: _Reader, repair: Repair) -> _Reader:
    def read_or_repair(raw: bytes | Raw) -> Any:
        with suppress(ValidationError):
            return read(raw)
        return read((json_text.dump(repair.change(json_text.load(raw))) or "null").encode())

    return read_or_repair


@cache
def _object_reader(model: Any) -> _Reader:
    known = {field.encode_name: (field.name, _reader(field.type)) for field in fields(model)}
    keys = {field.encode_name for field in fields(model) if field.required}
    keeps_unknown = model.__struct_config__.forbid_unknown_fields

    def read(raw: bytes | Raw) -> Any:
        parts, values, extra, bad = _split_object(raw), {}, {}, []
        if missing := keys - parts.keys():
            raise ValidationError(f"`{min(missing)}` is missing")
        for alias, part in parts.items():
            if alias in known:
                name, read_field = known[alias]
                try:
                    values[name] = read_field(part)
                except ValidationError as error:
                    if alias in keys:
                        raise ValidationError(f"{alias}: {error}") from None
                    bad.append(alias)
            elif keeps_unknown:
                extra[alias] = json_text.load(part)
        instance = model(**values)
        if extra or bad:
            instance.extra = extra | {alias: json_text.load(parts[alias]) for alias in sorted(bad)}
        return instance

    return read
