"""A small account, and each kind of change that can happen to it. None moves a suite's `updatedAt`."""


def populate(account):
    """Returns the first of two suites. It has three cases, two runs, a review and a warning."""
    suite = account.add_suite("Refunds", identityDefaults={"tenant": {"id": "tenant_default"}})
    account.add_case(suite, "late refund", "tenant_a", expected={"text": "No."}, notes="Tricky.")
    account.add_case(
        suite, "early refund", graders=[{"kind": "contains", "value": "yes", "severity": "soft"}]
    )
    account.add_case(suite, "double charge", "tenant_b")
    suite["warnings"] = [
        {"code": "AGENT_NOT_DEPLOYED", "message": "No live version.", "agentId": "agent_support"}
    ]
    review(account.run_suite(suite, failing=["late refund"]), "agree")
    account.run_suite(suite, aborted=["double charge"])
    other = account.add_suite("Triage", flowId="flow_triage", targetName="Triage flow")
    account.add_case(other, "outage")
    return suite


def add_suites(account, count, runs=0):
    suites = [account.add_suite(f"Suite {number}") for number in range(count)]
    for suite in suites:
        account.add_case(suite, "only case", "tenant_a")
        for _ in range(runs):
            account.run_suite(suite)
    return suites


def review(run, verdict, position=0):
    score_id = run.ai_outcomes()[position]["scoreId"]
    run.reviews.pop(score_id, None)
    run.reviews |= {score_id: verdict} if verdict else {}


def delete_all_cases(account, suite):
    for case in list(suite["cases"]):
        account.delete_case(suite, case)


def redeploy(account, suite):
    """A deploy from code: the same names with new ids."""
    cases = list(suite["cases"])
    delete_all_cases(account, suite)
    for case in cases:
        account.add_case(suite, case["name"], input=case["input"])


def reveal_old_suite(account, suite):
    old = account.add_suite("Old", createdAt="2020-01-01T00:00:00Z", updatedAt="2020-01-01T00:00:00Z")
    account.add_case(old, "old case", createdAt="2020-01-01T00:00:00Z", updatedAt="2020-01-01T00:00:00Z")


CHANGES = {
    "case edited": lambda account, suite: suite["cases"][0].update(name="edited", updatedAt=account.tick()),
    "case edited silently": lambda account, suite: suite["cases"][0].update(expected={"text": "Yes."}),
    "case added": lambda account, suite: account.add_case(suite, "new"),
    "override cleared": lambda account, suite: suite["cases"][1].update(graders=None),
    "override emptied": lambda account, suite: suite["cases"][1].update(graders=[]),
    "case deleted": lambda account, suite: account.delete_case(suite, suite["cases"][-1]),
    "run finished": lambda account, suite: account.run_suite(suite),
    "run started": lambda account, suite: account.start_run(suite),
    "verdict reviewed": lambda account, suite: review(account.runs_of(suite["id"])[0], "disagree", 1),
    "review cleared": lambda account, suite: review(account.runs_of(suite["id"])[0], None),
    "warning raised": lambda account, suite: suite["warnings"].append({"code": "NEW", "message": "New."}),
    "warning cleared": lambda account, suite: suite.pop("warnings"),
    "default tenant changed": lambda account, suite: suite.update(
        identityDefaults={"tenant": {"id": "other"}}
    ),
    "graders emptied": lambda account, suite: suite.update(graders=[]),
    "target deleted": lambda account, suite: suite.update(targetName=None, agentId=None),
    "cases replaced": redeploy,
    "all cases deleted": delete_all_cases,
    "old suite newly visible": reveal_old_suite,
    "suite deleted": lambda account, suite: account.delete_suite(suite),
}
