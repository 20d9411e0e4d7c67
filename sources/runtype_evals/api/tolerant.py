"""Validation that survives unknown fields and values of the wrong type.

Fields without a default are keys. Any other bad value becomes None and joins the unknown fields in `extra`.
"""

import threading
from collections.abc import Callable, Mapping
from functools import cache
from types import MappingProxyType
from typing import Annotated, Any, ClassVar, NamedTuple, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    Tag,
    ValidationError,
    WrapValidator,
    model_validator,
    with_config,
)
from pydantic.alias_generators import to_camel
from pydantic.fields import FieldInfo
from typing_extensions import TypedDict

from ..text import quoted
from . import json_text

Value = TypeVar("Value")
_Validate = Callable[[Any], Any]

_BUILDING = threading.Lock()
_STRICT = ConfigDict(strict=True, alias_generator=to_camel, allow_inf_nan=False)
keeps_unknown_fields = with_config(_STRICT | ConfigDict(extra="forbid"))  # `tolerant` then sets them aside
drops_unknown_fields = with_config(_STRICT | ConfigDict(extra="ignore"))


class _Fields(NamedTuple):
    """As the API spells them."""

    names: frozenset[str]
    keys: frozenset[str]
    keeps_unknown: bool


class ApiModel(BaseModel):
    model_config = _STRICT | ConfigDict(defer_build=True)

    extra: ClassVar[Mapping[str, Any]] = MappingProxyType({})  # an instance that has any gets its own

    @classmethod
    def from_json(cls, body: bytes) -> Self:
        with _BUILDING:  # older pydantic would give the other threads the base class's validator meanwhile
            cls.model_rebuild()
        try:
            return cls.model_validate(json_text.parse(body))
        except ValidationError as error:
            fault = error.errors()[-1]
            place = ".".join(str(part) for part in fault["loc"] if part != "")
            raise json_text.UnusableError(
                f"JSON of the wrong shape (at {quoted(place) if place else 'the top'}: {fault['msg']}). "
                "If it lasts, upgrade dlt-source-runtype or tell Runtype."
            ) from None

    def bad_fields(self) -> list[str]:
        return bad_fields(type(self), self.extra)

    @model_validator(mode="wrap")
    @classmethod
    def _tolerate(cls, value: Any, validate: _Validate) -> Any:
        model, extra = _validate_apart(value, validate, _fields(cls))
        if extra:
            vars(model)["extra"] = extra
        return model


# For the many small objects in a run, which as dicts take half the time that models would.
Maybe = Annotated[Value | None, Field(default=None)]


class ApiDict(TypedDict):
    extra: Annotated[dict[str, Any] | None, Field(default=None, alias="\0")]  # no parsed key holds a NUL


def tolerant(repair: Callable[[Any], Any] = lambda value: value) -> GetPydanticSchema:
    """In `Annotated`, for an `ApiDict`. One that matches as it is never calls Python.

    One that doesn't goes through `repair` first.
    """

    def schema(shape: Any, build: Callable[[Any], Any]) -> Any:
        def tolerate(value: Any, validate: _Validate) -> Any:
            item, extra = _validate_apart(repair(value), validate, _fields(shape))
            item["extra"] = extra or None
            return item

        # An empty tag keeps the choice out of an error's location.
        choices = Annotated[shape, Tag("")] | Annotated[shape, WrapValidator(tolerate), Tag("")]
        return build(Annotated[choices, Field(union_mode="left_to_right")])

    return GetPydanticSchema(schema)


def bad_fields(shape: type, extra: Mapping[str, Any]) -> list[str]:
    """The fields that were set aside, as the API spells them."""
    return [name for name in extra if name in _fields(shape).names]


def _validate_apart(value: Any, validate: _Validate, fields: _Fields) -> tuple[Any, dict[str, Any]]:
    """What could be validated, and the rest."""
    extra = {}
    if fields.keeps_unknown and isinstance(value, dict) and not fields.names.issuperset(value):
        extra = {name: part for name, part in value.items() if name not in fields.names}
        value = {name: part for name, part in value.items() if name in fields.names}
    try:
        return validate(value), extra
    except ValidationError as error:
        if not isinstance(value, dict):
            raise
        faulty = {str(fault["loc"][0]) for fault in error.errors()}
    bad = {name: value[name] for name in sorted(faulty & value.keys() - fields.keys)}
    return validate({name: part for name, part in value.items() if name not in bad}), extra | bad


@cache
def _fields(shape: Any) -> _Fields:
    if issubclass(shape, BaseModel):
        fields, keeps_unknown = shape.model_fields, True
    else:
        hints = shape.__annotations__
        fields = {name: FieldInfo.from_annotation(hints[name]) for name in hints.keys() - {"extra"}}
        keeps_unknown = shape.__pydantic_config__["extra"] == "forbid"
    keys = (name for name, field in fields.items() if field.is_required())
    return _Fields(frozenset(map(to_camel, fields)), frozenset(map(to_camel, keys)), keeps_unknown)
