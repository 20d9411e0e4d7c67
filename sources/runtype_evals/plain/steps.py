"""Runs the user's maps, filters and transformers on the source's resources.

Rows travel in a `Parcel`, together with the ids of the suites or runs whose stored rows they replace. The
user's steps see only the rows, so a filter that drops them all still removes the stored ones.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import pyarrow as pa
from dlt.extract import DltResource
from dlt.extract.items import DataItemWithMeta, ResolvablePipeItem
from dlt.extract.items_transform import FilterItem, ItemTransform, MapItem, MetricsItem, YieldMapItem
from dlt.extract.pipe import ForkPipe
from dlt.extract.state import get_current_pipe

from ..api import json_text
from ..errors import SettingsError
from ..tables.bookkeeping import owner_column
from ..tables.columns import LOAD_ID, Row, Table
from ..warehouse.batch import Part, arrow_schema
from .pipeline import is_inside_a_resource, loading_pipeline

_FORMS = (
    "`add_map` and `add_yield_map` get an Arrow table, and may give back tables, data frames or dicts. "
    "For a function of one row, write `add_yield_map(lambda table: map(function, table.to_pylist()))`. "
    "`add_filter` gets one row at a time, as a dict."
)


@dataclass(frozen=True)
class Parcel:
    """One table's share of a batch on its way through the user's steps."""

    part: Part
    items: list[Any]
    on_arrival: Callable[["Parcel"], Iterator[Any]]  # called after the last of the user's steps


class TableResource(DltResource):
    """Wraps every step that a user adds in `_UserStep`. dlt's own `add_*` methods bypass `add_step`."""

    @property
    def table(self) -> Table:
        """Kept in a step, which survives a copy of the resource under another name."""
        return next(step.table for step in self._pipe.steps if isinstance(step, Arrival))

    def add_map(self, item_map: Any, insert_at: int | None = None) -> Self:
        return self.add_step(_TableMap(item_map), insert_at)

    def add_yield_map(self, item_map: Any, insert_at: int | None = None) -> Self:
        return self.add_step(YieldMapItem(item_map), insert_at)

    def add_filter(self, item_filter: Any, insert_at: int | None = None) -> Self:
        return self.add_step(FilterItem(item_filter), insert_at)

    def add_metrics(self, metrics_f: Any, insert_at: int | None = None) -> Self:
        return self.add_step(MetricsItem(metrics_f), insert_at)

    def add_step(self, item_transform: Any, insert_at: int | None = None) -> Self:
        step = item_transform if isinstance(item_transform, Arrival) else _UserStep(item_transform)
        return super().add_step(step, insert_at)  # type: ignore[arg-type]


class Arrival(ItemTransform[Any, dict[str, Any]]):
    """A resource's last step, which hands each parcel back to the extraction that made it."""

    placement_affinity = 10  # after every step that a user adds

    def __init__(self, table: Table, *, is_iterated: bool = False) -> None:
        super().__init__(self.__call__)
        self.table, self._is_iterated = table, is_iterated

    def bind(self, pipe: Any) -> "Arrival":
        """dlt calls this when a pipeline starts to extract the resource, or a user starts to iterate it."""
        return Arrival(self.table, is_iterated=is_inside_a_resource() or not loading_pipeline())

    def __call__(self, item: Any, meta: Any = None) -> Any:
        if self._is_iterated and loading_pipeline():  # the user's loop would get bookkeeping in place of rows
            name = self.table.name
            raise SettingsError(
                f"`{name}` can't be iterated while a pipeline extracts. "
                f"Read it before the run, with `list(source.{name})`, or pipe it into a transformer."
            )
        return item.on_arrival(item)


