"""Which definition each result ran under, and how the definitions of two results differ."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .arrays import NONE, Flags, Ints, count_by, ints, look_up, numbered, pick, starts_group
from .history import SuiteHistory
from .results import Results
from .runs import Run
from .versions import first_runs, in_force, oldest_first

_SUITES_GRADERS = -2  # in place of a case's own


class Differences(NamedTuple):
    """Each has an item for each pair of results."""

    is_reworded: Flags  # the input or the expected value was edited
    is_regraded: Flags  # other graders judged it, and that makes it another case
    has_same_graders: Flags  # False if that is unknown


class Definitions:
    def __init__(self, history: SuiteHistory, runs: Sequence[Run], results: Results, keys: Ints) -> None:
        self._runs, self._results = runs, results
        self._manifest = numbered(run.case_manifest_hash for run in runs)
        self._evaluator = numbered(run.evaluator_fingerprint for run in runs)

        case_numbers = {case_id: number for number, case_id in enumerate(results.case_ids)}
        used = [version for version in history.case_versions if version["case_id"] in case_numbers]
        self._case_versions = cases = oldest_first(used, "case_id")
        owners, starts = ints(case_numbers[row["case_id"]] for row in cases), first_runs(cases, runs)
        seen = in_force(cases, owners, starts, results.load_ids, (results.case_id, results.run))

        self._suite_versions = suites = oldest_first(history.suite_versions, "suite_id")
        every_run = np.zeros(len(runs), np.int64), np.arange(len(runs))
        loads = [run.load_id for run in runs]
        self._suite_version = in_force(
            suites, np.zeros(len(suites), np.int64), first_runs(suites, runs), loads, every_run
        )

        graders = numbered(row["graders"] for row in (*cases, *suites))
        own_graders = np.where(graders == NONE, _SUITES_GRADERS, graders)[: len(cases)]
        self._own_graders = pick(own_graders, seen)
        self._suite_graders = pick(graders[len(cases) :], self._suite_version)
        self._graders_version = seen

        contents = numbered(row["content_hash"] for row in cases)
        self.version = self._by_manifest(seen, contents, keys)
        self._content = _bridged(pick(contents, self.version), keys)
        # For a result with a known version, the first run since the oldest stored version of its case.
        self._known_since = pick(starts[np.searchsorted(owners, owners)], self.version)

    @property
    def version_ids(self) -> list[str]:
        """What `version` and `graders_versions` point to: the versions of the cases, then of the suite."""
        return [row["version_id"] for row in (*self._case_versions, *self._suite_versions)]

    def has_own_graders(self, positions: Ints) -> Flags:
        return pick(self._own_graders, positions) >= 0

    def were_replaced_unseen(self, run: Run, other: Run) -> bool:
        """Whether the other run had another manifest, and none of its definitions is known."""
        is_unknown = self._content[self._results.of_run[other.run_number]] == NONE
        return run.case_manifest_hash != other.case_manifest_hash and bool(is_unknown.all())

    def between(self, here: Ints, there: Ints, groups: Ints) -> Differences:
        """`here` and `there` are results of the same cases. Each group holds those of two runs."""
        runs, other_runs = self._results.run[here], self._results.run[there]
        has_same_manifest = _same(self._manifest[runs], self._manifest[other_runs])
        has_same_evaluator = _same(self._evaluator[runs], self._evaluator[other_runs])
        is_reworded = _differ(self._content[here], self._content[there]) | self._unseen(here, there, groups)

        own, other_own = self._own_graders[here], self._own_graders[there]
        # With the same evaluator the suite's graders are the same, whatever the stored versions say.
        graders, other_graders = (
            np.where((side == _SUITES_GRADERS) & ~has_same_evaluator, self._suite_graders[numbers], side)
            for side, numbers in ((own, runs), (other_own, other_runs))
        )
        has_new_own = _differ(own, other_own) & ~has_same_evaluator
        return Differences(
            is_reworded=is_reworded & ~has_same_manifest,
            is_regraded=_differ(graders, other_graders) & (has_new_own | ~has_same_manifest),
            has_same_graders=_same(graders, other_graders),
        )

    def graders_versions(self) -> Ints:
        """For each result, the version that lists its graders."""
        trusted = self._trusted_suite_versions()
        of_suite = np.where(trusted == NONE, NONE, trusted + len(self._case_versions))[self._results.run]
        return np.where(self._own_graders == _SUITES_GRADERS, of_suite, self._graders_version)

    def _unseen(self, here: Ints, there: Ints, groups: Ints) -> Flags:
        """An edit from before any sync saw the case: the manifests differ, and `updated_at` lies between."""
        results = self._results
        older, newer = np.minimum(here, there), np.maximum(here, there)
        is_stamped = (
            (self._content[older] == NONE)
            & (self.version[older] == NONE)
            & (results.run[older] < self._known_since[newer])
            & _differ(self._manifest[results.run[older]], self._manifest[results.run[newer]])
        )
        # A deploy from code gives every case a new id and a new time, which says nothing about any of them.
        is_untouched = ~is_stamped | _same(results.case_id[here], results.case_id[there])
        is_telling = count_by(groups[is_untouched], groups.max(initial=0) + 1) > 0
        is_edited: Flags = is_stamped & is_telling[groups]
        return is_edited

    def _by_manifest(self, seen: Ints, contents: Ints, keys: Ints) -> Ints:
        """Runs with one manifest ran the same definitions, so the first that is known holds for them all."""
        manifests = self._manifest[self._results.run]
        groups = np.where((keys == NONE) | (manifests == NONE), NONE, keys * len(self._runs) + manifests)
        known = np.flatnonzero((seen != NONE) & (groups != NONE))
        known_groups, firsts = np.unique(groups[known], return_index=True)
        first = pick(seen[known[firsts]], look_up(known_groups, groups))
        return np.where((seen == NONE) | _differ(pick(contents, seen), pick(contents, first)), first, seen)

    def _trusted_suite_versions(self) -> Ints:
        """A suite's graders can change without moving its `updatedAt`.

        So a version is trusted only for a run that was the newest when it was loaded, and for the runs that
        share that run's evaluator fingerprint.
        """
        next_load: dict[int, str] = {}
        trusted: dict[str, int] = {}
        for run, version in zip(reversed(self._runs), self._suite_version[::-1].tolist(), strict=True):
            if not run.has_results or version == NONE:
                continue
            was_newest = version not in next_load or run.load_id < next_load[version]
            if was_newest or run.evaluator_fingerprint is None:
                trusted[run.evaluator_fingerprint or run.run_id] = version
            if was_newest:
                next_load[version] = run.load_id
        return ints(trusted.get(run.evaluator_fingerprint or run.run_id, NONE) for run in self._runs)


def _bridged(contents: Ints, keys: Ints) -> Ints:
    """An unknown content counts as unchanged if the case's known ones before and after it are equal."""
    order = np.argsort(keys, kind="stable")
    values, cases = contents[order], np.cumsum(starts_group(keys[order]) | (keys[order] == NONE))
    known = np.flatnonzero(values != NONE)
    following = np.searchsorted(known, np.arange(len(values)))
    before, after = pick(known, following - 1), pick(known, following)
    is_bridged = _same(pick(cases, before), pick(cases, after)) & (
        pick(values, before) == pick(values, after)
    )
    bridged = contents.copy()
    bridged[order[is_bridged]] = values[after[is_bridged]]
    return bridged


def _same(these: Ints, those: Ints) -> Flags:
    """Both are known, and equal."""
    is_same: Flags = (these == those) & (these != NONE)
    return is_same


def _differ(these: Ints, those: Ints) -> Flags:
    """Both are known, and not equal."""
    differ: Flags = (these != those) & (these != NONE) & (those != NONE)
    return differ
