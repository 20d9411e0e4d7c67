"""The pages of a suite and of a case. These need no browser."""

import pytest

from .support.dashboard_story import IMAGE, NAMES


def test_a_suite_shows_every_failing_case_and_why(story):
    page = story.suite("Refunds")

    assert page.one("h1").text == "Refunds"
    failing = {row.one(".strong").text: row.text for row in page.one("#failing").all("li")}
    assert list(failing) == [NAMES[0], "renamed", *NAMES[2:9], NAMES[11]]
    assert "In an incident tenant 0 · new in this run The reply sends the customer" in failing[NAMES[0]]
    assert "Always fails tenant 1 · since 2026-03-04" in failing[NAMES[11]]
    assert "to the policy service timed out" in failing[NAMES[8]]
    assert "No reasoning" not in page.text
    assert page.one("#causes").texts("li") == [
        "Grader: The answer is correct and follows company policy. 9 cases",
        "Error: Request # to the policy service timed out after # ms. 1 case",
    ]
    assert page.one("#tools").texts("li") == ["search_policy 1 case"]
    assert page.one("#tenants").texts("li") == ["tenant 0 1 of 6", "tenant 1 1 of 6"]
    assert page.one("#flaky").texts("tr")[1:] == [f"{NAMES[10]} 5 4 of 7"]
    assert (
        "Grader 1 current The answer is correct and follows company policy. 0% of 1"
        in page.one("#judges").text
    )


def test_old_failures_of_strict_runs_are_not_new(story):
    failing = story.suite("Strict").one("#failing").text

    assert (failing.count("since 2026-03-04"), failing.count("new in this run")) == (12, 0)


def test_the_charts_mark_deployments_and_incidents_and_date_their_axis(story):
    page = story.suite("Refunds")

    score = page.one("#score").one(".chart")
    assert [point.text[:3] for point in score.all(".followed")] == ["83%", "92%"] * 3 + ["17%"]
    assert score.one(".other-0").text.startswith("100% · alias:preview")
    assert [mark.partition(" · ")[0] for mark in score.texts("g")] == ["Deployed v2 “shorter”", "Deployed v1"]
    assert story.pages.open(score.link("Incident: 9 cases broke · open")).one("h1").text.startswith("9 cases")
    assert story.suite("Outage").one("#score").texts("g") == ["First run of agentver_3"]
    for name in ("#score", "#cost", "#latency"):
        ticks = page.one(name).texts(".when")
        assert len(ticks) >= 2
        assert all(tick.startswith("Mar ") and tick.endswith(" UTC") for tick in ticks)


def test_previews_never_hide_the_followed_track(story):
    score = story.suite("Previews").one("#score")

    points = score.one(".chart").all("circle")

    assert [point.text[:10] for point in points[-2:]] == ["25% · main"] * 2  # drawn last, so on top
    assert score.texts(".standing")[-1] == "main was last at 25%"
    assert score.texts("li") == ["main", "alias:pr-44", "alias:pr-43", "alias:pr-42", "77 other tracks"]


def test_a_deleted_suite_follows_main(story):
    page = story.suite("Deleted")

    assert (page.one("h1").text, "was deleted in Runtype" in page.text) == ("Deleted", True)
    assert "The line follows main" in page.one("#score").text
    assert story.pages.open(page.one("#failing").link("orphan")).one("#result").text.startswith("Failed")


def test_any_two_runs_can_be_compared_and_the_result_names_them(story):
    def compare(**runs):
        return story.suite("Refunds", **runs).one("#compare")

    latest = compare()
    assert (
        "From run 6 to run 7: a regression. Of 11 paired cases, 9 regressed and 0 were fixed" in latest.text
    )
    assert [len(group.all("li")) for group in latest.all(".group")] == [9, 1]
    assert "to the policy service timed out" in latest.text
    assert (
        "From run 7 to run 8: an improvement. Of 12 paired cases, 0 regressed and 10" in compare(run=7).text
    )
    assert (
        "From run 1 to run 4: inconclusive. Of 12 paired cases, 0 regressed" in compare(run=3, other=0).text
    )
    assert "Choose two different runs" in compare(run=1, other=1).text
    assert "No earlier run" in compare(run=0).text
    assert "no scored run with the id batch_gone" in compare(run="batch_gone").text


def test_the_pickers_tell_runs_of_one_minute_apart(story):
    options = story.suite("One minute").one("#compare").all(".picker")[0].texts("a")

    assert [option.partition(" · ")[0] for option in options] == ["Run 2", "Run 1"]
    assert len({option.partition(" · ")[2] for option in options}) == 2


def test_a_reversed_pair_is_no_regression(story):
    verdict = story.suite("Outage", run=4, other=6).one("#verdict").text

    assert verdict.startswith("From run 5 to run 7: an improvement.")
    assert verdict.endswith("The runs were put in the order of time.")


def test_runs_that_are_not_comparable_have_no_regressed_cases(story):
    compared = story.suite("Strict", run=1, other=0).one("#compare")

    assert "not comparable. One run was strict" in compared.one("#verdict").text
    assert compared.one(".group").one("summary").text == "Fails only in run 2 12 cases"
    assert "regress" not in compared.text.lower()


@pytest.mark.parametrize(
    ("title", "reason"), [("Forgotten run", "was erased by forget"), ("Unreadable run", "could not be read")]
)
def test_a_latest_run_that_is_missing_is_explained(story, title, reason):
    for page in (story.suite(title), story.case(title)):
        assert page.one("#gap").text.startswith(
            "The results of the last scored run (0 of 1 passed) are unknown."
        )
        assert reason in page.one("#gap").text
        assert "without --no-history" not in page.text
        assert "No run has a result" not in page.text
    overview = story.pages.open()
    assert overview.texts("dd")[-1].endswith("or more")
    assert title in overview.one("#tenants").one(".empty").text


