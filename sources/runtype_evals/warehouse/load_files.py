"""The one place that chooses how rows travel to each destination.

dlt's general routes alter values: its JSON rewrites some text and spreads scalars into variant
columns, its CSV turns "" into NULL, and Parquet reaches Snowflake's VARIANT as a string. So each of the
three gets a finished file in the format that it reads exactly, and dlt imports that file as it is.
"""

import gzip
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dlt
import pyarrow as pa
import pyarrow.parquet as parquet
from dlt.common.data_writers.writers import InsertValuesWriter
from dlt.common.destination import TLoaderFileFormat
from dlt.common.pipeline import current_pipeline
from dlt.common.storages.exceptions import CurrentLoadPackageStateNotAvailable
from dlt.extract.items_transform import ItemTransform

from ..tables.columns import LOAD_ID, Table
from .destinations import AnyDestination, kind_of

_ROWS_AT_A_TIME = 1000


@dataclass(frozen=True)
class Replaces:
    """Travels beside the rows, so that a user's `add_map` sees only real ones."""

    owner_ids: list[str]


def loading_destination() -> AnyDestination | None:
    """None when the source is iterated outside a pipeline."""
    try:
        dlt.current.load_package_state()
    except CurrentLoadPackageStateNotAvailable:
        return None
    pipeline = current_pipeline()
    return pipeline.destination if pipeline else None


class ToLoadFile(ItemTransform[Any, dict[str, Any]]):
    placement_affinity = 10  # after every step that a user adds

    def __init__(self, table: Table) -> None:
        super().__init__(self.__call__)
        self._table = table

    def __call__(self, item: Any, meta: Any = None) -> Any:
        destination = loading_destination()
        if destination is None or not isinstance(item, pa.Table):
            return item
        load_id = dlt.current.load_package_state()["load_id"]
        rows = item.append_column(LOAD_ID.name, pa.repeat(load_id, len(item)))
        if isinstance(meta, Replaces) and meta.owner_ids and _is_merged():
            # A row with only its owner's id puts that owner in the delete's scope and is not inserted.
            markers = pa.table({self._table.replaced_by: meta.owner_ids})
            rows = pa.concat_tables([rows, markers], promote_options="default")
        return self._as_file(rows, destination) if kind_of(destination) in _WRITERS else rows

    def _as_file(self, rows: pa.Table, destination: AnyDestination) -> Iterator[Any]:
        file_format, write = _WRITERS[kind_of(destination)]
        with TemporaryDirectory(dir=dlt.current.pipeline().working_dir) as folder:
            path = Path(folder, f"rows.{file_format}")
            write(path, rows, self._table, destination)
            yield dlt.mark.with_file_import(str(path), file_format, len(rows) - rows[LOAD_ID.name].null_count)


def _is_merged() -> bool:
    """False if the user overrode the write disposition, where markers would be stored as rows."""
    disposition: Any = dlt.current.resource().write_disposition
    return isinstance(disposition, dict) and "source_filter" in disposition


def _write_parquet(path: Path, rows: pa.Table, table: Table, destination: AnyDestination) -> None:
    parquet.write_table(rows, path, compression="none", use_dictionary=False, write_statistics=False)


def _write_insert_values(path: Path, rows: pa.Table, table: Table, destination: AnyDestination) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = InsertValuesWriter(file, destination.capabilities())
        writer.write_header({name: {"name": name} for name in rows.column_names})
        for piece in rows.to_batches(_ROWS_AT_A_TIME):
            writer.write_data(piece.to_pylist())
        writer.write_footer()


def _write_json_lines(path: Path, rows: pa.Table, table: Table, destination: AnyDestination) -> None:
    json_columns = {column.name for column in table.columns if column.data_type == "json"}
    encode = json.JSONEncoder(ensure_ascii=False, default=lambda moment: moment.isoformat()).encode
    with gzip.open(path, "wt", compresslevel=1, encoding="utf-8", newline="") as file:
        for piece in rows.to_batches(_ROWS_AT_A_TIME):
            for row in piece.to_pylist():
                # JSON text goes in unquoted, which is what makes it a VARIANT and not a string.
                fields = (
                    f'"{name}":{value if name in json_columns else encode(value)}'
                    for name, value in row.items()
                    if value is not None
                )
                file.write(f"{{{','.join(fields)}}}\n")


_WRITERS: dict[str, tuple[TLoaderFileFormat, Callable[[Path, pa.Table, Table, AnyDestination], None]]] = {
    "duckdb": ("parquet", _write_parquet),
    "postgres": ("insert_values", _write_insert_values),
    "snowflake": ("jsonl", _write_json_lines),
}
