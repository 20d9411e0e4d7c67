"""Runs whole processes in turn against one synthetic account, and checks what each loaded.

It imports nothing heavy, because a child's peak memory starts from its parent's.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]

_QUERY = """
import glob, sys
url, *queries = sys.argv[1:]
if url:
    import psycopg2
    connection = psycopg2.connect(url)
    connection.autocommit = True
else:
    import duckdb
    [file] = glob.glob("*.duckdb")
    connection = duckdb.connect(file)
    connection.execute("set enable_progress_bar = false")
cursor = connection.cursor()
for query in queries:
    cursor.execute(query)
    print(cursor.fetchone()[0] or 0 if cursor.description else 0)
"""


class Shape(NamedTuple):
    suites: int
    cases: int  # in each suite
    runs: int = 0  # of each suite
    messages: int = 1  # in each case
    steps: int = 1  # for each result
    delay: float = 0  # seconds for each request
    postgres: bool = False


class Script(NamedTuple):
    """Commands that share an empty folder and database."""

    commands: dict  # by the name under which each is reported
    counts: dict  # queries, and what each must return afterwards
    preparation: tuple = ()  # a command that runs only once. The others then repeat in the same folder


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    requests: int


@contextmanager
def serve(shape):
    command = [sys.executable, "-m", "benchmarks.serve", json.dumps(shape._asdict())]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        yield json.loads(server.stdout.readline())


def measure(shape, scripts, repeats):
    """Prints a row for each command, and returns the medians by name."""
    samples = defaultdict(list)
    with serve(shape) as addresses:
        for repeat in range(repeats):  # interleaved, so that a slow minute hits every contender alike
            for script in scripts:
                if not (script.preparation and repeat):
                    for name, timing in _run_script(script, addresses, repeats if script.preparation else 1):
                        samples[name].append(timing)
    medians = {
        name: Timing(*map(statistics.median, zip(*found, strict=True))) for name, found in samples.items()
    }
    for name, one in medians.items():
        spread = f"{min(samples[name]).seconds:.2f} to {max(samples[name]).seconds:.2f}"
        print(
            f"| {name} | {one.seconds:.2f} | {spread} | {one.megabytes:.0f} | {one.requests:,.0f} |",
            flush=True,
        )
    return medians


def _run_script(script, addresses, times):
    with tempfile.TemporaryDirectory() as folder:
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": folder,
            "RUNTYPE_API_URL": addresses["api"],
            "RUNTYPE_API_KEY": "rt_synthetic",
            "RUNTIME__DLTHUB_TELEMETRY": "false",
        }
        database = ""
        if server := addresses.get("postgres"):
            name = f"run_{uuid.uuid4().hex}"
            _query(f"{server}/postgres", [f"create database {name}"], folder)
            database = environment["DESTINATION__POSTGRES__CREDENTIALS"] = f"{server}/{name}"
        if script.preparation:
            _run(script.preparation, folder, environment)
        for name, command in [*script.commands.items()] * times:
            yield name, _run(command, folder, environment)
        # A fast run that loaded too little would prove nothing.
        if script.counts and (found := _query(database, script.counts, folder)) != [*script.counts.values()]:
            sys.exit(f"{', '.join(script.commands)} loaded {found}, but should have loaded {script.counts}")


def _run(command, folder, environment):
    requests_before = _requests(environment["RUNTYPE_API_URL"])
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if process.returncode:
            output.seek(0)
            sys.exit(f"{command} failed:\n{output.read()}")
    requests = _requests(environment["RUNTYPE_API_URL"]) - requests_before
    return Timing(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), requests)


def _requests(url):
    with closing(HTTPConnection(url.removeprefix("http://"))) as connection:
        connection.request("GET", "/requests")
        return json.load(connection.getresponse())


def _query(database, queries, folder):
    output = subprocess.check_output([sys.executable, "-c", _QUERY, database, *queries], cwd=folder)
    return [int(line) for line in output.split()]
