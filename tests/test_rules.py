"""The rules of `forget` as pure functions of rows."""

import json
import random
from copy import deepcopy
from datetime import UTC, datetime, timedelta

import pytest

from runtype_evals.reconcile.rules import Rules, expired_versions
from runtype_evals.reconcile.sightings import name_hash, stand_in
from runtype_evals.tables.current import CASES, SUITES
from runtype_evals.tables.history import CASE_RESULTS, CASE_VERSIONS, GRADER_RESULTS, RUN_STEPS, TOOL_CALLS
from runtype_evals.tables.log import SYNC_PROBLEMS
from runtype_evals.tables.rules import Kind, Rule, StoredRules

NOW = datetime(2026, 6, 1, tzinfo=UTC)


def rules_for(person="ada", traces=()):
    return Rules(stored=StoredRules({Rule(Kind.END_USER, person): NOW}, traces=list(traces)))


def row(table, **values):
    return dict.fromkeys(column.name for column in table.columns) | {"suite_id": "s", "run_id": "r"} | values


def case(case_id, name, person=None, default=None, table=CASES):
    text = json.dumps({"endUser": {"id": person}} if person else {})
    effective = (person if isinstance(person, str) else None) if person else default
    ids = {"end_user_id": effective} if table is CASES else {}
    return row(table, case_id=case_id, name=name, input=text, notes="words", **ids)


def suite(default=None, **values):
    return row(SUITES, default_end_user_id=default, default_end_user_email="mail", **values)


def kept_cases(rules, *cases, **suite_values):
    rules.erase({SUITES: [suite(**suite_values)], CASES: list(cases)})
    return [found["case_id"] for found in cases if found["notes"]]


def copy_of(rows):
    return {table: deepcopy(found) for table, found in rows.items()}


def next_sync(rules):
    """It knows only what was stored."""
    return rules_for(next(iter(rules.stored.made)).value, rules.people.traces_in("s"))


@pytest.mark.parametrize(
    ("person", "answers"),
    [
        ("ada", [[case("1", "a", "ada")], [case("1", "a")], [case("2", "a")]]),
        ("ada", [[case("1", "a", "ada")], [case("2", "a")], [case("2", "b")], [case("3", "b")]]),
        ("ada", [[case("1", "a", "ada")], [case("2", "a", default="bob")]]),
        ("ada", [[case("1", "a", "ada")], [case("1", "a", "bob")], [case("2", "a", "bob")]]),
        ("42", [[case("1", "a", 42)], [case("2", "b", 42)]]),
    ],
    ids=["id removed", "renamed between deploys", "another default", "given away", "number"],
)
def test_a_case_stays_theirs_through_edits_and_deploys(person, answers):
    rules = rules_for(person)
    for cases in answers:
        assert kept_cases(rules := next_sync(rules), *deepcopy(cases), case("other", "other")) == ["other"]


def test_someone_elses_case_of_the_same_name_keeps_its_name_and_text():
    rules = rules_for()
    for number in "12":
        theirs, twin = case(f"a{number}", "twin", "ada"), case(f"b{number}", "twin", "bob")
        assert kept_cases(rules := next_sync(rules), theirs, twin) == [f"b{number}"]
        assert (theirs["name"], twin["name"]) == (stand_in("twin"), "twin")


def test_the_new_cases_of_a_later_default_are_kept():
    rules = rules_for()
    assert kept_cases(rules, case("1", "a", default="ada"), case("2", "b", "bob"), default="ada") == ["2"]

    later = [case("3", "a", default="bob"), case("4", "new", default="bob")]
    assert kept_cases(next_sync(rules), *later, default="bob") == ["4"]


def test_a_default_that_is_a_number_counts():
    defaults = suite(extra='{"identityDefaults": {"endUser": {"id": 42}}}')
    inheriting = case("1", "a")

    rules_for("42").erase({SUITES: [defaults], CASES: [inheriting]})

    assert (defaults["default_end_user_email"], inheriting["notes"]) == (None, None)


@pytest.mark.parametrize(
    ("case_id", "name", "person", "is_kept"),
    [
        ("1", "renamed", None, False),
        (None, "hers", None, False),
        (None, "never seen", None, False),
        ("unknown", "never seen", None, False),
        (None, None, None, False),
        ("2", "renamed", None, True),
        (None, "his", None, True),
        (None, "deleted since", "bob", True),
        ("3", "hers", "bob", True),
    ],
)
def test_a_result_keeps_its_text_only_if_it_can_be_tied_to_someone_else(case_id, name, person, is_kept):
    rules = rules_for()
    rules.erase({CASES: [case("1", "hers", "ada"), case("2", "his"), case("3", "hers", "bob")]})
    result = row(CASE_RESULTS, case_id=case_id, case_name=name, end_user_id=person, error="words")
    outcome = row(GRADER_RESULTS, reasoning="words")

    rules.erase({CASE_RESULTS: [result], GRADER_RESULTS: [outcome]})

    expected = (name, "words", "words") if is_kept else (stand_in(name), None, None)
    assert (result["case_name"], result["error"], outcome["reasoning"]) == expected


