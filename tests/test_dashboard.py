"""What the dashboard's three levels say about one eventful account. These need no browser."""

from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from runtype_evals.dashboard.charts import run_charts
from runtype_evals.dashboard.content import Part, split_expected, split_input
from runtype_evals.dashboard.formats import dollars, duration
from runtype_evals.demo.account import Account
from runtype_evals.demo.server import API_KEY, ApiServer

from .support.dashboard_pages import Dashboard
from .support.warehouses import DuckDb

NAMES = [f"case {number:02}" for number in range(12)]
LONG = "A very long name " * 12
CONVERSATION = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Where is my refund?"}]},
]


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """Two syncs, with renames, edits, a deploy and a deletion between them."""
    account = Account(start=datetime(2026, 3, 4, 9, tzinfo=UTC))
    main = account.add_suite("Old name")
    cases = [account.add_case(main, name, f"tenant {n % 2}") for n, name in enumerate(NAMES)]
    cases[0] |= {
        "input": {"messages": CONVERSATION, "variables": {"order": 7}},
        "expected": {"text": "Soon."},
    }
    runs = [account.run_suite(main, failing=NAMES[10 + n % 2 :]) for n in range(3)]

    twins = [account.add_suite("Default suite", targetName=target) for target in ("A", "B", "B")]
    for ending in ("one", "two"):
        account.add_suite(LONG + ending)
    account.add_suite("Warned", warnings=[{"code": "AGENT_NOT_DEPLOYED", "message": "Deploy the agent."}])
    big = account.add_suite("Big")
    for number in range(400):
        account.add_case(big, f"big {number}", "tenant 1")
    account.run_suite(big, failing=["big 0"])
    account.start_run(big)

    deployed, deleted = account.add_suite("Deployed"), account.add_suite("Deleted")
    old = account.add_case(deployed, "kept")
    account.add_case(deleted, "orphan")
    account.run_suite(deployed, failing=["kept"])
    account.run_suite(deleted, failing=["orphan"])
    odd = account.add_suite("Odd", id="a b&c=d#e%s")
    doubles = [account.add_case(odd, name) for name in ("double", "double", "lost")]
    account.run_suite(odd, failing=["double", "lost"])
    account.delete_case(odd, doubles[2])

    database = DuckDb(tmp_path_factory.mktemp("dashboard") / "story.duckdb")
    with ApiServer(account) as server:
        database.sync(api_key=API_KEY, api_url=server.url)
        main["name"], cases[1]["name"] = "Refunds", "renamed"
        cases[9] |= {"expected": {"text": "New."}, "updatedAt": account.tick()}
        broken = [*NAMES[:8], "renamed", NAMES[11]]
        runs.append(account.run_suite(main, broken, errored=[NAMES[8]], version="agentver_2"))
        runs.append(account.run_suite(main, alias="preview"))
        runs[3].reviews[runs[3].ai_outcomes()[0]["scoreId"]] = "disagree"
        deployed["cases"] = []
        new = account.add_case(deployed, "kept")
        account.run_suite(deployed)
        account.delete_suite(deleted)
        database.sync(api_key=API_KEY, api_url=server.url, recheck_after=0)
    pages = Dashboard(database)
    return SimpleNamespace(**locals())


def suite_rows(page):
    return {row.all("a")[0].text: row for row in page.one("#suites").all(".suite")}


def test_the_overview_lists_the_findings_in_their_order(story):
    page = story.pages.open()

    listed = [
        row.texts("span")[-1] for suite in page.one("#suites").all(".findings") for row in suite.all("li")
    ]
    findings = story.database.query(
        "select message, suite_id from suite_findings order by priority, suite_name, suite_id"
    )
    suites = list(dict.fromkeys(suite_id for _, suite_id in findings))
    in_order = [message for message, _ in sorted(findings, key=lambda finding: suites.index(finding[1]))]
    assert [message for message in listed if message != "A run is in flight."] == in_order
    rows = suite_rows(page)
    assert (next(iter(rows)), list(rows)[-1]) == ("Refunds", "Deployed")
    assert "Deploy the agent." in rows["Warned"].text
    assert rows["Big"].one(".score").text == "99% 399 of 400"
    assert "Running" in rows["Big"].text
    assert page.one("#tenants").texts("li") == [
        "tenant 1 6 of 406 fail Refunds Big",
        "tenant 0 4 of 5 fail Refunds",
    ]


