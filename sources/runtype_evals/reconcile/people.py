"""The rule for an end user or a tenant: which cases are theirs, and what is left of those rows.

Rows that are stored and rows that arrive pass through the same code, and a second pass changes nothing.
"""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..api import json_text
from ..tables.columns import Row, Table
from ..tables.current import CASES, GRADERS, SUITES
from ..tables.history import (
    CASE_RESULTS,
    CASE_VERSIONS,
    GRADER_RESULTS,
    RUN_STEPS,
    RUN_TABLES,
    RUNS,
    SUITE_VERSIONS,
    TOOL_CALLS,
)
from ..tables.rules import PERSONAL, Kind, Rule, Trace
from ..tables.run_rows import error_facts
from .sightings import HASH_LENGTH, NO_NAME, SIGHTED_COLUMNS, Sighting, ids_of, name_hash, sighting, stand_in

FORGOTTEN_GRADERS = '["forgotten"]'  # null would mean that the case used its suite's graders
_EMAIL = "default_end_user_email"


def blank(table: Table, rows: Iterable[Row]) -> None:
    blanks = dict.fromkeys(table.content_columns)
    for row in rows:
        row.update(blanks)


@dataclass
class _SuiteCases:
    """What is known of a suite that has had a forgotten person's case."""

    traces: set[Trace] = field(default_factory=set)
    defaults: set[Rule] = field(default_factory=set)
    by_case: dict[str | None, set[Rule]] = field(default_factory=dict)
    by_name: dict[str, set[Rule]] = field(default_factory=dict)
    # Of all its cases, theirs or not. These are not stored, so each sync finds them anew.
    case_ids: set[str | None] = field(default_factory=set)
    names: set[tuple[str | None, str]] = field(default_factory=set)

    def add(self, trace: Trace) -> None:
        self.traces.add(trace)
        if trace.name_hash is None:
            self.defaults.add(trace.rule)
        elif trace.name_hash != NO_NAME:
            self.by_name.setdefault(trace.name_hash, set()).add(trace.rule)
        if trace.case_id:
            self.by_case.setdefault(trace.case_id, set()).add(trace.rule)

    def names_of_others(self) -> set[str]:
        others = self.case_ids - self.by_case.keys()
        return {name for case_id, name in self.names if case_id in others} - {NO_NAME}

    def is_someone_elses(self, result: Row, names_of_others: set[str]) -> bool:
        case_id, name, ids = result["case_id"], name_hash(result["case_name"]), ids_of(result)
        if case_id in self.by_case:
            return False
        if namesakes := self.by_name.get(name):
            return case_id is not None and all(rule.kind in ids for rule in namesakes)
        # A result gets ids only from a case that a sync has seen.
        return bool(ids) or case_id in self.case_ids or name in names_of_others


