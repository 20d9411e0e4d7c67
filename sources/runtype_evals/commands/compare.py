"""Two runs, versions or aliases side by side. Every figure comes from the views."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from ..api.run_models import IN_FLIGHT
from ..configuration import load_settings
from ..errors import NothingSyncedError, SettingsError
from ..settings import Settings
from ..tables.columns import Row
from ..text import shortened
from ..views.catalog import PUBLIC_VIEWS
from ..warehouse.comparisons import Wanted, read_comparisons
from ..warehouse.sql import marks
from .history import (
    Reader,
    alias_of,
    as_json_values,
    by_suite,
    candidates,
    open_views,
    read,
    read_runs,
    unknown_suite,
)

_KINDS: dict[str, Callable[[Row], str | None]] = {
    "alias": alias_of,
    "track": lambda run: run["track"],
    "version": lambda run: run["agent_version_id"],
    "run": lambda run: run["run_id"],
}
_STALE = "select suite_id, suite_name, message from {suite_findings} where SUITES and finding = 'stale'"
_FAILURES = """
    select suite_id, run_id, result_index, failed_grader, grader_label, reasoning, error
    from {case_facts} where SUITES and run_id in (RUNS) and (not passed or failed_grader is not null)
"""


@dataclass(frozen=True)
class Comparison:
    """In each row, `run_id` is B's run and `other_run_id` is A's."""

    comparisons: list[Row] = field(default_factory=list)  # with the columns of `run_comparisons`
    runs: list[Row] = field(default_factory=list)  # with those of `run_summary`
    flipped: list[Row] = field(default_factory=list)  # with those of `case_changes`, and `reason`
    notes: list[str] = field(default_factory=list)  # what was left out, or may be out of date

    @property
    def exit_code(self) -> int:
        return 0 if self.comparisons else 3

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, as `--json` prints them."""
        return {**as_json_values(asdict(self)), "exit_code": self.exit_code}


def compare(a: str, b: str, *, suite_ids: str | Sequence[str] | None = None, **settings: Any) -> Comparison:
    """Compares B against A, suite by suite, from the warehouse. Needs no key.

    Each is a run id, an agent version id, an alias or a track, and stands for its latest scored run.
    `settings` say where the warehouse is, as for `sync`. An unknown name raises a `RuntypeEvalsError`.
    """
    loaded = load_settings(suite_ids=suite_ids, **settings)
    return run_compare(loaded, a, b, loaded.suite_ids if suite_ids else ())


def run_compare(settings: Settings, a: str, b: str, suite_ids: Sequence[str] = ()) -> Comparison:
    with open_views(settings) as reader:
        if not reader.has_history:
            raise NothingSyncedError("The warehouse has no history to compare. Sync without --no-history.")
        sql, runs = reader.sql, read_runs(reader.sql)
        names = {row["suite_id"]: row["name"] for row in read(sql, "select suite_id, name from {suites}")}
        # A deleted suite is compared only if it, or one of its runs, is asked for.
        wanted = {*(suite_ids or names), *(run["suite_id"] for run in runs if run["run_id"] in (a, b))}
        names |= {run["suite_id"]: run["suite_name"] for run in runs}
        for suite_id in suite_ids:
            if suite_id not in names:
                raise SettingsError(unknown_suite(suite_id, names))
        sides = [_runs_named(name.strip(), runs) for name in (a, b)]
        named_runs = [found[0] for kind, found in sides if kind == "run"]
        if len({run["suite_id"] for run in named_runs}) > 1:
            first, second = (shortened(run["suite_name"] or run["suite_id"], 80) for run in named_runs)
            raise SettingsError(f"These runs belong to two suites, {first} and {second}. Name two of one.")
        if named_runs:
            wanted = {named_runs[0]["suite_id"]} & set(suite_ids or names)
        of_a, of_b = (by_suite(found) for _, found in sides)
        pairs, notes, last_runs = [], [], {run["suite_id"]: run for run in runs}
        for suite_id in sorted(wanted, key=lambda one: (names[one] or "", one)):
            if (suite_id in of_a and suite_id in of_b) or suite_ids:
                pair, remarks = _pair([(a, of_a.get(suite_id, [])), (b, of_b.get(suite_id, []))])
                if (last := last_runs.get(suite_id)) and _says_nothing_yet(last) and len(named_runs) < 2:
                    remarks.append(f"a newer run, {last['run_id']}, is still {last['status']}.")
                pairs += [Wanted(suite_id, *pair)] if pair else []
                notes += [f"{names[suite_id] or suite_id}: {remark}" for remark in remarks]
        if not suite_ids and (lone := wanted & (of_a.keys() ^ of_b.keys())):
            notes.append(f"Left out: {len(lone):,} suite(s) that only one of the two ran.")
        if not pairs:
            return Comparison(notes=[*notes, "No suite has two scored runs to compare under these names."])
        return _read_comparison(reader, pairs, notes)