def test_suites_with_like_names_can_be_told_apart_and_searched(story):
    def found(query):
        return [row.all("div")[0].text for row in story.pages.open(q=query).one("#suites").all(".suite")]

    assert sorted(found("DEFAULT suite")) == sorted(
        ["Default suite Agent: A", *(f"Default suite Agent: B · {twin['id']}" for twin in story.twins[1:])]
    )
    assert found("long two") == [f"{LONG}two Agent: Support agent"]
    assert [row.split()[0] for row in found("critical")] == ["Refunds"]
    assert [row.split()[0] for row in found("tenant 1")] == ["Refunds", "Big"]
    assert [row.split()[0] for row in found("tenant 0")] == ["Refunds"]
    assert "No suite matches." in story.pages.open(q="nothing like it").text


def test_a_suite_shows_every_failing_case_and_why(story):
    page = story.pages.open(suite_rows(story.pages.open())["Refunds"].link("Refunds"))

    assert page.one("h1").text == "Refunds"
    failing = {row.one("a").text: row.text for row in page.one("#failing").all("li")}
    assert list(failing) == [NAMES[0], "renamed", *NAMES[2:9], NAMES[11]]
    assert "new in this run The reply sends the customer elsewhere" in failing[NAMES[0]]
    assert "since 2026-03-04" in failing[NAMES[11]]
    assert "to the policy service timed out" in failing[NAMES[8]]
    assert "No reasoning" not in page.text
    assert page.one("#causes").texts("li") == [
        "Grader: The answer is correct and follows company policy. 9 cases",
        "Error: Request # to the policy service timed out after # ms. 1 case",
    ]
    assert page.one("#tools").texts("li") == ["search_policy 1 case"]
    assert page.one("#tenants").texts("li") == ["(no tenant) 0 of 1", "tenant 1 1 of 6", "tenant 0 1 of 5"]
    assert page.one("#flaky").texts("tr")[1:] == [f"{NAMES[10]} 3 2 of 4"]
    assert "Grader 1 current 0% of 1 0 1" in page.one("#judges").text


def test_the_charts_set_experiments_apart_and_date_their_axis(story):
    page = story.pages.open("/suite", id=story.main["id"])

    score = page.one("#score").one(".chart")
    assert [point.text[:3] for point in score.all(".followed")] == ["83%", "92%", "83%", "17%"]
    assert score.one(".experiment-0").text.startswith("100% · alias:preview")
    assert score.one(".version").text == "New agent version: agentver_2"
    assert len(score.one("polyline").attributes["points"].split()) == 4
    for name in ("#score", "#cost", "#latency"):
        ticks = page.one(name).texts(".when")
        assert len(ticks) >= 2
        assert all(tick.startswith("Mar 4 09:") and tick.endswith(" UTC") for tick in ticks)


def test_any_two_runs_can_be_compared(story):
    def compare(**runs):
        ids = {name: run if isinstance(run, str) else story.runs[run].id for name, run in runs.items()}
        return story.pages.open("/suite", id=story.main["id"], **ids).one("#compare")

    latest = compare()
    assert "A regression. Of 11 paired cases, 9 regressed and 1 was fixed (p = 0.021)" in latest.text
    assert [len(group.all("li")) for group in latest.all(".group")] == [9, 1, 1]
    assert "to the policy service timed out" in latest.text
    assert "An improvement. Of 12 paired cases, 0 regressed and 10 were fixed" in compare(run=4).text
    assert "Inconclusive. Of 12 paired cases, 1 regressed" in compare(run=0, other=1).text
    assert "Choose two different runs" in compare(run=1, other=1).text
    assert "No earlier run" in compare(run=0).text
    assert "no scored run with the id batch_gone" in compare(run="batch_gone").text