def test_a_step_keeps_its_text_only_under_a_name_that_is_someone_elses_alone():
    rules, names = rules_for(), ["hers", "his", "twin", "Record 7"]
    twins = [case("3", "twin", "ada"), case("4", "twin", "bob")]
    rules.erase({CASES: [case("1", "hers", "ada"), case("2", "his"), *twins]})
    steps = [row(RUN_STEPS, step_result_id=name, record_name=name, error_message="words") for name in names]
    calls = [row(TOOL_CALLS, step_result_id=name, error_message="words") for name in names]

    rules.erase({RUN_STEPS: steps, TOOL_CALLS: calls})

    assert [step["record_name"] for step in steps] == [stand_in("hers"), "his", None, stand_in("Record 7")]
    assert [found["step_result_id"] for found in steps + calls if found["error_message"]] == ["his", "his"]


def test_a_suite_that_never_had_their_cases_is_left_alone():
    rows = {
        CASES: [case("1", "a", "bob")],
        CASE_RESULTS: [row(CASE_RESULTS, case_name="gone", error="words")],
    }
    before = copy_of(rows)

    rules_for().erase(rows)

    assert rows == before


def test_a_stand_in_is_stable_and_matches_its_name():
    assert stand_in(stand_in("a")) == stand_in("a") != stand_in("b")
    assert name_hash(stand_in("a")) == name_hash("a")


@pytest.mark.parametrize("seed", range(40))
def test_neither_the_order_of_rows_nor_a_second_pass_matters(seed):
    dice = random.Random(seed)
    ids, names, people = "123456", "abcdef", ["ada", "bob", None, None, None]
    rows = {
        CASE_VERSIONS: [
            case(dice.choice(ids), dice.choice(names), dice.choice(people), table=CASE_VERSIONS)
            for _ in range(8)
        ],
        CASE_RESULTS: [
            row(
                CASE_RESULTS, result_index=index, case_id=dice.choice([None, *ids]), case_name=name, error="x"
            )
            for index, name in enumerate(names)
        ],
        RUN_STEPS: [
            row(RUN_STEPS, step_result_id=name, record_name=name, error_message="x") for name in names
        ],
    }
    shuffled = copy_of(rows)
    rules = rules_for()

    rules.erase(rows)
    rules_for().erase({table: dice.sample(found, len(found)) for table, found in shuffled.items()})
    next_sync(rules).erase(again := copy_of(rows))

    assert rows == shuffled == again


@pytest.mark.parametrize("words", ["«I said (this). And that»", "I said (this). And that"], ids=["3", "2"])
@pytest.mark.parametrize("rules", [Rules(content=False), rules_for()], ids=["no content", "a person"])
def test_the_servers_words_leave_a_logged_problem(rules, words):
    problem = {"suite_id": None, "message": f"GET /v1/x answered 400 ({words}). Tell Runtype."}

    rules.withhold({SYNC_PROBLEMS: [problem]})

    assert problem["message"] == "GET /v1/x answered 400 («…»). Tell Runtype."


def version(version_id, updated_days_ago, seen_days_ago):
    seen = (NOW - timedelta(days=seen_days_ago)).timestamp()
    dates = {"updated_at": NOW - timedelta(days=updated_days_ago), "_dlt_load_id": str(seen)}
    return {"version_id": version_id, "case_id": "c", "suite_id": "s", **dates}


@pytest.mark.parametrize(
    ("successor", "in_use", "first_run_days_ago", "expired"),
    [
        (version("new", 50, 50), {"c"}, 20, ["old"]),
        (version("new", 10, 10), {"c"}, 20, []),
        (version("new", 100, 50), {"c"}, 20, ["old"]),
        (version("new", 100, 10), {"c"}, 5, ["old"]),
        (version("new", 100, 10), {"c"}, 20, []),
        (version("new", 10, 10), set(), 20, ["old"]),
        (version("new", 50, 50), set(), 20, ["old", "new"]),
    ],
)
def test_a_version_expires_once_no_kept_run_can_have_used_it(successor, in_use, first_run_days_ago, expired):
    before, first_run = ((NOW - timedelta(days=days)).timestamp() for days in (30, first_run_days_ago))
    versions = [successor, version("old", 100, 99)]

    assert expired_versions(versions, "case_id", before, in_use, {"s": first_run}) == expired
