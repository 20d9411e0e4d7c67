"""How the cases of two lineups were edited in between."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..tables.matching import match
from .arrays import NONE, Ints, Mask, ints
from .lineups import SUITES_GRADERS, Definition, Lineup, differ


class Edit(NamedTuple):
    is_reworded: bool  # the input or the expected value was edited
    is_regraded: bool  # other graders judged it, and that makes it another case
    has_same_graders: bool  # False if that is unknown

    @property
    def redefines(self) -> bool:
        return self.is_reworded or self.is_regraded


class Alignment(NamedTuple):
    """The arrays have an item for each case of either lineup."""

    here: Ints  # its position in the lineup
    there: Ints  # and in the other
    is_redefined: Mask
    is_judged_alike: bool  # the evaluator is the same, or only some cases' graders are behind its change


def align(lineup: Lineup, other: Lineup) -> Alignment:
    found = match(lineup.labels, other.labels)
    removed = sorted(set(range(len(other.labels))).difference(found))
    here = ints([*range(len(found)), *[NONE] * len(removed)])
    there = ints([*(NONE if position is None else position for position in found), *removed])
    is_redefined = np.zeros(len(here), bool)
    if lineup is other:
        return Alignment(here, there, is_redefined, is_judged_alike=True)

    shared = np.flatnonzero((here != NONE) & (there != NONE))
    pairs = [(lineup.definitions[place], other.definitions[there[place]]) for place in shared.tolist()]
    edits = edits_between(pairs)
    is_redefined[shared] = [edit.redefines for edit in edits]
    if lineup.runs[0].evaluator_fingerprint == other.runs[0].evaluator_fingerprint:
        return Alignment(here, there, is_redefined, is_judged_alike=True)

    # A new evaluator is explained if only cases that aren't compared can be behind it.
    suspects = [lineup.definitions[position] for position in here[there == NONE]]
    suspects += [other.definitions[position] for position in removed]
    for pair, edit in zip(pairs, edits, strict=True):
        if not edit.has_same_graders:
            suspects += pair
    has_own_graders = any(suspect.own_graders not in (None, SUITES_GRADERS) for suspect in suspects)
    has_cause = has_own_graders or any(edit.is_regraded for edit in edits)
    are_others_alike = all(edit.redefines or edit.has_same_graders for edit in edits)
    return Alignment(here, there, is_redefined, has_cause and are_others_alike)


def edits_between(pairs: Sequence[tuple[Definition, Definition]]) -> list[Edit]:
    """Each pair is of one case. They are judged together, because a manifest covers all of a run's cases."""
    pairs = [(a, b) if a.run.run_number < b.run.run_number else (b, a) for a, b in pairs]
    is_unseen = _edited_before_any_sync(pairs)
    if not any(is_unseen):
        is_unseen = _edited_twice_between_syncs(pairs)
    return [_edit(*pair, unseen) for pair, unseen in zip(pairs, is_unseen, strict=True)]


def _edit(older: Definition, newer: Definition, is_edited_unseen: bool) -> Edit:
    has_same_manifest = _same(older.run.case_manifest_hash, newer.run.case_manifest_hash)
    is_reworded = is_edited_unseen or differ(older.content_hash, newer.content_hash)
    before, after = older.own_graders, newer.own_graders
    has_new_own = False
    # With the same evaluator the suite's graders are the same, whatever the stored versions say.
    if not _same(older.run.evaluator_fingerprint, newer.run.evaluator_fingerprint):
        has_new_own = differ(before, after)
        before, after = older.graders, newer.graders
    is_regraded = differ(before, after) and (has_new_own or not has_same_manifest)
    return Edit(is_reworded and not has_same_manifest, is_regraded, _same(before, after))


def _edited_before_any_sync(pairs: Sequence[tuple[Definition, Definition]]) -> list[bool]:
    """The manifests differ, and the `updated_at` that a sync first saw lies between the runs."""
    is_stamped = [
        older.version is None
        and older.content_hash is None
        and newer.known_since is not None
        and older.run.sorts_at < newer.known_since
        and differ(older.run.case_manifest_hash, newer.run.case_manifest_hash)
        for older, newer in pairs
    ]
    # A deploy from code gives every case a new id and a new time, which says nothing about any of them.
    if all(is_stamped) and not any(_same(older.case_id, newer.case_id) for older, newer in pairs):
        return [False] * len(pairs)
    return is_stamped


def _edited_twice_between_syncs(pairs: Sequence[tuple[Definition, Definition]]) -> list[bool]:
    """Only the manifests differ. So a later edit hides this one, and any case that has one may be it."""
    is_unexplained = all(
        differ(older.run.case_manifest_hash, newer.run.case_manifest_hash)
        and older.run.evaluator_fingerprint == newer.run.evaluator_fingerprint
        and older.roster == newer.roster
        and older.version is newer.version
        and older.case_id is not None
        for older, newer in pairs
    )
    is_suspect = [is_unexplained and newer.is_edited_later for _, newer in pairs]
    return [False] * len(pairs) if all(is_suspect) else is_suspect  # that would single out none


def _same(this: str | None, other: str | None) -> bool:
    """Both are known, and equal."""
    return this == other and this is not None
