"""Where an alias pointed when, and how the pages of deployments are followed. Both are pure."""

from datetime import UTC, datetime, timedelta

import pytest

from runtype_evals.api.agent_models import DeploymentPage
from runtype_evals.api.paging import read_deployments
from runtype_evals.tables.deployment_rows import Event, period_rows, sightings_in

START = datetime(2026, 1, 5, tzinfo=UTC)


def at(hour):
    return START + timedelta(hours=hour)


def receipts(*lines):
    """Each line is `action version previous revision`, an hour after the one before."""
    return [
        {
            "deployment_id": f"receipt_{hour}",
            "alias": "live" if hour % 2 else "Live",
            "deployed_at": at(hour),
            "action": action,
            "agent_version_id": version,
            "previous_agent_version_id": previous.strip("-") or None,
            "alias_revision": int(revision),
        }
        for hour, (action, version, previous, revision) in enumerate(map(str.split, lines))
    ]


def told(periods):
    return [(row["agent_version_id"], row["started_at"], row["ended_at"]) for row in periods]


@pytest.mark.parametrize(
    ("lines", "seen", "expected"),
    [
        ([], None, []),
        ([], ("a", 3, 1), [("a", 3, None)]),
        (
            ["activate a - 1", "activate b a 2", "rollback a b 3"],
            None,
            [("a", 0, 1), ("b", 1, 2), ("a", 2, None)],
        ),
        (["activate a - 1", "activate a a 2", "bind a - 3"], ("a", 2, 3), [("a", 0, None)]),
        (["activate a - 1", "promote b a 2"], ("b", 1, 2), [("a", 0, 1), ("b", 1, None)]),
        (["activate a - 1", "promote b a 2"], ("b", 0.99, 2), [("a", 0, 1), ("b", 1, None)]),
        (["activate a - 1", "promote b a 2"], None, [("a", 0, 1), ("b", 1, None)]),
        (
            ["activate a - 1", "promote b a 2", "activate c b 3"],
            None,
            [("a", 0, 1), ("b", 1, 2), ("c", 2, None)],
        ),
        (["activate a - 1", "reject b a 1"], ("a", 0, 1), [("a", 0, None)]),
        (["activate a - 1", "reject b a 2"], ("a", 1, 2), [("a", 0, None)]),
        (["activate a - 1", "reject b a 2"], ("a", 0, 1), [("a", 0, None)]),
        (["activate a - 1", "reject b a 1"], None, [("a", 0, None)]),
        (["activate a - 1", "reject b a 2", "activate c a 3"], None, [("a", 0, 2), ("c", 2, None)]),
        (["activate a - 1", "archive a - 2", "activate a - 3"], None, [("a", 0, 1), ("a", 2, None)]),
        (["activate a - 1"], ("b", 5, 2), [("a", 0, 5), ("b", 5, None)]),
        (["activate a - 1", "activate b a 2"], ("a", 0, 1), [("a", 0, 1), ("b", 1, None)]),
    ],
)
def test_periods_follow_what_moved_the_alias(lines, seen, expected):
    sightings = [Event("LIVE", at(seen[1]), seen[0], seen[2])] if seen else []

    periods = period_rows("agent", receipts(*lines)[::-1], sightings)

    assert told(periods) == [(version, at(start), end and at(end)) for version, start, end in expected]
    assert {row["alias"] for row in periods} <= {"live"}


def test_what_only_the_alias_showed_is_kept_until_a_receipt_explains_it():
    periods = period_rows("agent", [], [Event("live", at(0), "a", 1)])
    periods = period_rows("agent", [], [*sightings_in(periods), Event("live", at(1), "b", 2)])
    periods = period_rows("agent", [], [*sightings_in(periods), Event("live", at(9), "b", 3)])
    assert told(periods) == [("a", at(0), at(1)), ("b", at(1), None)]

    explained = period_rows("agent", receipts("activate a - 1", "activate b a 2"), sightings_in(periods))

    assert (told(explained), sightings_in(explained)) == (told(periods), [])


IDS = [str(number) for number in range(250)]
SHAPES = {
    "both": lambda last, sent: {"nextCursor": last, "hasMore": bool(last)},
    "only a cursor": lambda last, sent: {"next_cursor": last},
    "a cursor on the last page too": lambda last, sent: {
        "nextCursor": last or IDS[-1],
        "hasMore": bool(last),
    },
    "a cursor until a page is empty": lambda last, sent: {"cursor": last or IDS[-1]},
    "the cursor that was sent": lambda last, sent: {"cursor": sent, "hasMore": bool(last)},
    "a number": lambda last, sent: {"next": last and int(last)},
    "nothing": lambda last, sent: {},
    "null": lambda last, sent: None,
}


def pages(shape, asked, *, minds_cursor=True):
    def get_page(cursor):
        asked.append(cursor)
        ids = IDS[IDS.index(cursor) + 1 if cursor and minds_cursor else 0 :][:100]
        last = ids[-1] if ids and ids[-1] != IDS[-1] else None
        page = {"data": [{"id": an_id} for an_id in ids], "pagination": SHAPES[shape](last, cursor)}
        return DeploymentPage.model_validate(page)

    return get_page


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_pagination_is_followed_to_the_end_or_to_a_known_id(shape):
    whole = read_deployments(pages(shape, []), known=())
    newest = read_deployments(pages(shape, asked := []), known=IDS[150:])

    assert (list(whole.items), whole.error) == (IDS, None)
    assert (list(newest.items), asked) == (IDS[:200], [None, "99"])


@pytest.mark.parametrize("shape", SHAPES)
def test_pages_that_repeat_are_an_error_and_not_the_end(shape):
    found = read_deployments(pages(shape, asked := [], minds_cursor=False), known=())

    assert (len(found.items), len(asked)) == (100, 2)
    assert "repeats its pages" in str(found.error)
