"""Times a sync that finds one new run in every suite, on top of a million synthetic case results.

    python benchmarks/new_runs.py [--postgres URL] [--against PATH_OF_ANOTHER_RUNTYPE_EVALS]

Each command syncs one run of each suite into its own dataset, and SQL copies those runs into the past, with
their receipts. After a sync that is not timed, the commands take turns on the same new runs.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from runtype_evals.demo.account import Account
from runtype_evals.demo.server import API_KEY, ApiServer

CASES = [f"Synthetic question {number}" for number in range(100)]
COPIED = ("runs", "case_results", "grader_results", "run_steps", "tool_calls", "_sync_runs")
# One copied result in ten fails at random.
PASSES = "substr(md5(run_id || copy || '/' || result_index), 1, 2) >= '1a'"
RECOUNT = """
    update runs set passed_cases = counted.passes, score = counted.passes / 100.0
    from (
        select run_id, count(case when passed then 1 end) as passes from case_results group by run_id
    ) as counted
    where counted.run_id = runs.run_id
"""
# A child's peak memory starts from its parent's, so a small process stands between.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime)
"""


def connect(folder, dataset, postgres):
    if postgres:
        import psycopg2

        connection = psycopg2.connect(postgres)
        connection.autocommit = True
        return connection
    import duckdb

    return duckdb.connect(folder / f"of_{dataset}.duckdb")


def copy_runs(cursor, dataset, copies):
    changed = {name: f"{name} || '_' || copy" for name in ("run_id", "score_id", "step_result_id")}
    changed |= {name: f"{name} - copy * interval '1 hour'" for name in ("started_at", "completed_at")}
    changed |= {"started": "started - copy * 3600", "passed": PASSES}
    cursor.execute(f"set search_path = '{dataset}'")
    for table in COPIED:
        cursor.execute(f"select * from {table} limit 0")
        values = ", ".join(changed.get(column[0], f'"{column[0]}"') for column in cursor.description)
        cursor.execute(
            f"insert into {table} select {values} from {table}, generate_series(1, {copies}) as copies(copy) "
            "order by suite_id, copy, run_id"
        )
    cursor.execute(RECOUNT)
    cursor.execute(f"update _sync_suites set known_runs = {copies + 1}")


def timed_sync(command, folder, dataset, api_url, postgres):
    """Seconds, peak MiB, and seconds of CPU outside any database server."""
    environment = {
        "RUNTYPE_API_URL": api_url,
        "RUNTYPE_API_KEY": API_KEY,
        "RUNTIME__DLTHUB_TELEMETRY": "false",
    }
    environment |= {"PATH": os.environ["PATH"], "HOME": str(folder)}
    flags = ["--database", f"of_{dataset}.duckdb"]
    if postgres:
        environment["DESTINATION__POSTGRES__CREDENTIALS"], flags = postgres, ["--destination", "postgres"]
    arguments = [sys.executable, "-c", MEASURE, command, "sync", "--dataset", dataset, *flags]
    started = time.perf_counter()
    usage = subprocess.check_output(arguments, cwd=folder, env=environment)
    return time.perf_counter() - started, *map(float, usage.split())


def run_each_suite(account):
    for suite in account.suites.values():
        account.run_suite(suite, set(account.random.sample(CASES, 10)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", type=int, default=100)
    parser.add_argument("--runs", type=int, default=100, help="of each suite, with 100 cases each")
    parser.add_argument("--postgres", metavar="URL", help="of an empty database")
    parser.add_argument("--against", metavar="COMMAND")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    commands = {"ours": str(Path(sys.executable).with_name("runtype-evals"))}
    commands |= {"other": options.against} if options.against else {}

    account = Account(start=datetime.now(UTC) - timedelta(days=2))
    for number in range(options.suites):
        suite = account.add_suite(f"Synthetic suite {number}")
        for name in CASES:
            account.add_case(suite, name)
    run_each_suite(account)
    samples = defaultdict(list)
    with ApiServer(account) as server, tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def sync_all(work):
            for dataset, command in commands.items():
                samples[work, dataset].append(
                    timed_sync(command, folder, dataset, server.url, options.postgres)
                )

        sync_all("first runs")
        for dataset in commands:
            with closing(connect(folder, dataset, options.postgres)) as connection:
                copy_runs(connection.cursor(), dataset, options.runs - 1)
        sync_all("the copies")
        print("ready", flush=True)
        for _ in range(options.repeats):
            run_each_suite(account)
            sync_all("a new run in every suite")
            sync_all("idle")
    print(f"{'work':<26}{'command':<9}{'seconds':>8}{'peak MiB':>10}{'CPU s':>7}")
    for (work, dataset), found in samples.items():
        seconds, megabytes, cpu = map(statistics.median, zip(*found, strict=True))
        print(f"{work:<26}{dataset:<9}{seconds:>8.2f}{megabytes:>10.0f}{cpu:>7.2f}")


if __name__ == "__main__":
    main()
