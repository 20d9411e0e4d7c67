"""Histories in which the latest run on `main`, or of a preview, is not the whole truth."""

import pytest

from runtype_evals import compare, gate

from .support.changes import redeploy
from .support.gates import CASES, add_suite, outcomes, synced_once


def build(account):
    def healthy(name):
        suite = add_suite(account, name, agentId=name)
        deploy(suite, 1)
        for _ in range(6):
            run(suite)
        return suite

    def run(suite, version=1, failing=(), **options):
        return account.run_suite(suite, failing, version=f"{suite['name']} {version}", **options)

    def deploy(suite, version, **options):
        account.deploy(f"{suite['name']} {version}", agent_id=suite["agentId"], **options)

    for name, results in (("good", {}), ("bad", {"failing": CASES[:8]}), ("cut", {"aborted": CASES[:18]})):
        run(suite := healthy(name), 2, alias="pr", **results)
        deploy(suite, 2)

    suite = healthy("rollback")
    for version, failing in ((2, CASES[:8]), (3, ())):
        deploy(suite, version)
        run(suite, version, failing)
    deploy(suite, 2, action="rollback")

    suite = healthy("quiet")
    for _ in range(3):
        run(suite, 2, CASES[:1], alias="pr")
    deploy(suite, 2)
    run(suite, 2, CASES[:1])

    suite = healthy("strict")
    for _ in range(3):
        run(suite, strict=True)
    run(suite, 2, CASES[:8], alias="pr", strict=True)
    run(suite, 2, alias="pr")

    for name, failing in (("pinned fix", ()), ("pinned break", CASES[:8])):
        run(suite := healthy(name), 1, CASES[:8])
        suite["baselineBatchExecutionId"] = run(suite, 2, failing, alias="pr").id

    run(suite := healthy("retried"), 2, alias="pr", errored=CASES)
    run(suite, 2, CASES[:1], alias="pr")

    redeploy(account, suite := healthy("from code"))
    run(suite, 2, CASES[:7], alias="pr")

    untimed = run(healthy("untimed"), 1, CASES[:8])
    queued = account.start_run(healthy("queued"), "queued 1")
    for late in (untimed, queued):
        late.scores_answer = late.scores_answer().copy
        late.started_at = late.completed_at = None


synced = synced_once(build)


@pytest.mark.parametrize(
    ("suite", "version", "expected"),
    [
        ("good", None, ("passed",)),
        ("bad", None, ("unknown", "untested_deploy")),
        ("cut", None, ("unknown", "untested_deploy")),
        ("rollback", None, ("unknown", "untested_deploy")),
        ("pinned fix", None, ("failed", "regressed")),
        ("pinned break", None, ("passed",)),
        ("untimed", None, ("failed", "regressed")),
        ("queued", None, ("unknown", "in_flight")),
        ("quiet", "quiet 2", ("failed", "regressed")),
        ("retried", "retried 2", ("passed",)),
        ("strict", "strict 2", ("failed", "regressed")),
    ],
)
def test_the_gate_looks_past_the_latest_run(synced, suite, version, expected):
    assert outcomes(gate(suite_ids=suite, agent_version_id=version, **synced.at)) == {suite: expected}


def test_the_gate_says_when_a_broken_case_may_have_been_edited(synced):
    replaced, kept = (
        gate(suite_ids=name, alias="pr", **synced.at).suites[0] for name in ("from code", "bad")
    )
    assert "one that you edited counts as broken" in replaced.notes[0]
    assert kept.notes == []


def test_compare_calls_no_aborted_case_removed(synced):
    found = compare("cut 1", "cut 2", **synced.at)
    assert [case["change"] for case in found.cases] == ["unchanged"] * 2
    assert found.pooled[0]["removed"] == 0


def test_compare_blames_no_version_for_an_outage_that_is_over(synced):
    [pooled] = compare("retried 1", "retried 2", **synced.at).pooled
    assert (pooled["verdict"], pooled["regressed"]) == ("inconclusive", 1)


def test_a_team_that_serves_the_saved_agent_needs_no_live_alias(api, account, db):
    suite = add_suite(account, "Suite")
    account.run_suite(suite).version |= {"agentTargetAlias": None, "agentTargetResolution": "legacy-live-row"}
    account.run_suite(suite, alias="pr-1", version="agentver_2")

    assert db.sync().problems == []
    assert (gate().exit_code, gate(alias="pr-1").exit_code) == (0, 0)
    db.sync(live_alias="typo")
    assert gate().exit_code == 3
