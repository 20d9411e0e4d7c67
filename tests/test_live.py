"""Reads a real account: `RUNTYPE_API_KEY=... pytest -m live`. Only GET, into a temporary DuckDB file."""

import pytest

from .conftest import LIVE_SETTINGS

pytestmark = pytest.mark.live

SUITES = 3  # a sample, to spare the key's hourly limit


@pytest.fixture(autouse=True)
def real_key(monkeypatch):
    if not LIVE_SETTINGS.get("RUNTYPE_API_KEY"):
        pytest.fail("Set RUNTYPE_API_KEY to run the live test.", pytrace=False)
    for name, value in LIVE_SETTINGS.items():
        monkeypatch.setenv(name, value)


def test_a_real_account_loads_without_problems_and_adds_up(db):
    """A run that starts or ends between the two last syncs fails this test; run it again."""
    assert db.sync(history=False).problems == []
    assert (
        db.query(
            "select suite_id from suites where case_count <> "
            "(select count(*) from cases where cases.suite_id = suites.suite_id)"
        )
        == []
    )

    scored = db.query(f"select suite_id from latest_runs where score is not null order by 1 limit {SUITES}")
    if not scored:
        pytest.skip("The suites loaded, but none has a scored run to check the history with.")
    sample = [suite_id for (suite_id,) in scored]
    assert db.sync(suite_ids=sample).problems == []
    totals = db.query(
        "select passed_cases, "
        "(select count(*) from case_results r where r.run_id = latest_runs.run_id and r.passed) "
        "from latest_runs where score is not null and run_id in (select run_id from runs)"
    )
    assert len(totals) == len(sample)
    assert all(said == counted for said, counted in totals), totals

    assert not any(db.sync(suite_ids=sample).rows.values())
