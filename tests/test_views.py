"""What each view answers, case by case, on all three warehouses."""

import re

import pytest
from pytest import approx
from scipy.stats import binomtest

from runtype_evals.demo.story import build_account, deploy_a_regression
from runtype_evals.views.catalog import PUBLIC_VIEWS
from runtype_evals.views.definitions import VIEWS

from .support.oracle import in_order


def add_suite(account, name, cases, **fields):
    suite = account.add_suite(name, **fields)
    for case in cases:
        account.add_case(suite, case)
    return suite


def numbered(count):
    return [f"case {number}" for number in range(count)]


def redeploy(account, suite):
    """As a deploy from code does: the same names under new ids."""
    for case in list(suite["cases"]):
        account.delete_case(suite, case)
        account.add_case(suite, case["name"])


def changes(warehouse, run, compared_to="previous"):
    where = f"run_id = '{run.id}' and compared_to = '{compared_to}'"
    return sorted(warehouse.query(f"select case_name, change from case_changes where {where}"))


def test_intervals_are_wilsons(api, account, warehouse):
    counts = [(17, 20), (0, 1), (1, 1), (0, 30), (30, 30), (1, 2), (150, 301)]
    for passed, total in counts:
        suite = add_suite(account, f"{passed} of {total}", [*numbered(total), "aborted"])
        account.run_suite(suite, failing=numbered(total - passed), aborted=["aborted"])
    warehouse.sync()

    for view in ("suite_health", "run_summary"):
        rows = warehouse.query(f"select passed_cases, scored_cases, score_low, score_high from {view}")
        found = {(passed, total): (low, high) for passed, total, low, high in rows}
        assert found == {
            pair: approx(tuple(binomtest(*pair).proportion_ci(method="wilson")), abs=1e-12) for pair in counts
        }
        assert found[17, 20] == approx((0.6396, 0.9476), abs=5e-5)
        assert (found[0, 30][0], found[30, 30][1]) == (0, 1)


def test_p_values_are_mcnemars_exact_ones(api, account, warehouse):
    flips = {
        (0, 0): "inconclusive",
        (0, 1): "inconclusive",
        (3, 3): "inconclusive",
        (0, 5): "inconclusive",
        (0, 6): "regressed",
        (1, 8): "regressed",
        (8, 1): "improved",
        (540, 560): "inconclusive",
        (500, 610): "regressed",
        (1100, 2): "improved",
    }
    for fixed, regressed in flips:
        names = numbered(fixed + regressed)
        suite = add_suite(account, "Flips", names or ["steady"], graders=[{"kind": "no_error"}])
        account.run_suite(suite, failing=set(names[:fixed])).steps.clear()
        account.run_suite(suite, failing=set(names[fixed:])).steps.clear()
    warehouse.sync()

    found = {(row["fixed"], row["regressed"]): row for row in warehouse.rows("select * from run_comparisons")}
    assert {pair: row["verdict"] for pair, row in found.items()} == flips
    for (fixed, regressed), row in found.items():
        expected = binomtest(fixed, fixed + regressed).pvalue if fixed + regressed else 1
        assert row["p_value"] == approx(expected, rel=1e-9, abs=1e-300)
        assert row["paired_cases"] == (fixed + regressed or 1)
        assert row["delta"] == approx((fixed - regressed) / row["paired_cases"])


def test_runs_without_scores_are_listed_but_never_compared(api, account, warehouse):
    suite = add_suite(account, "Suite", ["a", "b"])
    first = account.run_suite(suite)
    all_aborted = account.run_suite(suite, aborted=["a", "b"])
    second = account.run_suite(suite, failing=["a"])
    never_graded = account.start_run(suite)
    never_graded.status, never_graded.completed_at = "failed", account.tick()
    in_flight = account.start_run(suite)
    suite["baselineBatchExecutionId"] = all_aborted.id
    add_suite(account, "Never ran", ["c"])
    warehouse.sync()

    summary = "select run_id, score_low > 0, scored_cases, is_latest_run from run_summary order by started_at"
    assert warehouse.query(summary) == [
        (first.id, True, 2, False),
        (all_aborted.id, None, 0, False),
        (second.id, True, 2, True),
        (never_graded.id, None, None, False),
        (in_flight.id, None, None, False),
    ]
    assert warehouse.query("select run_id, other_run_id from run_comparisons") == [(second.id, first.id)]
    assert warehouse.query(
        "select scored_run_id, score, last_run_id, last_run_status from suite_health order by name"
    ) == [(None, None, None, None), (second.id, 0.5, in_flight.id, "processing")]
    assert warehouse.query("select tenant_id, passed_cases, total_cases from tenant_scores") == [(None, 1, 2)]