def test_a_case_shows_its_conversation_verdicts_and_every_result(story):
    page = story.pages.open(story.pages.open("/suite", id=story.main["id"]).link(NAMES[0]))

    assert page.one("h1").text == NAMES[0]
    assert page.texts(".turn") == ["system Be brief.", "user Where is my refund?"]
    assert '"order": 7' in page.one("#input").text
    assert page.one("#expected").text == "Expected Soon."
    assert "I can't help with that here." in page.one("#output").text
    judge, no_error = page.one("#verdicts").texts("li")
    assert judge.startswith("Failed ai grader 1")
    assert "follows company policy. The reply sends the customer elsewhere" in judge
    assert "A reviewer disagreed." in judge
    assert no_error == "Passed no_error grader 2 · gate"
    assert page.one("#results").texts(".badge") == ["Passed", "Failed", "Passed", "Passed", "Passed"]

    earlier = story.pages.open(page.one(".strip").all("a")[0].attributes["href"])
    assert earlier.one("#output").text.endswith("Soon.")
    assert "not the suite's last scored run" in earlier.text


def test_a_case_shows_its_error_tool_calls_and_edits(story):
    def case(number, **more):
        return story.pages.open("/case", suite=story.main["id"], id=story.cases[number]["id"], **more)

    assert "to the policy service timed out" in case(8).one("#error").text
    assert case(8).one("#tool-calls").one("li").text.startswith("Failed search_policy Answer · 30 s Request")
    assert case(1).one("h1").text == "renamed"
    assert len(case(1).one(".strip").all("a")) == 5
    assert case(1).one("#edits").one("li").text.startswith("By 20")  # `updatedAt` didn't move
    edit = case(9).one("#edits").one("li").text
    assert edit.startswith("2026-03-04 09:")
    assert edit.endswith('expected value Before Not set After { "text": "New." }')
    assert (len(case(9).all("#edited")), len(case(9, run=story.runs[0].id).all("#edited"))) == (0, 1)


def test_addresses_outlive_deploys_and_deletions(story):
    old = story.pages.open("/case", suite=story.deployed["id"], id=story.old["id"])
    new = story.pages.open(old.link("Open the one that has its name now."))
    assert story.new["id"] in new.one(".lead").text
    assert new.one("#results").texts(".badge") == ["Passed", "Failed"]

    deleted = story.pages.open("/suite", id=story.deleted["id"])
    assert deleted.one("h1").text == "Deleted"
    assert "was deleted in Runtype" in deleted.text
    assert "Failed" in story.pages.open(deleted.link("orphan")).one("#result").text


def test_cases_without_an_id_or_a_name_of_their_own(story):
    suite = story.pages.open(suite_rows(story.pages.open())["Odd"].link("Odd"))

    lost, double = (story.pages.open(suite.link(name)) for name in ("lost", "double"))

    assert lost.one("h1").text == "lost"
    assert lost.one(".lead").text.startswith("A case without an id")
    assert double.one("#results").texts(".badge") == ["Failed"]
    assert "fits no single case" in double.one("#tool-calls").text


def test_an_unknown_address_gets_a_clear_page(story):
    suite, run = story.main["id"], story.runs[0].id
    for path, query, heading in [
        ("/suite", {"id": "evsuite_gone"}, "No such suite"),
        ("/suite", {"id": "'\0%s{x}"}, "No such suite"),
        ("/suite", {}, "No such suite"),
        ("/case", {"suite": suite, "id": "evcase_gone"}, "No such case"),
        ("/case", {"suite": suite, "id": story.new["id"]}, "No such case"),
        ("/case", {"suite": suite, "run": run, "result": "99"}, "No such case"),
        ("/case", {"suite": suite, "run": run, "result": "²"}, "No such case"),
        ("/elsewhere", {}, "No such page"),
    ]:
        page = story.pages.open(path, 404, **query)
        assert (page.one("h1").text, page.link("See all suites")) == (heading, "/")
    unrun = story.pages.open("/case", suite=suite, id=story.cases[0]["id"], run="batch_gone")
    assert "no result in a run with the id batch_gone" in unrun.text


