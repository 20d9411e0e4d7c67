"""The kinds of value in Runtype's JSON, and the spellings that each accepts."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field, PlainValidator

Item = TypeVar("Item")

_DECIMAL = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?")


def _instant(value: Any) -> datetime:
    try:
        moment = datetime.fromisoformat(value.strip().upper())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (AttributeError, OverflowError) as error:
        raise ValueError("not a timestamp") from error


def _whole(value: Any) -> Any:
    is_whole = isinstance(value, Decimal) and value.adjusted() < 19 and value == value.to_integral_value()
    return int(value) if is_whole else value


def _amount(value: Any) -> Any:
    """Some endpoints send money as decimal text."""
    return Decimal(value) if isinstance(value, str) and _DECIMAL.fullmatch(value) else value


_Integer = Annotated[int, Field(gt=-(2**62), lt=2**62)]
_IN_ORDER = Field(union_mode="left_to_right")  # so the usual spelling never calls Python

Id = Annotated[str, Field(min_length=1, max_length=1000)]
Count = Annotated[_Integer | Annotated[_Integer, BeforeValidator(_whole)], _IN_ORDER]
Amount = Annotated[float | Annotated[float, BeforeValidator(_amount)], _IN_ORDER]
Timestamp = Annotated[datetime, PlainValidator(_instant)]
Items = Annotated[list[Item], Field(fail_fast=True)]  # a million bad items must not make a million errors
