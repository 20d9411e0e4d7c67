"""Reads one answer's body, within limits on its size and on how slowly it may come."""

import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from tempfile import SpooledTemporaryFile
from typing import IO

import httpx

from ..errors import BadResponseError
from ..text import shortened
from .read_ahead import wait_for_room

MAX_BYTES = 100 * 2**20
_SPOOL_BYTES = 4 * 2**20  # a larger body waits on disk until there is room for it
_CHUNK_BYTES = 2**18
_SLOWEST_BYTES_PER_SECOND = 20_000  # a slower body counts as a stall
_MAX_GZIP_LAYERS = 2  # a gateway may compress what the API has compressed already
_MEMORY_PER_BYTE, _MEMORY_PER_VALUE = 20, 300  # what an answer takes on its way into DuckDB, in bytes


def receive_body(target: str, response: httpx.Response, timeout: float) -> IO[bytes]:
    """Raises TimeoutError, zlib.error or httpx's errors where another attempt may do better."""
    chunks = _limited(target, _received(response, timeout))
    for _ in range(_gzip_layers(target, response)):
        chunks = _limited(target, _gunzipped(chunks))
    with ExitStack() as on_failure:
        body = on_failure.enter_context(SpooledTemporaryFile(_SPOOL_BYTES))  # on disk it has no name
        for chunk in chunks:
            body.write(chunk)
        on_failure.pop_all()
    return body


def take_body(body: IO[bytes]) -> bytes:
    """Brings a received body into memory once there is room for it, and closes it.

    Raises MemoryError if it would take over half of what `ulimit` allows. Running out later, in another
    thread or in the database's driver, would end the whole sync.
    """
    with body:
        wait_for_room(body.tell())
        body.seek(0)
        text = body.read()
    limit = _memory_limit()
    if limit and _MEMORY_PER_BYTE * len(text) + _MEMORY_PER_VALUE * text.count(b",") > limit / 2:
        raise MemoryError
    return text


def _memory_limit() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    limits = {resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_DATA, resource.RLIMIT_AS)}
    return min(limits - {resource.RLIM_INFINITY}, default=None)


def _received(response: httpx.Response, timeout: float) -> Iterator[bytes]:
    deadline = time.monotonic() + timeout
    for chunk in response.iter_raw():
        deadline += len(chunk) / _SLOWEST_BYTES_PER_SECOND
        if time.monotonic() > deadline:
            raise TimeoutError("the body arrives too slowly")
        yield chunk


def _gzip_layers(target: str, response: httpx.Response) -> int:
    header = response.headers.get("Content-Encoding", "")
    layers = [name for name in header.lower().replace(",", " ").split() if name != "identity"]
    if len(layers) > _MAX_GZIP_LAYERS or set(layers) - {"gzip", "x-gzip"}:
        raise BadResponseError(
            f"GET {target} answered {response.status_code} with Content-Encoding `{shortened(header)}`, "
            "though only gzip was asked for. Check any proxy in between."
        )
    return len(layers)


def _gunzipped(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """A piece at a time, since a few kB can unpack to gigabytes. httpx would unpack them whole."""
    unpacker = zlib.decompressobj(zlib.MAX_WBITS | 16)
    for chunk in chunks:
        yield unpacker.decompress(chunk, _CHUNK_BYTES)
        while unpacker.unconsumed_tail and not unpacker.eof:
            yield unpacker.decompress(unpacker.unconsumed_tail, _CHUNK_BYTES)
    yield unpacker.flush()


def _limited(target: str, chunks: Iterator[bytes]) -> Iterator[bytes]:
    size = 0
    for chunk in chunks:
        size += len(chunk)
        if size > MAX_BYTES:
            raise BadResponseError(
                f"GET {target} answered with more than the limit of {MAX_BYTES // 2**20} MiB. "
                "Split the suite or shrink its cases."
            )
        yield chunk
