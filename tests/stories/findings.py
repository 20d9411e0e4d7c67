"""When a finding opens, and when it ends."""

from ..support.stories import add_suite, numbered, run_all

# Cases, the failures in each run, and the findings after the last.
HISTORIES = [
    (40, [0, 2, 4], []),
    (40, [0, 2, 4, 6], ["regressed"]),  # a slow slide
    (40, [*range(0, 34, 2)], ["regressed"]),  # it goes on for more than ten runs
    (20, [0, 12, 12], ["collapsed", "regressed"]),
    (20, [0, 12, 7], ["regressed"]),
    (20, [0, 12, 1], []),
    (20, [0, *[7] * 10], ["regressed"]),
    (20, [0, *[7] * 11], []),  # ten more runs
    (20, [*[0] * 10, *[7] * 11], []),
    (5, [0, 5], ["collapsed"]),
    (5, [0, *[5] * 10], ["collapsed"]),
    (4, [0, 2], []),  # by half, but only two broke
    (7, [0, 3], []),  # three broke, but not by half
]


def story_findings_open_and_end(account):
    suites = [add_suite(account, cases, graders=[{"kind": "no_error"}]) for cases, *_ in HISTORIES]
    for suite, (_, failures, _) in zip(suites, HISTORIES, strict=True):
        for run in run_all(account, suite, failures):
            run.steps.clear()
    answers = yield

    assert [
        (*one[:2], answers.findings(suite)) for suite, one in zip(suites, HISTORIES, strict=True)
    ] == HISTORIES


def story_an_open_finding_names_the_run_that_raised_it(account):
    suite = add_suite(account, 20)
    good, bad, _ = run_all(account, suite, [0, 8, 8])
    answers = yield

    [started_at] = answers.of("run_summary", suite, "started_at", run_id=bad.id)
    found = answers.of("suite_findings", suite, "run_id other_run_id since", finding="regressed")
    assert found == [(bad.id, good.id, started_at)]


def run_two_cases(account, suite):
    for case in suite["cases"][:-2]:
        case["enabled"] = False
    account.run_suite(suite)
    for case in suite["cases"]:
        case["enabled"] = True


def story_a_small_or_strict_run_neither_hides_nor_ends_a_finding(account):
    suites = small_between, strict_between, small_after, strict_after = [
        add_suite(account, 40) for _ in range(4)
    ]
    for suite in suites:
        account.run_suite(suite, numbered(10))
    run_two_cases(account, small_between)
    account.run_suite(strict_between, numbered(12), strict=True)
    for suite in suites:
        account.run_suite(suite, numbered(24))
    run_two_cases(account, small_after)
    account.run_suite(strict_after, strict=True)
    answers = yield

    assert [answers.findings(suite) for suite in suites] == [["regressed"]] * 4


def story_a_small_run_hides_no_collapse(account):
    suite = add_suite(account, 5)
    account.run_suite(suite)
    run_two_cases(account, suite)
    account.run_suite(suite, numbered(5))
    answers = yield

    assert answers.findings(suite) == ["collapsed"]


def story_pinning_a_baseline_accepts_a_drop(account):
    accepted, before, broken_again = [add_suite(account, 30) for _ in range(3)]
    accepted["baselineBatchExecutionId"] = run_all(account, accepted, [0, 7, 7, 7])[2].id
    before["baselineBatchExecutionId"] = run_all(account, before, [0, 7, 7])[0].id
    broken_again["baselineBatchExecutionId"] = run_all(account, broken_again, [0, 7, 10, 13])[1].id
    answers = yield

    assert [answers.findings(one) for one in (accepted, before, broken_again)] == [
        [],
        ["regressed"],
        ["regressed"],
    ]


def story_a_collapse_counts_whatever_the_evaluator(account):
    suite = add_suite(account, 10)
    account.run_suite(suite)
    suite["graders"] = [{"kind": "regex"}]
    account.run_suite(suite, numbered(8))
    answers = yield

    assert answers.of("run_comparisons", suite, "verdict") == ["not_comparable"]
    assert answers.findings(suite) == ["collapsed"]


def story_a_fixed_repeat_does_not_mask_a_regression(account):
    """The counts fall by only five, yet eight cases broke against one."""
    suite = add_suite(account, 30)
    suite["cases"] += [suite["cases"][-1]] * 2
    account.run_suite(suite, ["case 29"])
    account.run_suite(suite, numbered(8))
    del suite["cases"][-2:]
    answers = yield

    assert answers.findings(suite) == ["regressed"]


def story_the_lesser_findings(account):
    crashed, aborted, nearly_whole, warned = [add_suite(account, 5) for _ in range(4)]
    good = account.run_suite(crashed, numbered(1))
    (failed := account.start_run(crashed)).status = "cancelled"
    account.run_suite(aborted)
    account.run_suite(aborted, aborted=numbered(5))
    account.run_suite(nearly_whole, aborted=numbered(1))
    warned["warnings"] = [{"code": "AGENT_NOT_DEPLOYED", "message": "No live version."}]
    answers = yield

    assert answers.of("suite_findings", crashed, "priority finding severity run_id") == [
        (4, "run_failed", "warning", failed.id),
        (7, "failing_cases", "info", good.id),
    ]
    assert answers.of("suite_findings", aborted, "message") == ["The last run scored only 0 of its 5 cases."]
    assert answers.findings(nearly_whole) == []
    assert answers.of("suite_findings", warned, "finding message") == [
        ("never_ran", "This suite has never run."),
        ("suite_warning", "No live version."),
    ]
