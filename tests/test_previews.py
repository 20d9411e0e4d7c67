"""The pure parts of `gate` and `compare`: a version's runs against `main`, and two sets of runs pooled."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from runtype_evals.analysis.pooling import compare_pooled
from runtype_evals.analysis.previews import CostRatio, cost_ratio, judge_preview
from runtype_evals.analysis.records import Outcome

from .support.histories import drawn, failing, passing, with_runs

HEALTHY = [[]] * 20


def columns(mask):
    return np.flatnonzero(mask).tolist()


@pytest.mark.parametrize(
    ("main", "preview", "finding", "broken"),
    [
        (HEALTHY, [[]], None, []),
        (HEALTHY, [range(5)], "regressed", range(5)),
        (HEALTHY[:2], [range(5)], "regressed", range(5)),
        (HEALTHY[:1], [range(6)], "regressed", range(6)),
        (HEALTHY, [range(20)], "collapsed", range(20)),
        (HEALTHY, [[0]], None, [0]),
        (HEALTHY, [[0], [0]], "regressed", [0]),
        (HEALTHY, [[0, 1], []], None, []),
        ([*HEALTHY, *[range(30)] * 2], [range(30)], None, []),
        ([*HEALTHY, range(8)], [range(12)], "regressed", range(8, 12)),
        ([range(10)] * 20, [range(10, 14)], "regressed", range(10, 14)),  # fixes don't pay for breaks
        ([range(8), []] * 10, [range(5)], None, []),
    ],
)
def test_a_preview_is_held_to_the_records_on_main(main, preview, finding, broken):
    judged = judge_preview(failing(40, *main), failing(40, *preview))
    assert (judged.finding, columns(judged.broken)) == (finding, list(broken))


def test_only_what_main_ran_in_the_same_way_is_judged():
    main, preview = failing(40, *HEALTHY), failing(40, range(7))
    assert not judge_preview(main, with_runs(preview, [0], strict=True)).counts.is_judged.any()
    assert not judge_preview(main.select([]), preview).counts.is_judged.any()

    preview.definitions[:, :7] = 1
    judged = judge_preview(main, preview)
    assert (judged.finding, judged.counts.is_judged.sum()) == (None, 33)


def test_a_preview_collapses_whatever_the_evaluator():
    for passes, finding in [(30, None), (20, "collapsed")]:
        preview = passing(40, passes)
        preview.gradings[:] = 1
        assert judge_preview(failing(40, *HEALTHY), preview).finding == finding


def test_no_failure_of_main_is_ever_held_against_a_preview():
    dice = np.random.default_rng(1)
    for _ in range(100):
        passed = dice.random((dice.integers(1, 12), 20)) < dice.beta(0.6, 0.2, 20)
        passed[-1] &= dice.random(20) < dice.random()
        judged = judge_preview(drawn(passed), drawn([passed[-1] | (dice.random(20) < 0.1)] * 3))
        assert judged.finding is None and not judged.broken.any()


@pytest.mark.parametrize(
    ("on_main", "costs", "expected"),
    [
        ([1, 1, 1, 1, 6], [[2, 2, 2, 2, 12], [4, 4, 4, 4, 24]], CostRatio(3, True)),
        ([1, 1, 1, 1, 6], [[1, 1, 1, 1, np.nan]], CostRatio(1, False)),
        ([1, 1, 1, 1, np.nan], [[1, 1, 1, 1, 9]], CostRatio(1, True)),
        ([1, 1, 1, np.nan, np.nan], [[1] * 5], CostRatio(1, False)),
        ([0] * 5, [[1] * 5], CostRatio(None, False)),
    ],
)
def test_an_unpriced_case_never_counts_as_cheap(on_main, costs, expected):
    main = replace(passing(5, 5, 5), costs=np.array([[100.0] * 5, on_main]))
    assert cost_ratio(main, replace(passing(5, *[5] * len(costs)), costs=np.array(costs, float))) == expected


def test_a_partly_priced_case_is_an_unpriced_one():
    preview = replace(passing(5, 5), costs=np.array([[2, 2, 2, 2, 0.1]]))
    preview.has_unpriced_steps[0, 4] = True
    assert cost_ratio(passing(5, 5), preview) == CostRatio(2, False)


def test_costs_are_those_of_the_same_cases():
    main, preview = passing(4, 4), replace(passing(4, 4), costs=np.array([[2.0, 50, 50, 0]]))
    main.outcomes[0, 1], preview.definitions[0, 2], preview.outcomes[0, 3] = (
        Outcome.ABSENT,
        1,
        Outcome.ERRORED,
    )
    assert cost_ratio(main, preview) == CostRatio(2, True)


def test_pooling_finds_broken_cases_and_blames_no_flaky_one():
    pooled = compare_pooled(failing(40, *[[0, 1], [0, 1, 2]] * 10), failing(40, *[[2], []] * 10))
    assert (pooled.verdict, pooled.changes[:4]) == ("regressed", ["regressed"] * 2 + ["unchanged"] * 2)


def test_one_broken_case_is_not_drowned_by_many_flaky_ones():
    passed = np.random.default_rng(2).random((40, 200)) < 0.5
    passed[:, 0] = np.arange(40) < 20
    before, after = drawn(passed[:20]), drawn(passed[20:])
    assert [compare_pooled(after, before).verdict, compare_pooled(before, after).verdict] == [
        *["regressed", "improved"]
    ]


def test_pooling_one_run_a_side_is_the_paired_test():
    pooled = compare_pooled(failing(20, range(2, 12)), failing(20, range(3)))
    assert pooled.p_value == pytest.approx(stats.binomtest(2, 11).pvalue)
    assert [pooled.changes.count(change) for change in ("regressed", "fixed")] == [9, 2]


def test_pooling_leaves_out_other_definitions():
    before, after = failing(5, [], [], []), failing(5, [0, 1], [0, 1])
    after.definitions[:, 0] = after.definitions[0, 1] = 1
    before.outcomes[:, [2, 4]] = after.outcomes[:, [3, 4]] = Outcome.ABSENT
    pooled = compare_pooled(after, before)

    assert pooled.changes == ["redefined", "regressed", "added", "removed", None]
    assert (pooled.counts.results.tolist(), pooled.counts.results_before.tolist()) == (
        [2, 1, 2, 0, 0],
        [3, 3, 0, 3, 0],
    )
    assert compare_pooled(with_runs(after, [0, 1], strict=True), before).verdict == "not_comparable"


def test_pooling_rarely_tells_equal_versions_apart():
    dice = np.random.default_rng(1)
    sides = [dice.random((2, 10, 30)) < dice.random(30) for _ in range(200)]
    assert sum(compare_pooled(*map(drawn, pair)).verdict != "inconclusive" for pair in sides) <= 12