def test_only_this_machines_names_are_answered(story):
    assert story.pages.request("GET", "/", headers={"host": "localhost:9000"}).status_code == 200
    assert story.pages.request("GET", "/", headers={"host": "elsewhere.invalid"}).status_code == 400


@pytest.mark.parametrize("kind", ["postgres", pytest.param("snowflake", marks=pytest.mark.slow)])
def test_all_three_levels_on_the_servers(api, account, kind, request):
    warehouse = request.getfixturevalue(kind)
    suite = account.add_suite("Suite")
    for name in NAMES[:7]:
        account.add_case(suite, name, "tenant", expected={"json": {"total": 10**20 + 1}})
    account.run_suite(suite)
    account.run_suite(suite, failing=NAMES[1:7], errored=NAMES[:1])
    warehouse.sync()
    pages = Dashboard(warehouse)

    overview = pages.open()
    page = pages.open(suite_rows(overview)["Suite"].link("Suite"))
    case = pages.open(page.link(NAMES[0]))

    assert overview.one("#tenants").one("li").text == "tenant 7 of 7 fail Suite"
    assert "7 cases broke" in page.one("#findings").text
    assert "Of 7 paired cases, 7 regressed" in page.one("#verdict").text
    assert case.one(".turn").text == f"user {NAMES[0]}"
    assert "search_policy" in case.one("#tool-calls").text
    assert '"total": 100000000000000000001' in case.one("#expected").text
    assert pages.open("/suite", 404, id="\0").one("h1").text == "No such suite"


def test_content_of_any_shape_is_shown_exactly():
    call = '{"role": "assistant", "content": "Wait.", "calls": [0.10000000000000000001]}'
    messages, rest = split_input(f'{{"messages": [{call}, 3], "record": "r"}}')

    assert [message.role for message in messages] == ["assistant", "message"]
    said, calls = messages[0].parts
    assert (said.text, "".join(calls.text.split())) == ("Wait.", '{"calls":[0.10000000000000000001]}')
    assert rest == [Part("record", "r")]
    assert split_input('{"messages": "hello"}') == ([], [Part("messages", "hello")])
    assert split_input('"hello"') == split_input("hello") == ([], [Part("", "hello")])
    assert split_expected("{}") == [Part("", "{}", is_json=True)]
    assert split_expected(None) == []


def test_small_figures_never_round_to_nothing():
    assert list(map(dollars, [0, 0.00004, 0.0123, 0.0999, 1234.5])) == [
        *("$0.00", "$0.00004", "$0.012", "$0.10", "$1,234.50")
    ]
    assert [duration(ms).split() for ms in (0, 250, 2440)] == [["0", "s"], ["250", "ms"], ["2.4", "s"]]


@pytest.mark.parametrize("seconds", [0, 1, 200, 5000, 86_400, 10**6, 10**7, 10**9])
def test_any_span_of_time_has_ticks_that_differ(seconds):
    run = dict.fromkeys(["score_low", "cost", "step_duration_ms", "evaluator_fingerprint", "strict"])
    run |= {"run_id": "run", "score": 1, "track": "main", "agent_version_id": None}
    starts = [datetime.fromtimestamp(1_700_000_123 + offset, UTC) for offset in (0, seconds)]

    ticks = run_charts([run | {"started_at": at} for at in starts], "main", None)["score"].x_ticks

    assert 1 <= len({tick[1:] for tick in ticks}) == len(ticks) <= 4
    assert all(0 < x < 100 for x, _, _ in ticks)
