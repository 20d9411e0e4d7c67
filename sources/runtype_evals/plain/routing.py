"""The one use of dlt beyond its documented API, needed only where a resource feeds a transformer.

dlt gives all that a resource yields both to the destination and to each transformer. Ours yield files,
tombstones and bookkeeping, while a transformer expects the table's rows. dlt has no way to tell the two
apart, so this calls the step with which dlt forks the resource, and keeps only the right branches.
tests/test_source_transformers.py covers it.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import dlt
import pyarrow as pa


def routed(rows: pa.Table, to_load: Iterable[Any]) -> Iterator[Any]:
    """Sends `rows` only to the user's transformers, and `to_load` only to the destination."""
    pipe: Any = dlt.current.pipe()
    fork = pipe.tail
    if not hasattr(fork, "has_pipe"):
        yield from to_load
        return
    if len(rows):
        yield from (branch for branch in fork(rows) if branch.pipe is not pipe)
    for item in to_load:
        yield from (branch for branch in fork(item.data, item.meta) if branch.pipe is pipe)
