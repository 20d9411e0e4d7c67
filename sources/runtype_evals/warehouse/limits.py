"""Values that a warehouse would choke on."""

from collections.abc import Iterator

from pydantic_core import to_json

from ..report import Problem
from ..tables.columns import Row, Table
from ..text import shortened
from .destinations import AnyDestination, max_row_bytes

_MOST_BYTES_PER_CHARACTER = 6  # as a JSON escape


def fit_rows(destination: AnyDestination | None, table: Table, rows: list[Row]) -> list[Problem]:
    """Sets such values to null, in place, and names each."""
    limit = max_row_bytes(destination)
    return [problem for row in rows for problem in _shrink(table, row, limit)] if limit else []


def _shrink(table: Table, row: Row, limit: int) -> Iterator[Problem]:
    texts = {name: value for name, value in row.items() if isinstance(value, str)}
    if sum(map(len, texts.values())) * _MOST_BYTES_PER_CHARACTER <= limit:
        return
    as_is = {column.name for column in table.columns if column.data_type == "json"}
    sizes = {name: len(text.encode() if name in as_is else to_json(text)) for name, text in texts.items()}
    while sum(sizes.values()) > limit:
        largest = max(sizes, key=sizes.__getitem__)
        key = shortened(row.get("case_id") or row[table.key[0]])
        yield Problem(
            f"`{table.name}.{largest}` of {key} has {sizes.pop(largest):,} bytes and is loaded as null: "
            f"this warehouse takes {limit:,} bytes in a row. Shrink the value in Runtype.",
            row["suite_id"],
            row.get("run_id"),
        )
        row[largest] = None
