"""The way in: the overview, an incident and a tenant. These need no browser."""

import pytest

from .support.dashboard_pages import Dashboard
from .support.dashboard_story import LONG, MARKUP, NAMES


def suite_rows(page):
    return {row.one(".row-link").text: row for row in page.one("#suites").all(".suite")}


def test_the_overview_leads_with_open_incidents_worst_first(story):
    page = story.pages.open()

    assert [section.attributes["id"] for section in page.all("section")] == ["incidents", "suites", "tenants"]
    incidents = page.all(".open-incident")
    assert [row.one(".strong").text for row in incidents] == [MARKUP, "Refunds", "Errors"]
    assert "with v2 “shorter” · tenant 0 · tenant 1" in incidents[1].text
    assert "6 cases broke, 6 of them with an error" in incidents[2].text
    assert story.pages.open(incidents[1].link("Refunds")).one("h1").text == "9 cases broke in Refunds"


def test_suites_follow_their_findings_and_a_dead_one_stands_out(story):
    rows = suite_rows(story.pages.open())

    priorities = dict(story.database.query("select suite_name, min(priority) from suite_findings group by 1"))
    in_order = [priorities.get(title.partition(" · ")[0], float("inf")) for title in rows]
    assert in_order == sorted(in_order)
    assert list(rows).index("Never worked") < list(rows).index("Warned") < list(rows).index("Big")
    tones = [rows[title].one(".badge").attributes["class"] for title in ("Never worked", "Big")]
    assert tones == ["badge warning", "badge info"]
    assert rows["Big"].one(".score").text == "99% 399 of 400"
    assert "Deploy the agent." in rows["Warned"].text
    assert "The latest run failed. No credit left." in rows["Failed"].text
    assert "Deleted" not in rows


def test_a_suite_that_was_never_read_has_its_listed_name(story):
    page = story.pages.open()

    row = suite_rows(page)["Unreadable suite"]

    assert "could not be read yet" in row.text
    assert "could not be read yet" in story.pages.open(row.link("Unreadable suite")).one("#findings").text
    assert page.one("#sync-problems").link("Unreadable suite") == row.link("Unreadable suite")


def test_a_search_tells_like_names_apart_and_finds_only_what_fits(story):
    def found(query):
        return list(suite_rows(story.pages.open(q=query)))

    assert sorted(found("DEFAULT suite")) == sorted(
        ["Default suite · A", *(f"Default suite · B · {twin['id']}" for twin in story.twins[1:])]
    )
    assert found("long two") == [f"{LONG}two"]
    assert found("critical") == [MARKUP, "Refunds", "Errors"]
    assert found("run failed") == ["Unreadable run", "Failed"]  # the first says "its latest run failed"
    assert found("deploy the agent") == ["Warned"]
    assert "No suite matches." in story.pages.open(q="nothing like it").text


def test_a_search_for_a_tenant_finds_that_tenant_first(story):
    def first(query):
        return story.pages.open(q=query).all("section")[0].texts("li")

    assert first("Tenant 1") == ["tenant 1 6 of 406 fail Refunds, Big"]
    assert first("tenant 10") == ["tenant 10 No failing case"]
    assert first("hidden") == ["hidden tenant Unknown"]
    assert list(suite_rows(story.pages.open(q="unlucky tenant"))) == ["Never worked"]


def test_an_incident_shows_what_began_it_and_whom_it_hits(story):
    page = story.incident("Refunds")

    assert page.one("#changed").texts(".changed") == ["Version v1 v2 “shorter”"]
    assert page.one("#deployment").text.startswith("v2 “shorter” was deployed on live at 2026-03-0")
    assert page.one("#notes").text.endswith("Cut the examples.")
    assert page.one("#tenants").texts("li") == ["tenant 0 5 of 5 still fail", "tenant 1 4 of 4 still fail"]
    cases = {row.one(".strong").text: row for row in page.all(".member")}
    assert list(cases) == [NAMES[0], "renamed", *NAMES[2:9]]
    assert [cases[name].one(".strip").text for name in ("renamed", NAMES[8])] == [
        "✓ " * 6 + "✕",
        "✓ " * 6 + "!",
    ]
    assert "had passed 6 of its last 6 comparable runs" in cases["renamed"].text
    assert "The reply sends the customer elsewhere" in cases["renamed"].text
    assert story.pages.open(cases["renamed"].link("✓")).one("#result").text.startswith("Passed in Run 1,")
    assert "From run 6 to run 7" in story.pages.open(page.link("Compare these runs")).one("#verdict").text


def test_an_outage_is_called_one_and_a_new_model_is_named(story):
    page = story.incident("Errors")

    assert page.one("#errors").text.startswith("6 of 6 ended in an error")
    assert page.one("#changed").texts(".changed") == ["Model synthetic-large synthetic-small"]
    assert story.suite("Errors").one("#causes").texts("li") == [
        "Error: Request # got HTTP 429 after # ms. 4 cases",
        "Error: Request # got HTTP 500 after # ms. 2 cases",
    ]


def test_a_suite_lists_a_past_incident_which_says_when_it_ended(story):
    [listed] = story.suite("Outage").one("#incidents").texts("li")
    page = story.incident("Outage")

    assert listed.startswith("12 cases broke Recovered") and listed.endswith("12 with an error")
    assert page.one("#ending").text.startswith("It recovered at 2026-03-04")
    assert page.one("#ending").text.endswith("in Run 6 on agentver_3.")
    assert page.one("#cases").texts(".badge") == ["Passes again"] * 12