class People:
    """Worker threads call it too, each for a suite of its own."""

    def __init__(self, rules: Iterable[Rule] = (), traces: Iterable[Trace] = ()) -> None:
        self._rules = {rule for rule in rules if rule.kind in PERSONAL}
        self._suites: dict[str, _SuiteCases] = {}
        self._new: deque[Trace] = deque()
        for trace in traces:
            if trace.rule in self._rules:
                self._remember(trace._replace(name_hash=trace.name_hash and trace.name_hash[:HASH_LENGTH]))
        self._new.clear()

    def __bool__(self) -> bool:
        return bool(self._rules)

    @property
    def suite_ids(self) -> list[str]:
        """The suites that have had their cases."""
        return list(self._suites)

    def traces_in(self, suite_id: str) -> set[Trace]:
        return self._suites[suite_id].traces if suite_id in self._suites else set()

    def take_new_traces(self) -> list[Trace]:
        return [self._new.popleft() for _ in range(len(self._new))]

    def learn(self, sightings: Iterable[Sighting]) -> None:
        """Finds their cases. Give it all that is known of a suite's definitions in one call."""
        by_suite = defaultdict[str, list[Sighting]](list)
        for seen in sightings:
            by_suite[seen.suite_id].append(seen)
        for suite_id, found in by_suite.items():
            inherited = self._learn_defaults(found)
            cases = [seen for seen in found if seen.table not in (SUITES, SUITE_VERSIONS)]
            # An id leads to a name, and that to the id after a deploy, in whichever order the rows come.
            while sum(self._learn_case(seen, inherited) for seen in cases):
                pass
            if suite := self._suites.get(suite_id):
                suite.case_ids |= {seen.case_id for seen in cases if seen.table is not CASE_RESULTS}
                suite.names |= {(seen.case_id, seen.name_hash) for seen in cases}

    def erase(self, rows: dict[Table, list[Row]]) -> None:
        """In place. Give a run's results together with its outcomes, and its steps with its tool calls."""
        if not self._rules:
            return
        self.learn(sighting(table, row) for table in SIGHTED_COLUMNS for row in rows.get(table, ()))
        by_suite = defaultdict[str, defaultdict[Table, list[Row]]](lambda: defaultdict(list))
        for table, found in rows.items():
            for row in found:
                if row.get("suite_id") in self._suites:
                    by_suite[row["suite_id"]][table].append(row)
        for suite_id, suite_rows in by_suite.items():
            suite = self._suites[suite_id]
            _erase_cases(suite, suite_rows)
            _erase_runs(suite, suite_rows)
            for table, found in suite_rows.items():
                for row in found:
                    keeps_email = _EMAIL in row and self._has_other_default(suite, row)
                    kept = {_EMAIL: row[_EMAIL]} if keeps_email else {}
                    blank(table, [row])
                    row.update(kept)

    def _learn_defaults(self, sightings: list[Sighting]) -> set[Rule]:
        """Returns the rules that take each case with no id of its own.

        Versions don't say whose default they had, so they all count when a default is first found.
        After that, the cases of a later default are told apart as they arrive.
        """
        inherited = set()
        for seen in sightings:
            if seen.table in (SUITES, SUITE_VERSIONS):
                for rule in self._named_in(seen.ids):
                    if self._remember(Trace(rule, seen.suite_id)) or seen.table is SUITES:
                        inherited.add(rule)
        return inherited

    def _learn_case(self, seen: Sighting, inherited: set[Rule]) -> bool:
        """Returns whether anything was new."""
        rules, own_ids = self._named_in(seen.ids), seen.own_ids
        # A case that was given to someone else is known again by its name together with their id.
        labels = {kind: name_hash(f"{seen.name_hash} {own_id}") for kind, own_id in (own_ids or {}).items()}
        if suite := self._suites.get(seen.suite_id):
            namesakes = suite.by_name.get(seen.name_hash, set())
            rules.update(suite.by_case.get(seen.case_id, ()))
            if own_ids is not None:
                rules.update(rule for rule in namesakes | inherited if rule.kind not in own_ids)
                rules.update(*(suite.by_name.get(label, ()) for label in labels.values()))
            elif seen.table is CASES:
                rules.update(rule for rule in namesakes if rule.kind not in seen.ids)
        traces = [Trace(rule, seen.suite_id, seen.case_id, seen.name_hash) for rule in rules]
        for rule in rules:
            if rule.kind in labels and seen.ids[rule.kind] != rule.value:
                traces.append(Trace(rule, seen.suite_id, seen.case_id, labels[rule.kind]))
        return sum(map(self._remember, traces)) > 0

    def _has_other_default(self, suite: _SuiteCases, row: Row) -> bool:
        ids = ids_of(row, "default_")
        return not self._named_in(ids) and (Kind.END_USER in ids or not suite.defaults)

    def _named_in(self, ids: dict[Kind, str]) -> set[Rule]:
        return {Rule(kind, value) for kind, value in ids.items()} & self._rules

    def _remember(self, trace: Trace) -> bool:
        if trace in self.traces_in(trace.suite_id):
            return False
        self._suites.setdefault(trace.suite_id, _SuiteCases()).add(trace)
        self._new.append(trace)
        return True


def _erase_cases(suite: _SuiteCases, rows: dict[Table, list[Row]]) -> None:
    """Takes the tables that it deals with out of `rows`, as `_erase_runs` does."""
    for table in (CASES, CASE_VERSIONS):
        for row in rows.pop(table, ()):
            if row["case_id"] in suite.by_case:
                blank(table, [row])
                row["name"] = stand_in(row["name"])
                if row.get("graders"):
                    row["graders"] = FORGOTTEN_GRADERS
    for row in rows.pop(GRADERS, ()):
        if row["case_id"] in suite.by_case:
            row["config"] = None


def _erase_runs(suite: _SuiteCases, rows: dict[Table, list[Row]]) -> None:
    """A row keeps its text only if it can be tied to someone else."""
    others = suite.names_of_others() if rows.keys() & RUN_TABLES else set()
    kept_results, kept_steps = set(), set()
    for row in rows.pop(RUNS, ()):
        _erase_run(suite, row, others)
    for row in rows.pop(CASE_RESULTS, ()):
        if suite.is_someone_elses(row, others):
            kept_results.add((row["run_id"], row["result_index"]))
        else:
            blank(CASE_RESULTS, [row])
            row["case_name"] = stand_in(row["case_name"])
    for row in rows.pop(RUN_STEPS, ()):
        name = name_hash(row["record_name"])
        if name in others and name not in suite.by_name:
            kept_steps.add((row["run_id"], row["step_result_id"]))
        else:
            blank(RUN_STEPS, [row])
            # Under a name that they share with someone, a step can be counted for neither.
            row["record_name"] = None if name in others else stand_in(row["record_name"])
    for table, key, kept in (
        (GRADER_RESULTS, "result_index", kept_results),
        (TOOL_CALLS, "step_result_id", kept_steps),
    ):
        blank(table, (row for row in rows.pop(table, ()) if (row["run_id"], row[key]) not in kept))


def _erase_run(suite: _SuiteCases, row: Row, others: set[str]) -> None:
    """Of its `caseErrors`, those of other people's cases stay."""

    def is_kept(entry: object) -> bool:
        fields = entry.items() if isinstance(entry, dict) else ()
        texts = {name: value for name, value in fields if isinstance(value, str)}
        return suite.is_someone_elses(
            {"case_id": texts.get("caseId"), "case_name": texts.get("name")}, others
        )

    entries = json_text.load(row["case_errors"] or "[]")
    kept = list(filter(is_kept, entries)) if isinstance(entries, list) else []
    errors = {name: row[name] for name in error_facts(None)} if kept == entries else error_facts(kept)
    blank(RUNS, [row])
    row.update(errors)
