"""`export.json`, which names the files that belong together.

A new export is written into the subfolder `.unfinished`, and counts from the moment at which its manifest
is there. Its files are then moved up one by one, so after a kill it lies whole in the two folders.
"""

import glob
import hashlib
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from ..errors import ExportError
from ..reconcile.facts import FORMAT
from ..warehouse.adapters.dialect import quoted

MANIFEST = "export.json"
UNFINISHED = ".unfinished"


class Entry(BaseModel):
    rows: int
    sha256: str
    version: str | None  # of the rows that it was made from; None if it is written every time
    stamp: tuple[int, int]  # the file's size and time, by which a sync knows it without reading it
    json_columns: list[str]

    def is_current(self, file: Path, version: str | None) -> bool:
        return version is not None and file.exists() and (self.version, self.stamp) == (version, stamp(file))


class Manifest(BaseModel):
    format: int = FORMAT
    dataset: str
    last_sync_id: str | None = None
    views_version: str | None = None  # of the DuckDB file
    files: dict[str, Entry] = {}  # by table or view

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        try:
            manifest = cls.model_validate_json(_newest(folder, MANIFEST).read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return None
        except ValidationError:
            raise ExportError(f"{folder / MANIFEST} is damaged. Export again, to an empty folder.") from None
        if manifest.format > FORMAT:
            raise ExportError(f"A newer dlt-source-runtype wrote the export in {folder}. Upgrade this one.")
        return manifest


def file_of(folder: Path, name: str) -> Path:
    return _newest(folder, f"{name}.parquet")


def is_half_moved(folder: Path) -> bool:
    return (folder / UNFINISHED / MANIFEST).exists()


def _newest(folder: Path, name: str) -> Path:
    waiting = folder / UNFINISHED / name
    return waiting if is_half_moved(folder) and waiting.exists() else folder / name


def scan_of(file: Path) -> str:
    """In DuckDB's SQL."""
    return f"read_parquet({quoted(glob.escape(str(file)))}, hive_partitioning = false)"


def digest(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def stamp(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns
