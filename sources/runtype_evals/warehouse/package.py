"""A dlt load package, made of finished files.

dlt's extract and normalize steps would only move such files, and take longer than the load itself.
"""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import dlt
import pyarrow as pa
from dlt.common.schema.utils import new_table
from dlt.common.storages import LoadStorage, LoadStorageConfiguration, ParsedLoadJobFileName
from dlt.common.storages.load_package import create_load_id

from ..configuration import NAME
from ..tables.columns import LOAD_ID, Table
from .catalog import existing_tables
from .connection import Warehouse
from .layout import column_hints, drop_staging
from .loads import replacement_scope, with_load_id

# Under the pipeline's name, where they win over what the user has set for pipelines in general.
_DLT_OPTIONS = {f"{NAME}.load.raise_on_failed_jobs": True, f"{NAME}.load.delete_completed_jobs": True}


class Package:
    def __init__(self, warehouse: Warehouse, schema_name: str = NAME, *, load_id: str | None = None) -> None:
        self.load_id = load_id or create_load_id()
        self._warehouse, self._pipeline = warehouse, warehouse.pipeline
        self._schema = dlt.Schema(schema_name)
        self._merged: list[Table] = []
        folder = LoadStorageConfiguration(load_volume_path=str(Path(self._pipeline.working_dir, "load")))
        self._storage = LoadStorage(True, [], folder)
        packages = self._storage.new_packages
        packages.create_package(self.load_id)
        self._jobs = Path(
            packages.storage.storage_path, packages.get_job_state_folder_path(self.load_id, "new_jobs")
        )

    def append(self, table: Table, rows: pa.Table) -> None:
        """The quicker way, since it needs no staging table."""
        self._add(table, rows, {"write_disposition": "append"})

    def replace(self, table: Table, rows: pa.Table, emptied_ids: Collection[str] = ()) -> None:
        scope = replacement_scope(table, self._pipeline.destination, emptied_ids)
        self._merged.append(table)
        merge = {"write_disposition": "merge", "x-merge-strategy": "delete-insert"}
        self._add(table, rows, merge | {"x-merge-destination-scope": scope})

    def load(self, client: Any) -> None:
        """`client` is an open session of the warehouse."""
        pipeline: Any = self._pipeline
        sql, names = client.sql_client, [table.name for table in self._merged]
        if self._merged:
            with client.with_staging_dataset():
                staged = existing_tables(client, names)
            if any(
                staged.get(one.name) != {column.name for column in one.stored_columns} for one in self._merged
            ):
                drop_staging(sql, self._merged)
        self._schema._bump_version()
        self._storage.new_packages.save_schema(self.load_id, self._schema)
        self._storage.new_packages.save_schema_updates(self.load_id, {})
        self._storage.commit_new_load_package(self.load_id)
        if not pipeline.default_schema_name:  # without one, dlt thinks that nothing was ever extracted
            with pipeline.managed_state():
                pipeline.schemas.save_schema(dlt.Schema(NAME))
                pipeline.default_schema_name, pipeline.schema_names = NAME, [NAME]
        with dlt.config.values(_DLT_OPTIONS):
            pipeline.load()
        if self._merged:
            with sql.with_staging_dataset():
                sql.truncate_tables(*names)

    def _add(self, table: Table, rows: pa.Table, hints: Any) -> None:
        columns: Any = [{**hint, "description": ""} for hint in column_hints(table).values()]
        declared: Any = new_table(table.name, columns=columns) | {"x-normalizer": {"seen-data": True}} | hints
        self._schema.update_table(declared, normalize_identifiers=False)
        stamped = rows if LOAD_ID.name in rows.column_names else with_load_id(rows, self.load_id)
        file = self._warehouse.adapter.write_file(self._jobs, table, stamped)
        job_id = ParsedLoadJobFileName.new_file_id()
        job = ParsedLoadJobFileName(table.name, job_id, 0, file.file_format, file.is_compressed)
        file.path.rename(self._jobs / job.file_name())
