"""The command as this user can type it, for hints."""

import shlex
import shutil
import sys
from pathlib import Path

_NAME = "runtype-evals"


def command() -> str:
    """The bare name if the PATH leads to this program, and otherwise the path that it was started by."""
    started, on_path = Path(sys.argv[0]), shutil.which(_NAME)
    if started.stem != _NAME or (on_path and Path(on_path).resolve() == started.resolve()):
        return _NAME
    return shlex.quote(sys.argv[0])
