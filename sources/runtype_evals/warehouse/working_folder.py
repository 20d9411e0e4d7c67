"""A private, empty working folder for dlt, so that the destination holds the only state."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_PREFIX = "runtype-evals-work-"


@contextmanager
def working_folder() -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
    try:
        _remove_orphans(owner=folder.stat().st_uid)
        with FileLock(folder / "in-use"):
            (folder / "pipelines").mkdir()
            yield folder / "pipelines"
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _remove_orphans(owner: int) -> None:
    """A killed sync leaves its folder behind, with rows in it. Its lock died with it."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # in use, or removed just now
            # `pipelines` is made under the lock, so a folder without it may be about to start.
            if folder.lstat().st_uid == owner and (folder / "pipelines").exists():
                with FileLock(folder / "in-use", timeout=0):
                    shutil.rmtree(folder)
