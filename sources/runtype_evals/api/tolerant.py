"""A base for models that survive unknown fields and values of the wrong type."""

import math
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    PlainValidator,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_camel


def _instant(value: Any) -> datetime:
    try:
        moment = datetime.fromisoformat(value.strip().upper())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (AttributeError, OverflowError) as error:
        raise ValueError("not a timestamp") from error


def _whole(value: Any) -> Any:
    is_whole = isinstance(value, Decimal) and value.adjusted() < 19 and value == value.to_integral_value()
    return int(value) if is_whole else value


def _number(value: Any) -> float:
    if type(value) not in (int, Decimal) or not math.isfinite(number := float(Decimal(value))):
        raise ValueError("not a number")
    return number


def _amount(value: Any) -> float:
    """Some endpoints send money as decimal text."""
    is_decimal = isinstance(value, str) and re.fullmatch(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?", value)
    return _number(Decimal(value) if is_decimal else value)


Id = Annotated[str, Field(min_length=1, max_length=1000)]
Count = Annotated[int, Field(gt=-(2**62), lt=2**62), BeforeValidator(_whole)]
Number = Annotated[float, PlainValidator(_number)]
Amount = Annotated[float, PlainValidator(_amount)]
Timestamp = Annotated[datetime, PlainValidator(_instant)]


class ApiModel(BaseModel):
    """Fields without a default are keys. Any other bad value becomes None and joins the unknown fields."""

    model_config = ConfigDict(alias_generator=to_camel, extra="allow", strict=True)

    @model_validator(mode="wrap")
    @classmethod
    def _set_bad_values_aside(cls, data: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        try:
            return validate(data)
        except ValidationError as error:
            bad = {str(detail["loc"][0]) for detail in error.errors() if detail["loc"]}
            if not bad or any(_is_key_by_alias(cls)[alias] for alias in bad):
                raise
            model = validate({key: value for key, value in data.items() if key not in bad})
            model.extra.update({alias: data[alias] for alias in sorted(bad)})
            return model

    @property
    def extra(self) -> dict[str, Any]:
        assert self.__pydantic_extra__ is not None
        return self.__pydantic_extra__

    def bad_fields(self) -> Iterator[str]:
        """The fields that were set aside, as the API spells them."""
        return (alias for alias in self.extra if alias in _is_key_by_alias(type(self)))


@cache
def _is_key_by_alias(model: type[ApiModel]) -> dict[str | None, bool]:
    return {field.alias: field.is_required() for field in model.model_fields.values()}
