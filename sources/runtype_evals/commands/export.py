"""Writes the whole dataset to a folder."""

from pathlib import Path

from ..exports.writing import write_export
from ..settings import Settings
from ..warehouse.withholding import read_rules
from .forget import locked_dataset, obey_rules


def export(settings: Settings, folder: Path) -> dict[str, int]:
    """Returns the rows of each table and view."""
    with locked_dataset(settings) as dataset:
        if read_rules(dataset).made:  # a `forget` that was cut off must not reach the export
            obey_rules(dataset)
        return write_export(dataset.warehouse, folder)
