"""Times the dashboard's pages: python benchmarks/dashboard.py [--postgres URL]

The warehouse is the one of views.py, with 300 suites and a million synthetic case results. The columns:

- `opens`: until all of the page but its findings has arrived. Each page is the first that a newly started
  `runtype-evals dashboard` serves, so nothing is cached.
- `findings`: until those have arrived too. All pages share them, so only the first after a sync waits.
- `later`: the whole page on a first visit, once another page has read the findings.

Exits with 1 if `opens` or `later` misses the target.
"""

import argparse
import html
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
from views import CASES_PER_SUITE, DATASET, TARGET_SECONDS, build_duckdb, copy_to_postgres

HTTP = httpx.Client(timeout=120, trust_env=False)


@contextmanager
def dashboard(file: Path, postgres: str | None) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    where = ["--destination", "postgres"] if postgres else ["--database", str(file)]
    command = [Path(sys.executable).with_name("runtype-evals"), "dashboard", "--dataset", DATASET, *where]
    environment = os.environ | ({"DESTINATION__POSTGRES__CREDENTIALS": postgres} if postgres else {})
    with subprocess.Popen([*command, f"--port={port}"], stdout=subprocess.PIPE, env=environment) as server:
        try:
            assert server.stdout and server.stdout.readline().startswith(b"Showing")
            fetch(f"http://127.0.0.1:{port}/static/style.css")  # answered once the server is up
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def fetch(url: str) -> tuple[float, float, str]:
    """The seconds until the page opens and until it is whole, and its HTML."""
    started, opened, body = time.perf_counter(), None, b""
    with HTTP.stream("GET", url) as response:
        for piece in response.iter_bytes():  # the findings are a piece of their own
            opened = opened or time.perf_counter()
            body += piece
    assert response.status_code == 200 and opened and b"could not be read" not in body, body.decode()
    return opened - started, time.perf_counter() - started, body.decode()


def first_link(page: str, before: str) -> str:
    found = re.search(f'{before}href="([^"#]+)', page)
    assert found, f"no link after {before}"
    return html.unescape(found[1])


def time_pages(file: Path, postgres: str | None, repeats: int) -> bool:
    """Follows the most urgent suite to its first failing case, and to a comparison with an old run."""
    with dashboard(file, postgres) as base:
        overview = fetch(base)[2]
        suite = first_link(overview[overview.index('id="suites"') :], 'class="row-link" ')
        page = fetch(base + suite)[2]
    runs = re.findall(r'<option value="([^"]+)', page)
    paths = {
        "overview": "/",
        "suite": suite,
        "comparison": f"{suite}&run={runs[1]}&other={runs[-1]}",
        "case": first_link(page, 'class="row-link" '),
    }
    print(f"{'median s':<12}{'opens':>8}{'findings':>10}{'later':>8}")
    is_fast = True
    for name, path in paths.items():
        times = []
        for _ in range(repeats):
            with dashboard(file, postgres) as base:
                opens, whole, _ = fetch(base + path)
            with dashboard(file, postgres) as base:
                fetch(base + (suite if path == "/" else "/"))
                times.append((opens, whole, fetch(base + path)[1]))
        opens, whole, later = map(statistics.median, zip(*times, strict=True))
        print(f"{name:<12}{opens:>8.2f}{whole:>10.2f}{later:>8.2f}", flush=True)
        is_fast &= max(opens, later) <= TARGET_SECONDS
    return is_fast


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", type=int, default=300)
    parser.add_argument("--runs", type=int, default=34, help="of each suite, with 100 cases each")
    parser.add_argument("--postgres", metavar="URL", help=f"replaces the schema {DATASET} there")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    results, warehouse = (
        options.suites * options.runs * CASES_PER_SUITE,
        "Postgres" if options.postgres else "DuckDB",
    )
    print(
        f"{options.suites:,} suites, {results:,} case results, {warehouse}, {os.cpu_count()} cores",
        flush=True,
    )
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "dashboard.duckdb")
        build_duckdb(file, options.suites, options.runs)
        if options.postgres:
            copy_to_postgres(file, options.postgres)
        return int(not time_pages(file, options.postgres, options.repeats))


if __name__ == "__main__":
    raise SystemExit(main())
