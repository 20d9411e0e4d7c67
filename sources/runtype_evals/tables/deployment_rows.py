"""An agent's deployments and versions as rows, and from those, where each alias pointed when."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from itertools import zip_longest
from typing import NamedTuple

from ..api.agent_models import AgentVersion, Deployment
from ..api.json_text import dump
from .columns import Row

_MOVES = frozenset({"activate", "rollback"})
_ARCHIVE = "archive"  # the alias then points nowhere


def deployment_row(deployment: Deployment, agent_id: str) -> Row:
    as_json = {"source": dump(deployment["source"]), "extra": dump(deployment["extra"])}
    return {**deployment, **as_json, "agent_id": agent_id}


def agent_version_row(version: AgentVersion, agent_id: str) -> Row:
    return {**version, "extra": dump(version["extra"]), "agent_id": agent_id}


class Event(NamedTuple):
    """A receipt, or with no `deployment_id` a sighting: the alias itself, as a sync found it."""

    alias: str
    at: datetime
    version_id: str
    revision: int | None
    deployment_id: str | None = None
    action: str = "activate"
    previous_version_id: str | None = None


def period_rows(agent_id: str, deployments: Iterable[Row], sightings: Iterable[Event]) -> list[Row]:
    """Sightings fill in for missing receipts, and show what an unfamiliar action did."""
    by_alias = defaultdict[str, list[Event]](list)
    for event in (*_receipts(deployments), *sightings):
        by_alias[event.alias.lower()].append(event)
    rows = []
    for alias, events in sorted(by_alias.items()):
        moves = _moves(_in_order(events))
        for move, following in zip_longest(moves, moves[1:]):
            ended_at = following.at if following else None
            if move.action != _ARCHIVE and move.at != ended_at:
                rows.append(
                    {
                        "agent_id": agent_id,
                        "alias": alias,
                        "agent_version_id": move.version_id,
                        "started_at": move.at,
                        "ended_at": ended_at,
                        "deployment_id": move.deployment_id,
                        "alias_revision": move.revision,
                    }
                )
    return rows


def sightings_in(periods: Iterable[Row]) -> list[Event]:
    """Runtype has no record of these, so they are carried over from the stored periods."""
    return [
        Event(row["alias"], row["started_at"], row["agent_version_id"], row["alias_revision"])
        for row in periods
        if row["deployment_id"] is None and row["alias"] and row["started_at"]
    ]


def _receipts(deployments: Iterable[Row]) -> list[Event]:
    return [
        Event(
            alias=row["alias"],
            at=row["deployed_at"],
            version_id=row["agent_version_id"],
            revision=row["alias_revision"],
            deployment_id=row["deployment_id"],
            action=(row["action"] or "").lower(),
            previous_version_id=row["previous_agent_version_id"],
        )
        for row in deployments
        if row["alias"] and row["deployed_at"] and row["agent_version_id"]
    ]


def _in_order(events: list[Event]) -> list[Event]:
    """A sighting follows the receipts of its revision, even if the alias was stamped a moment earlier."""
    receipts = sorted((event for event in events if event.deployment_id), key=lambda event: event.at)
    last_at: dict[int | None, datetime] = {event.revision: event.at for event in receipts if event.revision}

    def position(event: Event) -> tuple[datetime, int, bool, str]:
        is_sighting = event.deployment_id is None
        at = max(event.at, last_at.get(event.revision, event.at)) if is_sighting else event.at
        return at, event.revision or 0, is_sighting, event.deployment_id or ""

    return sorted(events, key=position)


def _moves(events: list[Event]) -> list[Event]:
    """The events after which the alias pointed somewhere else, or nowhere."""
    moves: list[Event] = []
    for index, event in enumerate(events):
        current = moves[-1].version_id if moves and moves[-1].action != _ARCHIVE else None
        if event.action == _ARCHIVE:
            is_move = current is not None
        else:
            is_move = event.version_id != current and _took_effect(events, index)
        if is_move:
            moves.append(event._replace(at=max(event.at, moves[-1].at)) if moves else event)
    return moves


def _took_effect(events: list[Event], index: int) -> bool:
    """An unfamiliar action did if the alias was next found at its version, else if the revision rose."""
    event = events[index]
    if event.action in _MOVES:
        return True
    if index + 1 < len(events):
        later = events[index + 1]
        found = later.previous_version_id if later.deployment_id else later.version_id
        if found:
            return found == event.version_id
    elif any(earlier.deployment_id is None for earlier in events):  # the alias has not been stamped since
        return False
    return index == 0 or (event.revision or 0) > (events[index - 1].revision or 0)
