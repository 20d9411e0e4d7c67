"""The kinds of value in Runtype's JSON, and the spellings that each accepts."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta

from .json_text import dump
from .tolerant import Converted, Repair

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


Id = Annotated[str, Meta(min_length=1, max_length=1000)]
Count = Annotated[int, Meta(gt=-(2**62), lt=2**62), Repair(_whole)]
Amount = Annotated[float, Repair(_amount)]

if TYPE_CHECKING:
    Timestamp = datetime
    JsonText = str
else:

    class Timestamp(metaclass=Converted):
        from_json = _instant

    class JsonText(metaclass=Converted):
        """Free-form JSON, kept as the text of its column, which takes less memory than its objects."""

        from_json = dump