def _runs_named(name: str, runs: list[Row]) -> tuple[str, list[Row]]:
    """`run:`, `version:`, `alias:` or `track:` in front says which is meant."""
    if not name:
        raise SettingsError("A name is blank. Give a run id, an agent version id or an alias.")
    meanings = {
        kind: found
        for kind, name_of in _KINDS.items()
        if (found := [run for run in runs if name_of(run) == name.removeprefix(f"{kind}:")])
    }
    if name.startswith("alias:") and "alias" in meanings:
        meanings.pop("track", None)  # the same runs
    if len(meanings) > 1:
        choices = " or ".join(f"{kind}:{shortened(name, 80)}" for kind in meanings)
        raise SettingsError(f"`{shortened(name, 80)}` is ambiguous. Write {choices}.")
    if not meanings:
        newest_first = sorted(runs, key=lambda run: -run["run_number"])
        known = {
            one: one
            for name_of in _KINDS.values()
            for run in newest_first
            if (one := name_of(run)) and not one.startswith("alias:")
        }
        raise SettingsError(
            f"The warehouse has no run, version or alias `{shortened(name, 80)}`. {candidates(name, known)}"
        )
    [(kind, found)] = meanings.items()
    if kind in ("version", "alias"):  # a run with another model is used only in a suite that has no other
        plain = [run for run in found if not (run["has_overrides"] or run["track"].startswith("model:"))]
        covered = {run["suite_id"] for run in plain}
        found = plain + [run for run in found if run["suite_id"] not in covered]
    return kind, found


def _says_nothing_yet(run: Row) -> bool:
    return run["status"] in IN_FLIGHT and not run["agent_target_resolution"]


def _pair(sides: list[tuple[str, list[Row]]]) -> tuple[tuple[str, str] | None, list[str]]:
    """The latest scored run of B and of A in one suite, and what a reader should know about that choice."""
    chosen, remarks = [], []
    for name, runs in sides:
        scored = [run for run in runs if run["is_scored"]]
        if not runs:
            remarks.append(f"{name} has no run here.")
        elif not runs[-1]["is_scored"]:
            instead = f", so {name} stands for an earlier one" if scored else ""
            status = runs[-1]["status"] or "status unknown"
            remarks.append(f"the run {runs[-1]['run_id']} ({status}) has no scores{instead}.")
        chosen += [run["run_id"] for run in scored[-1:]]
    if len(chosen) == 2 and chosen[0] == chosen[1]:
        remarks.append(f"both names stand for the run {chosen[0]}.")
    return ((chosen[1], chosen[0]) if len(set(chosen)) == 2 else None), remarks


def _read_comparison(reader: Reader, pairs: list[Wanted], notes: list[str]) -> Comparison:
    sql, (totals, cases) = reader.sql, read_comparisons(reader.dataset, pairs)
    columns, order = PUBLIC_VIEWS["run_comparisons"].columns, {pair.run_id: n for n, pair in enumerate(pairs)}
    rows = [{name: row[name] for name in columns} for row in totals]
    rows.sort(key=lambda row: order[row["run_id"]])
    suite_ids, run_ids = (
        {row["suite_id"] for row in rows},
        [run_id for pair in pairs for run_id in (pair.run_id, pair.other_run_id)],
    )
    summaries = f"select * from {{run_summary}} where SUITES and run_id in ({marks(run_ids)}) order by run_id"
    failures = {
        (row["run_id"], row["result_index"]): row
        for row in read(sql, _FAILURES.replace("RUNS", marks(run_ids)), suite_ids, *run_ids)
    }
    flipped = [case for case in cases if case["change"] in ("regressed", "fixed")]
    flipped.sort(key=lambda case: (order[case["run_id"]], case["passed"], case["result_index"]))
    for case in flipped:
        miss = failures.get((case["run_id"], case["result_index"]), {})
        case |= {name: miss.get(name) for name in ("failed_grader", "reasoning")}
        side = "other_" if case["passed"] else ""
        case["reason"] = _reason(failures.get((case[f"{side}run_id"], case[f"{side}result_index"])))
    stale = [f"{row['suite_name']}: {row['message']}" for row in read(sql, _STALE, suite_ids)]
    return Comparison(rows, read(sql, summaries, suite_ids, *run_ids), flipped, notes + stale)


def _reason(failure: Row | None) -> str | None:
    """Why the case failed, in whichever of the two runs it did."""
    if failure is None:
        return None
    if failure["error"]:
        return f"error: {failure['error']}"
    parts = (failure["failed_grader"], failure["reasoning"] or failure["grader_label"])
    return ": ".join(filter(None, parts)) or None
