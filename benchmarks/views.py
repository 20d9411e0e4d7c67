"""Times each view on DuckDB over a million synthetic case results: python benchmarks/views.py

A real sync of an empty account makes the tables and views, and SQL fills the tables. Each view is then
read whole, every row and column, into Arrow. Exits with 1 if one takes longer than the target.
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

import duckdb

from runtype_evals import sync
from runtype_evals.demo.account import Account
from runtype_evals.demo.server import API_KEY, ApiServer
from runtype_evals.views.definitions import VIEWS

TARGET_SECONDS = 2.0
RUNS_PER_SUITE, CASES_PER_SUITE = 100, 100

# Every suite has a baseline, so each run is compared twice. One suite in four is deployed from code,
# which changes all its case ids every ten runs. One result in ten fails, and one in a hundred is aborted.
FILL = f"""
create temp macro id(prefix, number) as prefix || '_' || left(md5(prefix || number), 26);
create temp macro case_key(s, r, c) as id('evcase', concat_ws('-', s, c, if(s % 4 = 0, r // 10, 0)));
create temp macro run_key(s, r) as id('batch', s || '-' || r);
create temp view run_grid as
    select s, r, id('evsuite', s) as suite_id, run_key(s, r) as run_id,
        timestamptz '2026-01-01 00:00:00Z' + to_hours(r) as started_at
    from range(getvariable('suites')) as suites(s), range({RUNS_PER_SUITE}) as runs(r);
create temp table grid as
    select *, case_key(s, r, c) as case_id, 'Synthetic question ' || c || ' of suite ' || s as case_name,
        'tenant_' || hash(s, c) % 500 as tenant_id, hash(run_id, c) % 100 as luck
    from run_grid, range({CASES_PER_SUITE}) as cases(c) order by s, r, c;

insert into suites by name
    select suite_id, 'Synthetic suite ' || s as name, 'agent' as target_type, id('agent', s) as target_id,
        run_id as baseline_run_id
    from run_grid where r = {RUNS_PER_SUITE // 2};
insert into cases by name
    select case_id, suite_id, case_name as name, tenant_id, true as enabled, false as has_own_graders
    from grid where r = {RUNS_PER_SUITE - 1};
insert into graders by name
    select suite_id, g as grader_index, ['ai', 'no_error'][g + 1] as kind, 'gate' as severity
    from suites, range(2) as graders(g);
insert into runs by name
    select run_id, suite_id, started_at, started_at as completed_at, 'completed' as status, false as strict,
        count_if(luck > 10) / count_if(luck > 0) as score, count_if(luck > 10) as passed_cases,
        count(*) as total_cases, id('agentver', r // 10) as agent_version_id,
        left(md5(concat(s, r // 40)), 16) as evaluator_fingerprint
    from grid group by run_id, suite_id, started_at, s, r;
insert into latest_runs by name
    select suite_id, run_id, status, score, passed_cases, total_cases, started_at, completed_at
    from runs qualify started_at = max(started_at) over ();
insert into case_results by name
    select run_id, c as result_index, suite_id, case_id, case_name, tenant_id, luck > 10 as passed,
        luck > 0 as is_scored, repeat(md5(run_id || c), 6) as output_excerpt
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
    select id('step', run_id || c) as step_result_id, run_id, suite_id, 'synthetic-' || c % 3 as model,
        2000 + luck as prompt_tokens, 200 + luck as completion_tokens, luck / 5000 as cost
    from grid;
checkpoint;
"""


def build(file: Path, suites: int) -> None:
    with ApiServer(Account()) as server:
        sync(api_key=API_KEY, api_url=server.url, destination="duckdb", dataset="runtype", database=file)
    with duckdb.connect(file) as connection:
        connection.execute(f"use runtype; set variable suites = {suites}; {FILL}")


def read_whole(file: Path, view: str) -> tuple[float, int]:
    """On a new connection, so that DuckDB has nothing cached."""
    with duckdb.connect(file, read_only=True) as connection:
        started = time.perf_counter()
        rows = connection.sql(f"select * from runtype.{view}").to_arrow_table().num_rows
        return time.perf_counter() - started, rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", type=int, default=100, help="each has 10,000 case results")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    results = options.suites * RUNS_PER_SUITE * CASES_PER_SUITE
    print(f"{results:,} case results, DuckDB {duckdb.__version__}, {os.cpu_count()} cores")
    print(f"{'view':<18}{'rows':>10}{'median s':>10}{'slowest s':>11}")
    medians = []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "views.duckdb")
        build(file, options.suites)
        for view in (name for name in VIEWS if not name.startswith("_")):
            seconds, rows = zip(*(read_whole(file, view) for _ in range(options.repeats)), strict=True)
            medians.append(statistics.median(seconds))
            print(f"{view:<18}{rows[0]:>10,}{medians[-1]:>10.2f}{max(seconds):>11.2f}", flush=True)
    return int(max(medians) > TARGET_SECONDS)


if __name__ == "__main__":
    raise SystemExit(main())
