"""Writes the whole dataset to a folder."""

from pathlib import Path

from ..exports.writing import write_export
from ..settings import Settings
from ..warehouse.connection import open_warehouse
from .upkeep import synced_dataset, upgraded_dataset


def export(settings: Settings, folder: Path) -> dict[str, int]:
    """Returns the rows of each table and view."""
    with open_warehouse(settings) as warehouse:
        synced_dataset(warehouse)  # first, because taking the lock can create the dataset
        with warehouse.lock() as lock:
            upgraded_dataset(warehouse, lock)
            return write_export(warehouse, folder)
