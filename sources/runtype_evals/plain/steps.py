"""Runs the user's maps and filters on the source's resources.

The steps see only rows. What a load needs beside them travels past the steps, so that a filter that drops
all of a suite's rows still removes the stored ones.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import dlt
import pyarrow as pa

from ..api import json_text
from ..dlt_internals import MultiTableResource
from ..errors import SettingsError
from ..tables.columns import LOAD_ID, TOMBSTONE, Column, DataType, Row, Table
from ..warehouse.batch import Part, arrow_schema, schema_of

Step = Callable[[Any], Any]  # from an Arrow table, a data frame or a dict to any number of those

_FORMS = (
    "`add_map` and `add_yield_map` get an Arrow table, and may give back tables, data frames or dicts. "
    "For a function of one row, write `add_yield_map(lambda table: map(function, table.to_pylist()))`. "
    "`add_filter` gets one row at a time, as a dict."
)
_OWN_TYPES: dict[DataType, Callable[[pa.DataType], bool]] = {
    "text": lambda kind: pa.types.is_string(kind) or pa.types.is_large_string(kind),
    "bigint": pa.types.is_integer,
    "double": pa.types.is_floating,
    "bool": pa.types.is_boolean,
    "timestamp": pa.types.is_timestamp,
}


@dataclass(frozen=True)
class Change:
    """One table's share of a batch. On its way through the resource it collects the user's steps."""

    part: Part
    load: Callable[[Part, list[Step]], Iterator[Any]]  # gives what the resource yields for it
    steps: tuple[tuple[Step, int | None], ...] = ()  # each with its `insert_at`, in the order of adding

    def items(self) -> Iterator[Any]:
        ordered: list[Step] = []
        for step, position in self.steps:
            ordered.insert(len(ordered) if position is None else max(position - 1, 0), step)
        return self.load(self.part, ordered)


class TableResource(MultiTableResource):
    """A resource whose last step is `Change.items`. Each table has a subclass, which survives a copy."""

    table: ClassVar[Table]

    def add_map(self, item_map: Any, insert_at: int | None = None) -> Self:
        return self._collect(_without_meta(item_map), insert_at)

    add_yield_map = add_step = add_map  # type: ignore[assignment]

    def add_filter(self, item_filter: Any, insert_at: int | None = None) -> Self:
        is_kept = _without_meta(item_filter)

        def keep(item: Any) -> Any:
            if isinstance(item, dict):
                return item if is_kept(item) else None
            rows = _as_arrow(item)
            return rows.filter(pa.array([bool(is_kept(row)) for row in rows.to_pylist()], "bool"))

        return self._collect(keep, insert_at)

    def add_metrics(self, metrics_f: Any, insert_at: int | None = None) -> Self:
        def measure(item: Any) -> Any:
            metrics_f(item, None, dlt.current.resource_metrics())
            return item

        return self._collect(measure, insert_at)

    def _collect(self, step: Step, position: int | None) -> Self:
        # It runs before the steps that were added earlier, and so puts itself behind them by going first.
        return super().add_map(lambda change: replace(change, steps=((step, position), *change.steps)), 1)


def run_steps(table: Table, rows: pa.Table, steps: list[Step]) -> pa.Table:
    """What the steps leave, with every declared column in its declared type, and then the user's own."""
    if not steps or not len(rows):
        return rows
    items, schema = [rows], arrow_schema(table)
    try:
        for step in steps:
            items = [result for item in items for result in _flat(step(item))]
    except (TypeError, AttributeError, KeyError, IndexError) as error:
        raise SettingsError(f"A step on `{table.name}` failed ({error!r}). {_FORMS}") from error
    try:
        pieces = [_as_arrow(item) for item in items if not isinstance(item, dict)]
        pieces += _from_dicts(table, [item for item in items if isinstance(item, dict)])
        typed = [_with_declared_types(piece, schema) for piece in pieces]
        result = pa.concat_tables([schema.empty_table(), *typed], promote_options="permissive")
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise SettingsError(
            f"A step on `{table.name}` gave what can't be loaded ({error}). {_FORMS}"
        ) from error
    for key in (table.owner, table.replaced_by):
        if not set(rows[key].unique().to_pylist()).issuperset(result[key].unique().to_pylist()):
            raise SettingsError(
                f"A step on `{table.name}` changed `{key}`, by which rows are replaced. Keep it."
            )
    ours = (LOAD_ID.name, TOMBSTONE.name)
    unusable = [field.name for field in result.schema if field.name in ours or pa.types.is_null(field.type)]
    return result.drop_columns(unusable)


def with_own_columns(table: Table, rows: pa.Table) -> tuple[Table, pa.Table]:
    """Declares the columns that the steps have added, under the names that dlt would give them."""
    own = []
    for field in list(rows.schema)[len(table.columns) :]:
        data_type = next((name for name, is_of in _OWN_TYPES.items() if is_of(field.type)), None)
        if data_type is None:
            raise SettingsError(
                f"A step on `{table.name}` added `{field.name}` as {field.type}. "
                "Give it as text, an integer, a float, a boolean or a timestamp."
            )
        name = dlt.current.source_schema().naming.normalize_identifier(field.name)
        own.append(Column(name, data_type, "Added by a step of the pipeline."))
    if not own:
        return table, rows
    table = replace(table, columns=(*table.columns, *own))
    schema = schema_of(table.columns)
    return table, rows.rename_columns(schema.names).cast(schema, safe=False)


def _without_meta(function: Any) -> Step:
    """dlt lets a step take `meta` as a second argument. Our rows have none."""
    takes_meta = len(inspect.signature(function).parameters) > 1
    return (lambda item: function(item, None)) if takes_meta else function


def _with_declared_types(rows: pa.Table, declared: pa.Schema) -> pa.Table:
    fields = [declared.field(field.name) if field.name in declared.names else field for field in rows.schema]
    return rows.cast(pa.schema(fields))


def _flat(result: Any) -> Iterator[Any]:
    if isinstance(result, list | Iterator):
        for item in result:
            yield from _flat(item)
    elif result is not None:
        yield result


def _as_arrow(item: Any) -> pa.Table:
    is_pandas = type(item).__module__.startswith("pandas")
    return pa.Table.from_pandas(item, preserve_index=False) if is_pandas else pa.table(item)


def _from_dicts(table: Table, rows: list[Row]) -> Iterable[pa.Table]:
    as_json = {column.name for column in table.columns if column.data_type == "json"}
    names = dict.fromkeys(name for row in rows for name in row)
    columns = {name: [row.get(name) for row in rows] for name in names}
    for name in as_json & columns.keys():
        columns[name] = [
            value if isinstance(value, str) else json_text.dump(value) for value in columns[name]
        ]
    return [pa.table(columns)] if rows else []
