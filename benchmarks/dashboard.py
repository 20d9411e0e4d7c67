"""Times the dashboard's pages: python benchmarks/dashboard.py [--postgres URL]

The warehouse is the one of views.py, with 300 suites and a million synthetic case results. Each page is the
first that a newly started `runtype-evals dashboard` serves, and is timed until its last byte has arrived.
Exits with 1 if a median misses the target.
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
from views import CASES_PER_SUITE, DATASET, build_duckdb, copy_to_postgres

TARGET_SECONDS = 1.0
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


def fetch(url: str) -> str:
    return HTTP.get(url).raise_for_status().text


def first_link(page: str, path: str) -> str:
    found = re.search(f'href="({path}[?][^"#]+)', page)
    assert found, f"no link to {path}"
    return html.unescape(found[1])


def time_pages(file: Path, postgres: str | None, repeats: int) -> bool:
    """Follows the worst incident to its tenant, case and suite, and compares that with an old run."""
    with dashboard(file, postgres) as base:
        paths = {"overview": "/", "incident": first_link(fetch(base), "/incident")}
        incident = fetch(base + paths["incident"])
        paths |= {name: first_link(incident, f"/{name}") for name in ("tenant", "suite", "case")}
        runs = re.findall(r'&amp;other=([^"#]+)', fetch(base + paths["suite"]).partition('"picker"')[2])
    paths["comparison"] = f"{paths['suite']}&other={runs[10]}"
    print(f"{'seconds':<12}{'median':>8}{'slowest':>9}")
    is_fast = True
    for name, path in paths.items():
        times = []
        for _ in range(repeats):
            with dashboard(file, postgres) as base:
                started = time.perf_counter()
                fetch(base + path)
                times.append(time.perf_counter() - started)
        print(f"{name:<12}{statistics.median(times):>8.2f}{max(times):>9.2f}", flush=True)
        is_fast &= statistics.median(times) <= TARGET_SECONDS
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
