"""What the plain source has to know of the pipeline that runs it."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, cast

import dlt
from dlt.common.exceptions import ResourceNameNotAvailable
from dlt.common.pipeline import current_pipeline
from dlt.common.schema.typing import TColumnSchema
from dlt.common.storages.exceptions import CurrentLoadPackageStateNotAvailable
from dlt.extract import DltResource
from dlt.extract.exceptions import CurrentSourceNotAvailable

from ..errors import SettingsError
from ..tables import DATA_TABLES
from ..tables.bookkeeping import BOOKKEEPING_TABLES
from ..tables.columns import Table
from ..tables.rules import FORGET_RULES
from ..warehouse.adapters import SUPPORTED
from ..warehouse.catalog import existing_tables
from ..warehouse.connection import SqlClient
from ..warehouse.dataset import Dataset
from ..warehouse.destinations import AnyDestination, adapter_of, kind_of, require_row_replacement
from ..warehouse.layout import DLT_STATE_TABLE, FORMAT_1_SEAL, column_hints
from ..warehouse.loads import replacement_scope


def loading_pipeline() -> dlt.Pipeline | None:
    """None when the source is iterated outside a pipeline."""
    try:
        dlt.current.load_package_state()
    except CurrentLoadPackageStateNotAvailable:
        return None
    pipeline = cast(dlt.Pipeline | None, current_pipeline())
    if pipeline and not pipeline.destination:
        raise SettingsError(
            "The source reads its tables to see what is loaded. Give the pipeline a destination."
        )
    return pipeline


def is_inside_a_resource() -> bool:
    with suppress(ResourceNameNotAvailable):
        return bool(dlt.current.resource_name())
    return False


def load_id() -> str:
    return dlt.current.load_package_state()["load_id"]


def replacing(
    table: Table, destination: AnyDestination | None = None, emptied_ids: Collection[str] = ()
) -> Any:
    scope = replacement_scope(table, destination, emptied_ids)
    return {"disposition": "merge", "strategy": "delete-insert", "destination_scope": scope}


def running_resources(tables: Collection[Table]) -> dict[Table, DltResource]:
    """The resources of these tables that are selected, or feed a transformer that is."""
    try:
        resources = dlt.current.source().resources.extracted
    except CurrentSourceNotAvailable:
        return {}
    return {table: one for one in resources for table in tables if table is getattr(one, "table", None)}


def require_selected(resources: Iterable[DltResource]) -> None:
    """Refuses a resource that runs only to feed a transformer, because dlt would not load its table."""
    for resource in resources:
        if resource not in dlt.current.source().resources.selected.values():
            name = resource.name
            raise SettingsError(
                f"`{name}` feeds a transformer but is not loaded itself, and only its table can show which "
                f"rows have changed. To load both, call `source.resources.add(source.{name} | transformer)` "
                f"and run the source with `{name}` selected. To give the transformer every row on every run, "
                f"and load only its output, run `list(source.{name}) | transformer`."
            )


def open_dataset(pipeline: dlt.Pipeline, resources: Mapping[Table, DltResource]) -> Dataset:
    destination, schema = pipeline.destination, dlt.current.source_schema()
    require_row_replacement(destination)
    is_known = adapter_of(destination) or kind_of(destination) == "sqlalchemy"
    client: Any = pipeline._get_destination_clients(schema)[0] if is_known else None
    if not is_known or getattr(client.sql_client, "dialect_name", "sqlite") != "sqlite":
        raise SettingsError(
            f"Nothing shows that JSON arrives exactly in `{kind_of(destination)}`. "
            f"Use {SUPPORTED}, or else sqlalchemy with SQLite."
        )
    names = {table.name: table.name for table in (*DATA_TABLES, *BOOKKEEPING_TABLES)}
    for table, resource in resources.items():
        if not isinstance(resource.table_name, str):
            raise SettingsError(f"`{table.name}` must go to one table, so give `table_name` as text.")
        names[table.name] = resource.table_name
    names = {name: schema.naming.normalize_table_identifier(own) for name, own in names.items()}
    names |= {name: name for name in (DLT_STATE_TABLE, FORMAT_1_SEAL, FORGET_RULES.name)}

    @contextmanager
    def connect() -> Iterator[SqlClient]:
        with client:
            yield client.sql_client

    with client:
        found = existing_tables(client, list(names.values())) if client.is_storage_initialized() else {}
    return Dataset(connect, {name: found[own] for name, own in names.items() if own in found}, names)


def tables_to_be_emptied(dataset: Dataset, resources: Mapping[Table, DltResource]) -> set[Table]:
    """The tables that `refresh` or `replace` will empty. dlt does that only after the extract."""
    state = dlt.current.load_package_state()["state"]
    names = {one["name"] for one in (*state.get("dropped_tables", ()), *state.get("truncated_tables", ()))}
    replaced = {table for table, resource in resources.items() if _disposition(resource) == "replace"}
    return replaced | {
        one for one in (*DATA_TABLES, *BOOKKEEPING_TABLES) if dataset.renamed[one.name] in names
    }


def has_pending_loads(pipeline: dlt.Pipeline) -> bool:
    return bool(pipeline.list_extracted_load_packages() or pipeline.list_normalized_load_packages())


def hints_for(table: Table, destination: AnyDestination) -> dict[str, TColumnSchema]:
    """SQLite keeps JSON as text, and SQLAlchemy would encode it a second time in a JSON column."""
    hints = column_hints(table)
    for hint in hints.values():
        if hint["data_type"] == "json" and kind_of(destination) == "sqlalchemy":
            hint["data_type"] = "text"
    return hints


def _disposition(resource: DltResource) -> Any:
    disposition: Any = resource.write_disposition
    return disposition["disposition"] if isinstance(disposition, dict) else disposition