def test_cases_pair_by_id_and_else_by_a_unique_name(api, account, warehouse):
    deployed = add_suite(account, "Deployed", ["breaks", "heals", "twin", "twin", "aborts", "goes"])
    account.run_suite(deployed, failing=["heals"])
    edited = add_suite(account, "Edited", ["old name", "twin", "twin"])
    account.run_suite(edited)
    warehouse.sync()
    account.delete_case(deployed, deployed["cases"][-1])
    redeploy(account, deployed)
    after_deploy = account.run_suite(deployed, failing=["breaks"], aborted=["aborts"])
    edited["cases"][0]["name"] = "new name"
    account.add_case(edited, "old name")
    after_edit = account.run_suite(edited, failing=["twin", "old name"])
    warehouse.sync()

    assert changes(warehouse, after_deploy) == [
        ("breaks", "regressed"),
        ("goes", "removed"),
        ("heals", "fixed"),
        *[("twin", "added")] * 2,
        *[("twin", "removed")] * 2,
    ]
    assert changes(warehouse, after_edit) == [
        ("new name", "unchanged"),
        ("old name", "added"),
        *[("twin", "regressed")] * 2,
    ]


def test_a_changed_evaluator_makes_runs_incomparable(api, account, warehouse):
    suite = add_suite(account, "Suite", numbered(8))
    suite["baselineBatchExecutionId"] = account.run_suite(suite).id
    account.finish_run(account.start_run(suite, strict=True), failing=numbered(8))
    account.run_suite(suite, failing=numbered(8))
    suite["graders"][0]["threshold"] = 0.9
    account.run_suite(suite)
    warehouse.sync()

    assert warehouse.query("select compared_to, verdict from run_comparisons order by 1, started_at") == [
        ("baseline", "not_comparable"),
        ("baseline", "regressed"),
        ("baseline", "not_comparable"),
        *[("previous", "not_comparable")] * 3,
    ]


def test_a_failure_is_explained_by_a_gate_before_a_soft_miss(api, account, warehouse):
    graders = [{"kind": "ai", "severity": "soft"}, {"kind": "contains"}, {"kind": "ai"}]
    suite = add_suite(account, "Suite", ["a"], graders=graders)
    account.run_suite(suite)
    soft, silent, judge = account.run_suite(suite, failing=["a"]).cases[0]["outcomes"]
    soft["reasoning"], silent["passed"] = "Too long.", False
    judge |= {"passed": False, "verdict": "fail", "reasoning": "Wrong policy."}
    warehouse.sync()

    for view in ("case_changes", "case_facts"):
        reasons = warehouse.query(f"select failed_grader, reasoning from {view} where not passed")
        assert reasons == [("ai", "Wrong policy.")]


def test_a_deleted_suite_keeps_its_history_but_is_not_current(api, account, warehouse):
    account.add_suite("Stays")
    suite = add_suite(account, "Goes", ["a"])
    account.run_suite(suite)
    account.run_suite(suite, failing=["a"])
    warehouse.sync()
    account.delete_suite(suite)
    warehouse.sync()

    assert warehouse.query("select name from suite_health") == [("Stays",)]
    for view in ("run_summary", "case_facts"):
        assert warehouse.query(f"select suite_name, is_latest_run from {view}") == [("Goes", False)] * 2
    assert warehouse.query("select suite_name, regressed from run_comparisons") == [("Goes", 1)]
    for view in ("tenant_scores", "case_stability", "case_graders"):
        assert warehouse.query(f"select * from {view}") == []


def test_a_cases_own_graders_replace_the_suites(api, account, warehouse):
    suite = add_suite(account, "Suite", ["inherits"])
    account.add_case(suite, "own", graders=[{"kind": "regex"}])
    account.add_case(suite, "none", graders=[])
    warehouse.sync(history=False)

    assert warehouse.query("select case_name, grader_index, kind from case_graders order by 1, 2") == [
        ("inherits", 0, "ai"),
        ("inherits", 1, "no_error"),
        ("own", 0, "regex"),
    ]