class _TableMap(MapItem):
    """Catches a function of one row such as `row if row["name"] != "x" else None`.

    On a table, that compares a whole column with the text, and would quietly change nothing.
    """

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._constants = getattr(getattr(function, "__code__", None), "co_consts", ())

    def __call__(self, item: Any, meta: Any = None) -> Any:
        result = super().__call__(item, meta)
        is_all_or_nothing = isinstance(item, pa.Table) and (result is item or result is None)
        if is_all_or_nothing and self._differs_by_row(item, meta, is_kept=result is item):
            raise TypeError("it is a function of one row")
        return result

    def _differs_by_row(self, table: pa.Table, meta: Any, *, is_kept: bool) -> bool:
        """Whether the function names a column, and treats some row differently from the whole table."""
        if any(name in self._constants for name in table.column_names):
            with suppress(Exception):  # a function of a table fails on a row
                for row in table.to_pylist():
                    if super().__call__(dict(row), meta) != (row if is_kept else None):
                        return True
        return False


class _UserStep(ItemTransform[Any, dict[str, Any]]):
    """Applies one of the user's steps to the items inside a parcel."""

    def __init__(self, step: Any) -> None:
        super().__init__(self.__call__)
        self._step = step

    @property
    def custom_metrics(self) -> Any:
        return getattr(self._step, "custom_metrics", {})

    def bind(self, pipe: Any) -> Self:
        self._step = self._step.bind(pipe) if isinstance(self._step, ItemTransform) else self._step
        return self

    def __call__(self, item: Any, meta: Any = None) -> Any:
        try:
            return replace(item, items=[new for one in item.items for new in _flat(self._apply(one, meta))])
        except (TypeError, AttributeError, KeyError, IndexError) as error:
            raise SettingsError(f"A step on `{item.part.table.name}` failed ({error!r}). {_FORMS}") from error

    def _apply(self, item: Any, meta: Any) -> Any:
        if isinstance(self._step, FilterItem) and not isinstance(item, dict):
            rows = _as_arrow(item)
            keep = [self._step(row, meta) is not None for row in rows.to_pylist()]
            return rows.filter(pa.array(keep, "bool"))
        return self._step(item, meta=meta)


def routed(rows: pa.Table, to_load: Iterable[DataItemWithMeta]) -> Iterator[ResolvablePipeItem]:
    """Sends `rows` only to the user's transformers, and `to_load` only to the destination.

    dlt would send both to both, but `to_load` holds files and bookkeeping, which are of no use to a
    transformer. Where there are transformers, dlt has added a last step that forks to each of them.
    """
    pipe: Any = get_current_pipe()
    if isinstance(pipe.tail, ForkPipe) and len(rows):
        yield from (branch for branch in pipe.tail(rows) if branch.pipe is not pipe)
    for item in to_load:
        yield ResolvablePipeItem(item.data, len(pipe) - 1, pipe, item.meta)


def gathered(parcel: Parcel) -> pa.Table:
    """What the steps have left, with every declared column in its declared type, and then the user's own."""
    table, schema = parcel.part.table, arrow_schema(parcel.part.table)
    try:
        pieces = [_as_arrow(item) for item in parcel.items if not isinstance(item, dict)]
        pieces += _from_dicts(table, [item for item in parcel.items if isinstance(item, dict)])
        typed = [_with_declared_types(piece, schema) for piece in pieces]
        rows = pa.concat_tables([schema.empty_table(), *typed], promote_options="permissive")
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise SettingsError(
            f"A step on `{table.name}` gave what can't be loaded ({error}). {_FORMS}"
        ) from error
    owner = owner_column(table)
    if not parcel.part.replaces.keys() >= set(rows[owner].unique().to_pylist()):
        raise SettingsError(
            f"A step on `{table.name}` changed `{owner}`, by which rows are replaced. Keep it."
        )
    unusable = [one.name for one in rows.schema if one.name == LOAD_ID.name or pa.types.is_null(one.type)]
    return rows.drop_columns(unusable)


def _with_declared_types(rows: pa.Table, declared: pa.Schema) -> pa.Table:
    fields = [declared.field(one.name) if one.name in declared.names else one for one in rows.schema]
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
