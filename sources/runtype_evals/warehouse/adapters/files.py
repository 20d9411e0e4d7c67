"""dlt's `filesystem` destination: Parquet files, Delta and Iceberg, whose tables are only written whole."""

from collections.abc import Iterable
from pathlib import PurePath

from dlt.common.destination.exceptions import DestinationUndefinedEntity

from ...errors import SettingsError
from .base import Layout, Warehouse

_FORMAT_FOLDERS = {"_delta_log", "metadata"}  # what Delta and Iceberg keep beside the data


class Files(Warehouse):
    keeps_rows = False

    @property
    def may_exist(self) -> bool:
        return False  # nothing is read back, so every row is new

    def nothing_synced(self) -> SettingsError:
        return SettingsError(
            "This command needs a SQL destination, and files are only written whole, by `sync`. "
            "Point --destination at a warehouse, such as duckdb or ducklake."
        )

    def stored_columns(self, names: Iterable[str]) -> Layout:
        """Of each table that has files. Those in another format than Parquet show no columns."""
        from pyarrow import parquet

        client, found = self.new_client(), Layout()
        for name in names:
            try:
                files = client.list_table_files(name)
            except DestinationUndefinedEntity:
                continue
            data = (file for file in files if PurePath(file).parent.name not in _FORMAT_FOLDERS)
            for file in (file for file in data if not PurePath(file).name.startswith((".", "_"))):
                found[name] = set()
                if file.endswith(".parquet"):
                    with client.fs_client.open(file) as stream:
                        found[name] = set(parquet.read_schema(stream).names)
                    break
        return found