def test_a_tenant_has_its_failing_cases_in_all_suites(story):
    page = story.pages.open("/tenant", id="tenant 1")

    assert page.one("#standing").text == "6 of its 406 scored cases fail, in 2 suites."
    failing = {card.one("h2").text: card.texts(".strong") for card in page.one("#failing").all("section")}
    assert failing == {"Refunds": ["renamed", *NAMES[3:8:2], NAMES[11]], "Big": ["big 0"]}
    assert page.one("#incidents").texts(".strong") == ["9 cases broke in Refunds"]
    assert story.pages.open(page.link("big 0")).one("h1").text == "big 0"


def test_a_healthy_tenant_is_told_from_an_unknown_one_and_a_stand_in_is_marked(story):
    def tenant(name, status=200):
        return story.pages.open("/tenant", status, id=name)

    assert tenant("tenant 10").one("#standing").text.startswith("No failing case. Its 12 scored cases passed")
    assert tenant("tenant 11", 404).one("h1").text == "No such tenant"
    assert (
        tenant("hidden tenant").one("#standing").text.startswith("Whether it has failing cases is unknown.")
    )
    mark = "alias:staging stands in for main"
    assert tenant("preview tenant").one("#failing").one("h2").text == f"Previews only {mark}"
    assert f"preview tenant 1 of 2 fail Previews only {mark}" in story.pages.open().one("#tenants").texts(
        "li"
    )


def test_every_tenants_name_links_to_its_page(story):
    for page in (
        story.pages.open(),
        story.incident("Refunds"),
        story.suite("Refunds"),
        story.case("Refunds").one(".lead"),
    ):
        links = [link.attributes["href"] for link in page.all("a") if link.text == "tenant 0"]
        assert links == ["/tenant?id=tenant+0"] * page.text.count("tenant 0") != []


def test_users_text_stays_text_on_every_page(story):
    tenant = story.pages.open("/tenant", id=f"tenant {MARKUP}")
    for page in (
        story.pages.open(q=MARKUP),
        story.incident(MARKUP),
        tenant,
        story.suite(MARKUP),
        story.case(MARKUP),
    ):
        assert MARKUP in page.one("main").text
        assert page.one("main").all("img") == []


def test_an_unknown_address_gets_a_clear_page(story):
    suite, run = story.suites["Refunds"]["id"], story.runs["Refunds"][0].id
    for path, query, heading in [
        ("/suite", {"id": "evsuite_gone"}, "No such suite"),
        ("/suite", {"id": "'\0%s{x}"}, "No such suite"),
        ("/suite", {}, "No such suite"),
        ("/case", {"suite": suite, "id": "evcase_gone"}, "No such case"),
        ("/case", {"suite": suite, "id": story.cases["Big"][0]["id"]}, "No such case"),
        ("/case", {"suite": suite, "run": run, "result": "99"}, "No such case"),
        ("/case", {"suite": suite, "run": run, "result": "²"}, "No such case"),
        ("/case", {"suite": suite}, "No such case"),
        ("/incident", {"id": "gone"}, "No such incident"),
        ("/incident", {}, "No such incident"),
        ("/tenant", {}, "No such tenant"),
        ("/elsewhere", {}, "No such page"),
    ]:
        page = story.pages.open(path, 404, **query)
        assert (page.one("h1").text, page.link("See all suites")) == (heading, "/")
    unrun = story.pages.open("/case", suite=suite, id=story.cases["Refunds"][0]["id"], run="batch_gone")
    assert "no result in a run with the id batch_gone" in unrun.text


def test_only_this_machines_names_are_answered(story):
    assert story.pages.get("/", headers={"host": "localhost:9000"}).status_code == 200
    assert story.pages.get("/", headers={"host": "elsewhere.invalid"}).status_code == 400


@pytest.mark.parametrize("kind", ["postgres", "snowflake"])
def test_every_page_on_the_servers(api, account, kind, request):
    warehouse = request.getfixturevalue(kind)
    suite = account.add_suite("Suite")
    for name in NAMES[:7]:
        account.add_case(suite, name, "tenant", expected={"json": {"total": 10**20 + 1}})
    runs = [account.run_suite(suite) for _ in range(3)]
    runs[0].reviews[runs[0].ai_outcomes()[0]["scoreId"]] = "agree"
    account.deploy("agentver_2", label="new")
    account.run_suite(suite, failing=NAMES[1:7], errored=NAMES[:1], version="agentver_2")
    warehouse.sync()
    pages = Dashboard(warehouse)

    overview = pages.open()
    incident = pages.open(overview.one("#incidents").link("Suite"))
    page = pages.open("/suite", id=suite["id"], other=runs[0].id)
    case = pages.open(incident.link(NAMES[0]))

    assert overview.one("#tenants").one("li").text == "tenant 7 of 7 fail Suite"
    assert "“new” was deployed on live" in incident.one("#deployment").text
    assert pages.open(incident.link("tenant")).one("#failing").texts(".strong") == NAMES[:7]
    assert "From run 1 to run 4: a regression. Of 7 paired cases, 7 regressed" in page.one("#verdict").text
    assert "follows company policy" in page.one("#judges").text
    assert case.one(".bubble").text == f"user {NAMES[0]}"
    assert "search_policy" in case.one("#tool-calls").text
    assert '"total": 100000000000000000001' in case.one("#expected").text
    assert pages.open("/suite", 404, id="\0").one("h1").text == "No such suite"
