"""Times whole processes side by side against a synthetic account, and prints Markdown tables."""

import argparse
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import httpx

from runtype_evals.demo.server import API_KEY

HERE = Path(__file__).resolve().parent
COMMAND = str(Path(sys.executable).with_name("runtype-evals"))
SYNC = [COMMAND, "sync", "--no-history"]
DELAY = 0.1


@dataclass
class Timing:
    seconds: float
    megabytes: float
    requests: int


def rival(name):
    return [sys.executable, str(HERE / "rivals.py"), name]


@contextmanager
def serve(suites, cases, runs_per_suite=0):
    """In its own process: a child's peak memory would otherwise start from this one's."""
    command = [sys.executable, HERE / "serve.py", *map(str, (suites, cases, runs_per_suite, DELAY))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().strip()


def run(url, command, folder):
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "RUNTYPE_API_URL": url,
        "RUNTYPE_API_KEY": API_KEY,
        "RUNTIME__DLTHUB_TELEMETRY": "false",
    }
    requests_before = httpx.get(f"{url}/requests", trust_env=False).json()
    with (folder / "output.txt").open("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        sys.exit(f"{command} failed:\n{(folder / 'output.txt').read_text()}")
    requests = httpx.get(f"{url}/requests", trust_env=False).json() - requests_before
    return Timing(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), requests)


def check_count(folder, query, expected):
    """A fast run that loaded too little would prove nothing."""
    [file] = folder.glob("*.duckdb")
    script = (
        f"import duckdb; assert duckdb.connect({str(file)!r}).execute({query!r}).fetchone() == ({expected},)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def measure(url, repeats, scripts):
    """Each script is a list of named commands that share a fresh folder. Returns medians by name."""
    samples = {}
    for _ in range(repeats):  # interleaved, so that a slow minute hits every contender alike
        for steps, query, expected in scripts:
            folder = Path(tempfile.mkdtemp())
            for name, command in steps.items():
                samples.setdefault(name, []).append(run(url, command, folder))
            if query:
                check_count(folder, query, expected)
            shutil.rmtree(folder)
    medians = {}
    for name, timings in samples.items():
        seconds, megabytes = sorted(one.seconds for one in timings), [one.megabytes for one in timings]
        one = medians[name] = Timing(
            statistics.median(seconds), statistics.median(megabytes), timings[0].requests
        )
        spread = f"{seconds[0]:.2f} to {seconds[-1]:.2f}"
        print(
            f"| {name} | {one.seconds:.2f} | {spread} | {one.megabytes:.0f} | {one.requests:,} |", flush=True
        )
    return medians


def main(repeats):
    versions = ", ".join(f"{name} {version(name)}" for name in ("dlt", "duckdb"))
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {versions}; medians of {repeats}\n")
    print("| Process | Seconds | Range | Peak MiB | Requests |\n|---|---:|---:|---:|---:|")
    cases, nested = "select count(*) from runtype.cases", "select count(*) from runtype.suites__cases"
    ours = {
        "ours": SYNC,
        "ours, no change": SYNC,
        "ours, `--recheck-after 1h`": [*SYNC, "--recheck-after", "1h"],
    }
    bare = {
        "fetch only": rival("fetch"),
        "start-up": [sys.executable, "-c", "import runtype_evals.commands.sync"],
        "`--help`": [COMMAND, "--help"],
    }
    with serve(300, 100) as url:
        scripts = [
            (ours, cases, 30_000),
            ({"stock": rival("stock")}, nested, 30_000),
            ({"tuned": rival("tuned")}, nested, 30_000),
            ({"floor": rival("floor")}, "select sum(len(cases)) from runtype.suites", 30_000),
            ({"cursor": rival("cursor"), "cursor, no change": rival("cursor")}, nested, 30_000),
            (bare, None, None),
        ]
        found = measure(url, repeats, scripts)
    for suites, size in [(3000, 100), (300, 1000)]:
        with serve(suites, size) as url:
            found |= measure(url, repeats, [({f"ours, {suites:,} x {size:,}": SYNC}, cases, 300_000)])
    with serve(200, 50, runs_per_suite=10) as url:
        backfill = dict.fromkeys(["backfill", "no change, with history"], (COMMAND, "sync"))
        without = dict.fromkeys(["same account, `--no-history`", "no change, without history"], SYNC)
        results = "select count(*) from runtype.case_results"
        found |= measure(url, repeats, [(backfill, results, 100_000), (without, cases, 10_000)])
    print_ratios(found)


def print_ratios(found):
    seconds = {name: timing.seconds for name, timing in found.items()}
    memory = {name: timing.megabytes / found["ours"].megabytes for name, timing in found.items()}
    large = ("ours, 3,000 x 100", "ours, 300 x 1,000")
    ratios = [
        ("stock / ours", seconds["stock"] / seconds["ours"], "at least 6"),
        ("tuned / ours", seconds["tuned"] / seconds["ours"], "at least 1.8"),
        ("ours / floor", seconds["ours"] / seconds["floor"], "at most 1.4"),
        ("Ten times the cases: time", max(seconds[name] for name in large) / seconds["ours"], "at most 10"),
        ("Ten times the cases: memory", max(memory[name] for name in large), "at most 2"),
        (
            "No change, less start-up / fetch only",
            (seconds["ours, no change"] - seconds["start-up"]) / seconds["fetch only"],
            "at most 1.15",
        ),
        ("Backfill / ours: memory", memory["backfill"], "at most 2"),
        (
            "No change, with / without history",
            seconds["no change, with history"] / seconds["no change, without history"],
            "about 1",
        ),
    ]
    print("\n| Ratio | Measured | Target |\n|---|---:|---|")
    for name, ratio, target in ratios:
        print(f"| {name} | {ratio:.2f} | {target} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    main(parser.parse_args().repeats)
