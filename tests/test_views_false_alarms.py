"""How often unchanged, flaky suites raise a critical finding. `pytest -s` shows the rates."""

import random

import pyarrow as pa
import pytest

RUNS = 11  # so that the last one has both references
SUITES = 1000
# Cases in a suite, and the range of their chances of passing.
SHAPES = [(10, 0.5, 1), (20, 0.5, 0.5), (40, 0.5, 0.5)]
FILL = """
    use runtype;
    insert into case_results by name
        select suite_id, suite_id || '/' || run as run_id, number as result_index, number::varchar as case_id,
            number::varchar as case_name, passed, true as is_scored
        from simulated;
    insert into runs by name
        select suite_id, suite_id || '/' || run as run_id, to_timestamp(run) as started_at,
            avg(passed::integer) as score, count_if(passed) as passed_cases, count(*) as total_cases,
            'same' as case_manifest_hash
        from simulated group by suite_id, run;
    insert into suites by name select distinct suite_id from runs;
"""


@pytest.mark.slow
def test_at_most_one_run_in_twenty_raises_a_false_alarm(api, db):
    db.sync()
    dice, rows = random.Random(11), []
    for cases, low, high in SHAPES:
        for suite in range(SUITES):
            for number in range(cases):
                chance = dice.uniform(low, high)
                rows += [(f"{cases}:{suite}", run, number, dice.random() < chance) for run in range(RUNS)]
    simulated = pa.table(list(zip(*rows, strict=True)), names=["suite_id", "run", "number", "passed"])
    with db.connect() as connection:
        connection.register("simulated", simulated)
        connection.execute(FILL)

    # A finding that the last run raised is hidden by an older one that is open, so this counts both.
    alarms = dict(
        db.query("""
            select split_part(suite_id, ':', 1)::integer as cases, count(distinct suite_id)
            from suite_findings where severity = 'critical' group by cases
        """)
    )
    rates = {cases: alarms[cases] / SUITES for cases, *_ in SHAPES}
    print(rates)
    assert all(0 < rate <= 0.05 for rate in rates.values()), rates
