"""Times the views over a million synthetic case results: python benchmarks/views.py [--postgres URL]

A real sync of an empty account makes the tables and views, and SQL fills the tables, and `install_views`
analyses them. Each view is read, every row and column: filtered to one suite, filtered to the latest runs,
and with --whole unfiltered. It also runs under the Python of an earlier release, to compare with that.
Exits with 1 if a filtered read, or a view with a few rows for each suite, takes longer than the target.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import dlt
import duckdb

from runtype_evals import install_views, sync
from runtype_evals.demo.account import Account
from runtype_evals.demo.server import API_KEY, ApiServer
from runtype_evals.views.catalog import PUBLIC_VIEWS

TARGET_SECONDS = 2.0
CASES_PER_SUITE = 100
DATASET = "views_benchmark"
PER_SUITE = ("suite_findings", "suite_health", "failure_causes", "tenant_scores")
FILLED = (
    *("suites", "cases", "graders", "runs", "latest_runs", "case_results", "grader_results", "reviews"),
    *("run_steps", "tool_calls", "suite_versions", "case_versions"),
)

# Every suite has a baseline, and every fifth run is a preview. One suite in four is deployed from code,
# which changes all its case ids every ten runs. One result in ten fails at random, one in a hundred is
# aborted, and one suite in ten breaks a fifth of its cases near the end.
FILL = """
create temp macro id(prefix, number) as prefix || '_' || left(md5(prefix || number), 26);
create temp view run_grid as
    select s, r, id('evsuite', s) as suite_id, id('batch', s || '-' || r) as run_id,
        if(s % 4 = 0, r // 10, 0) as deploy, r = {runs} - 1 as is_last,
        timestamptz '2026-01-01 00:00:00Z' + to_hours(r) as started_at
    from range({suites}) as suites(s), range({runs}) as runs(r);
create temp table grid as
    select *, id('evcase', concat_ws('-', s, c, deploy)) as case_id,
        'Synthetic question ' || c || ' of suite ' || s as case_name,
        'tenant_' || hash(s, c) % 500 as tenant_id,
        if(s % 10 = 3 and r > {runs} - 6 and c < 20, 5, hash(run_id || c) % 100) as luck
    from run_grid, range({cases}) as cases(c) order by s, r, c;
create temp macro both_graders() as '[{{"kind":"ai","criteria":"Is right."}},{{"kind":"no_error"}}]';

insert into suites by name
    select suite_id, 'Synthetic suite ' || s as name, 'agent' as target_type, id('agent', s) as target_id,
        run_id as baseline_run_id
    from run_grid where r = {runs} // 2;
insert into suite_versions by name
    select md5(suite_id) as version_id, suite_id, name, timestamptz '2025-01-01 00:00:00Z' as updated_at,
        both_graders() as graders, '1' as _dlt_load_id
    from suites;
insert into cases by name
    select case_id, suite_id, case_name as name, tenant_id, true as enabled, false as has_own_graders
    from grid where is_last;
insert into case_versions by name
    select md5(case_id) as version_id, case_id, suite_id, min(started_at) as updated_at,
        md5(case_name) as content_hash, '1' as _dlt_load_id
    from grid group by case_id, suite_id, case_name order by suite_id;
insert into graders by name
    select suite_id, g as grader_index, ['ai', 'no_error'][g + 1] as kind, 'gate' as severity
    from suites, range(2) as graders(g);
insert into runs by name
    select run_id, suite_id, started_at, started_at as completed_at, 'completed' as status, false as strict,
        count_if(luck > 10) / count_if(luck > 0) as score, count_if(luck > 10) as passed_cases,
        count(*) as total_cases, id('agentver', r // 10) as agent_version_id,
        if(r % 5 = 1, 'preview', 'live') as agent_target_alias, 'synthetic-0, synthetic-1' as models,
        md5(concat(s, r // 40)) as evaluator_fingerprint, md5(concat(s, '-', deploy)) as case_manifest_hash,
        '1' as _dlt_load_id
    from grid group by run_id, suite_id, started_at, s, r, deploy order by s, r;
insert into latest_runs by name
    select suite_id, run_id, status, score, passed_cases, total_cases, started_at, completed_at
    from runs qualify started_at = max(started_at) over ();
insert into case_results by name
    select run_id, c as result_index, suite_id, case_id, case_name, tenant_id, luck > 10 as passed,
        luck > 0 as is_scored, repeat(md5(run_id || c), 6) as output_excerpt, '1' as _dlt_load_id
    from grid;
insert into grader_results by name
    select id('score', concat_ws('-', run_id, c, g)) as score_id, run_id, c as result_index, suite_id,
        case_id, g as grader_index, ['ai', 'no_error'][g + 1] as kind, 'gate' as severity,
        luck > 10 or g = 1 as passed, if(g = 0, if(luck > 10, 'pass', 'fail'), null) as verdict,
        if(g = 0, repeat(md5(c || run_id), 6), null) as reasoning
    from grid, range(2) as graders(g) where luck > 0 order by s, r, c, g;
insert into reviews by name
    select score_id, run_id, suite_id, if(hash(score_id) % 1000 < 2, 'disagree', 'agree') as human_verdict
    from grader_results where kind = 'ai' and hash(score_id) % 1000 < 20;
insert into run_steps by name
    select id('step', run_id || c) as step_result_id, run_id, suite_id, case_name as record_name,
        'synthetic-' || c % 2 as model, 2000 + luck as prompt_tokens, luck / 5000 as cost
    from grid;
insert into tool_calls by name
    select id('step', run_id || c) as step_result_id, run_id, suite_id, 0 as call_index,
        'search' as tool_name, luck = 2 as has_failed
    from grid where luck % 2 = 0;
checkpoint;
"""


def make_tables(**settings: Any) -> None:
    with ApiServer(Account()) as server:
        sync(api_key=API_KEY, api_url=server.url, dataset=DATASET, **settings)


def analyse(destination: Any, folder: Path) -> None:
    name = f"on_{destination.destination_name}"
    install_views(dlt.pipeline(name, str(folder), destination=destination, dataset_name=DATASET))


def build_duckdb(file: Path, suites: int, runs: int) -> None:
    make_tables(destination="duckdb", database=file)
    with duckdb.connect(file) as connection:
        connection.execute(f"use {DATASET}; {FILL.format(suites=suites, runs=runs, cases=CASES_PER_SUITE)}")
    analyse(dlt.destinations.duckdb(str(file)), file.parent)


def copy_to_postgres(file: Path, url: str) -> None:
    """Ends as a sync does, with no VACUUM."""
    import psycopg2

    destination, rows = dlt.destinations.postgres(url), file.with_name("rows.csv")
    with closing(psycopg2.connect(url)) as target, duckdb.connect(file, read_only=True) as source:
        target.autocommit = True
        target.cursor().execute(f"drop schema if exists {DATASET}, {DATASET}_staging cascade")
        make_tables(destination=destination)
        for table in FILLED:
            source.execute(f"copy {DATASET}.{table} to '{rows}'")
            with rows.open() as lines:
                copy = f"copy {DATASET}.{table} ({lines.readline().strip()}) from stdin csv"
                target.cursor().copy_expert(copy, lines)
    analyse(destination, file.parent)


def reader(file: Path, url: str | None) -> Callable[[str], int]:
    """Each read has a new connection, so that DuckDB has nothing cached."""

    def read(query: str) -> int:
        if url:
            import psycopg2

            with closing(psycopg2.connect(url)) as server, server.cursor() as cursor:
                cursor.execute(query)
                return int(cursor.rowcount)
        with duckdb.connect(file, read_only=True) as connection:
            return int(connection.sql(query).to_arrow_table().num_rows)

    return read


def questions(whole: bool) -> Iterator[tuple[str, str, str]]:
    for name, view in PUBLIC_VIEWS.items():
        yield name, "one suite", "suite_id = 'evsuite_' || left(md5('evsuite0'), 26)"
        if "is_latest_run" in view.columns:
            yield name, "latest runs", "is_latest_run"
        if whole or name in PER_SUITE:
            yield name, "none", "true"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", type=int, default=100)
    parser.add_argument("--runs", type=int, default=100, help="of each suite, with 100 cases each")
    parser.add_argument("--postgres", metavar="URL", help=f"replaces the schema {DATASET} there")
    parser.add_argument("--whole", action="store_true", help="also read every view unfiltered")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    results = options.suites * options.runs * CASES_PER_SUITE
    warehouse = "Postgres" if options.postgres else f"DuckDB {duckdb.__version__}"
    print(f"{results:,} case results, {warehouse}, {os.cpu_count()} cores")
    print(f"{'view':<18}{'filter':<13}{'rows':>10}{'median s':>10}{'slowest s':>11}")
    is_slow = False
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "views.duckdb")
        build_duckdb(file, options.suites, options.runs)
        if options.postgres:
            copy_to_postgres(file, options.postgres)
        read = reader(file, options.postgres)
        for view, label, condition in questions(options.whole):
            seconds = []
            for _ in range(options.repeats):
                started = time.perf_counter()
                rows = read(f"select * from {DATASET}.{view} where {condition}")
                seconds.append(time.perf_counter() - started)
            median = statistics.median(seconds)
            is_slow |= median > TARGET_SECONDS and (label != "none" or view in PER_SUITE)
            print(f"{view:<18}{label:<13}{rows:>10,}{median:>10.2f}{max(seconds):>11.2f}", flush=True)
    return int(is_slow)


if __name__ == "__main__":
    raise SystemExit(main())
