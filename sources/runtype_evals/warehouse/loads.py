"""Rows as what dlt loads: a finished file, and how it replaces what is there."""

from collections.abc import Collection, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dlt
import pyarrow as pa
from dlt.common.pipeline import current_pipeline
from dlt.common.schema.typing import TWriteDispositionConfig

from ..tables.bookkeeping import BOOKKEEPING_TABLES, SYNC_ACCOUNT, owner_column
from ..tables.columns import LOAD_ID, Table
from ..tables.history import VERSION_TABLES
from .adapters.base import Adapter
from .destinations import AnyDestination, kind_of


def load_id() -> str:
    return dlt.current.load_package_state()["load_id"]


def with_load_id(rows: pa.Table) -> pa.Table:
    return rows.append_column(LOAD_ID.name, pa.repeat(load_id(), len(rows)))


def emptied(table: Table, replaced: Collection[str], rows: pa.Table) -> set[str]:
    return set(replaced) - set(rows[owner_column(table)].unique().to_pylist())


def replacing(
    table: Table, destination: AnyDestination | None = None, emptied_ids: Collection[str] = ()
) -> TWriteDispositionConfig:
    """Replaces the rows of every owner that is in the load, and removes those of the emptied ones."""
    key = table.key[0] if table in (*VERSION_TABLES, *BOOKKEEPING_TABLES) else owner_column(table)
    scope = "1 = 1" if table is SYNC_ACCOUNT else f"{key} in (select {key} from {{staging_table}})"
    if emptied_ids and destination:
        listed = ", ".join(_literal(one, destination) for one in sorted(emptied_ids))
        scope = f"({scope} or {key} in ({listed.replace('{', '{{').replace('}', '}}')}))"
    disposition: Any = {"disposition": "merge", "strategy": "delete-insert", "destination_scope": scope}
    return disposition  # type: ignore[no-any-return]


def as_file(table: Table, rows: pa.Table, adapter: Adapter, hints: Any = None) -> Iterator[Any]:
    pipeline = current_pipeline()  # `dlt.current.pipeline` resolves the whole configuration each time
    with TemporaryDirectory(dir=pipeline and pipeline.working_dir) as folder:
        path, file_format = adapter.write_file(Path(folder), table, with_load_id(rows))
        yield dlt.mark.with_file_import(str(path), file_format, len(rows), hints)


def _literal(text: str, destination: AnyDestination) -> str:
    if kind_of(destination) == "sqlalchemy":  # where a colon would start a parameter
        return "'" + text.replace("'", "''").replace(":", r"\:") + "'"
    return str(destination.capabilities().escape_literal(text))