def test_stability_follows_a_case_through_a_deploy(api, account, warehouse):
    suite = add_suite(account, "Suite", ["broken", "flaky", "healed"])
    first = account.run_suite(suite, failing=["broken", "flaky", "healed"])
    account.run_suite(suite, failing=["broken"])
    redeploy(account, suite)
    third = account.run_suite(suite, failing=["flaky"], aborted=["broken"])
    account.run_suite(suite, failing=["broken", "flaky"])
    account.add_case(suite, "new")
    warehouse.sync()

    started = dict(warehouse.query("select run_id, started_at from runs"))
    assert warehouse.query(
        "select case_name, runs, passes, flips, failing_since from case_stability order by 1"
    ) == [
        ("broken", 3, 0, 0, started[first.id]),
        ("flaky", 4, 1, 2, started[third.id]),
        ("healed", 4, 3, 1, None),
        ("new", 0, 0, 0, None),
    ]


def test_the_judge_is_held_to_human_verdicts(api, account, warehouse):
    run = account.run_suite(add_suite(account, "Suite", numbered(60)), failing=numbered(25))
    fails, passes = run.ai_outcomes()[:25], run.ai_outcomes()[25:]
    for outcomes, agreed in ((fails, 15), (passes[:25], 20)):
        for number, outcome in enumerate(outcomes):
            run.reviews[outcome["scoreId"]] = "agree" if number < agreed else "disagree"
    passes[-1]["verdict"] = "insufficient_evidence"
    run.reviews[passes[-1]["scoreId"]] = "disagree"
    warehouse.sync()

    [row] = warehouse.rows("select * from judge_agreement")
    counts = ("true_passes", "false_passes", "true_fails", "false_fails", "abstentions", "reviewed")
    assert [row[name] for name in counts] == [20, 5, 15, 10, 1, 51]
    # They agree on 70% of 50, and would on half by chance.
    assert (row["share_reviewed"], row["agreement"], row["kappa"]) == approx((51 / 60, 0.7, 0.4))


def test_cost_is_not_multiplied_by_graders_or_models(api, account, warehouse):
    run = account.run_suite(add_suite(account, "Suite", numbered(4)))
    for [step], model in zip(run.steps.values(), ["small", None, "large", "small"], strict=True):
        step |= {"totalCost": 0.25, "promptTokens": 10, "modelUsed": model}
    warehouse.sync()

    assert warehouse.query("select steps, cost, prompt_tokens, models from run_summary") == [
        (4, 1, 40, "large, small")
    ]


def test_counts_that_cannot_be_give_no_interval(api, account, warehouse):
    suite = account.add_suite("Suite")
    suite["latestRun"] = account.run_suite(suite).latest_run_answer() | {
        "score": 1,
        "passedCases": 9,
        "totalCases": 2,
    }
    warehouse.sync(history=False)

    assert warehouse.query("select score, score_low, score_high from suite_health") == [(1, None, None)]


def test_every_view_gives_the_same_rows_on_all_three(api, db, postgres, snowflake):
    api.account = build_account()
    deploy_a_regression(api.account)

    def rounded(row):
        return {name: round(float(x), 9) if type(x) in (int, float) else x for name, x in row.items()}

    def read(warehouse):
        warehouse.sync()
        return {
            view: in_order(map(rounded, warehouse.rows(f"select * from {view}")))
            for view in PUBLIC_VIEWS
            if view != "sync_backlog"
        }

    expected = read(db)
    assert all(expected.values())
    assert read(postgres) == expected
    assert read(snowflake) == expected


@pytest.mark.parametrize("history", [True, False])
def test_snowflake_gets_only_sql_that_it_documents(api, snowflake, history):
    """The emulator would also run what only DuckDB has."""
    functions = "abs cast coalesce count exp lag lead listagg ln max min nullif row_number sqrt sum"
    snowflake.sync(history=history)

    views = [text for text in snowflake.statements if text.startswith("create or replace view")]
    text = re.sub("--.*", "", "\n".join(views))
    assert len(views) == (len(VIEWS) if history else 2)
    assert all(" copy grants as " in view for view in views)
    assert set(re.findall(r"(\w+)\(", text)) <= set(functions.split())
    assert not re.search(r"\b(filter|window|materialized|is (not )?(true|false))\b", text)