def test_a_run_in_flight_is_never_nothing(story):
    assert story.suite("Stuck").one("#findings").text.startswith("Overdue The latest run began on 2026-03-0")
    assert story.suite("Running").one("#findings").text.startswith("Running A run that began")
    assert story.suite("Outage").one("#findings").text == "No findings Nothing needs attention."


def test_a_case_shows_its_conversation_verdicts_and_every_result(story):
    page = story.pages.open(story.suite("Refunds").link(NAMES[0]))

    assert page.one("h1").text == NAMES[0]
    assert page.texts(".bubble") == ["system Be brief.", "user Where is my refund?"]
    assert '"order": 7' in page.one("#input").text
    assert page.one("#expected").text == "Expected Soon."
    assert "I can't help with that here." in page.one("#output").text
    judge, no_error = page.one("#verdicts").texts("li")
    assert judge.startswith("Failed ai grader 1")
    assert "follows company policy. The reply sends the customer elsewhere" in judge
    assert "A reviewer disagreed." in judge
    assert no_error == "Passed no_error grader 2 · gate"
    assert page.one("#results").texts(".badge") == ["Passed", "Failed", *["Passed"] * 6]
    assert page.one("#incidents").texts(".strong") == ["9 cases broke"]

    earlier = story.pages.open(page.one(".strip").link("✓"))
    assert earlier.one("#output").text.endswith("Soon.")
    assert "not the suite's last scored run" in earlier.text


def test_a_case_shows_its_error_tool_calls_and_edits(story):
    errored, renamed, edited = (story.case("Refunds", number) for number in (8, 1, 9))

    assert "to the policy service timed out" in errored.one("#error").text
    assert errored.one("#tool-calls").one("li").text.startswith("Failed search_policy Answer · 30 s Request")
    assert (renamed.one("h1").text, len(renamed.one(".strip").all("a"))) == ("renamed", 8)
    assert renamed.one("#edits").one("li").text.startswith("By 20")  # `updatedAt` didn't move
    edit = edited.one("#edits").one("li").text
    assert edit.startswith("2026-03-0")
    assert edit.endswith('expected Before Not set After { "text": "New." }')
    assert edited.all("#edited") == []
    before_the_edit = story.case("Refunds", 9, run=0)
    assert "New." not in before_the_edit.one("#expected").text
    assert "New." in before_the_edit.one("#newest").text


def test_an_output_stands_beside_the_input_that_produced_it(story):
    def shown(page):
        return page.one("#input").one(".prose").text, page.one("#result").one(".badge").text

    old = story.case("Replaced", 0)
    new = story.pages.open(old.link("Open the one that replaced it."))

    assert shown(old) == shown(story.case("Replaced", 1, run=0)) == ("Old question?", "Failed")
    assert shown(new) == shown(story.case("Replaced", 0, run=1)) == ("New question?", "Passed")
    assert "no longer in the suite" in story.case("Replaced", 1, run=0).text
    assert new.one("#results").texts(".badge") == ["Passed", "Failed"]


def test_an_input_that_no_sync_saw_is_marked_as_another_definition(story):
    before, after = (story.case("Edited early", run=number) for number in (0, 1))

    assert before.one("#input").text == "Input Another definition user New question?"
    assert "may not be what produced this output" in before.one("#other-definition").text
    assert (after.one("#input").text, after.all("#other-definition")) == ("Input user New question?", [])


def test_a_deleted_case_lists_no_later_edits(story):
    deleted, kept = (story.case("Pruned", number).one("#edits") for number in (0, 1))

    assert deleted.all("li") == []
    assert "the suite's graders" in kept.one("li").text


def test_a_disabled_case_shows_its_last_result(story):
    page = story.case("Pruned", 2)

    assert page.one(".lead").text.endswith("disabled")
    assert page.one("#result").text.startswith("Passed in Run 1,")


def test_a_cost_with_unpriced_steps_is_a_lower_bound(story):
    assert "≥ $0.0" in story.case("Unpriced").one("#result").text
    assert "≥ $0.0" in story.suite("Unpriced").one("#runs").text
    assert "≥" not in story.case("Refunds").text


def test_cases_without_an_id_or_a_name_of_their_own(story):
    suite = story.suite("Odd")

    lost, double = (story.pages.open(suite.link(name)) for name in ("lost", "double"))

    assert lost.one("h1").text == "lost"
    assert lost.one(".lead").text.startswith("A case without an id")
    assert double.one("#results").texts(".badge") == ["Failed"]
    assert "none of that run fits this case alone" in double.one("#tool-calls").text


def test_erased_content_says_that_it_was_erased(story):
    page = story.case("Erased")

    for part in ("#input", "#expected", "#output", "#verdicts"):
        assert page.one(part).text.endswith("Erased by forget.")
    assert not any(word in page.text for word in ("Secret", "null", '"forgotten"'))
    assert "The reason was erased" in story.suite("Erased").one("#failing").text


def test_an_edit_far_into_a_text_shows_and_an_image_is_described(story):
    page = story.case("Long")

    assert (page.one("del").text, page.one("ins").text) == ("before", "after")
    assert "[image/png, 30.0 kB, checksum" in page.one("#input").text
    assert IMAGE[:50] not in page.text
