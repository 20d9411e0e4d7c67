"""The one place that chooses how rows travel to each destination.

dlt's general routes alter values: its JSON rewrites some text and spreads scalars into variant
columns, its CSV turns "" into NULL, and Parquet reaches Snowflake's VARIANT as a string. So each of the
three gets a finished file in the format that it reads exactly, and dlt imports that file as it is.
"""

import gzip
import json
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as parquet
from dlt.common.data_writers.writers import InsertValuesWriter
from dlt.common.destination import TLoaderFileFormat

from ..tables.columns import Table
from .destinations import AnyDestination

_ROWS_AT_A_TIME = 1000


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


WRITERS: dict[str, tuple[TLoaderFileFormat, Callable[[Path, pa.Table, Table, AnyDestination], None]]] = {
    "duckdb": ("parquet", _write_parquet),
    "postgres": ("insert_values", _write_insert_values),
    "snowflake": ("jsonl", _write_json_lines),
}
