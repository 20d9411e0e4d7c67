"""The rule for an end user or a tenant: which cases are theirs, and what is left of those rows.

Rows that are stored and rows that arrive pass through the same code, and a second pass changes nothing.
"""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..api import json_text
from ..tables.columns import Row, Table
from ..tables.current import CASES, GRADERS, SUITES
from ..tables.history import CASE_RESULTS, CASE_VERSIONS, GRADER_RESULTS, RUN_STEPS, RUNS, TOOL_CALLS
from ..tables.rules import PERSONAL, Kind, Rule, Trace
from ..tables.run_rows import error_facts
from .sightings import DEFINITIONS, HASH_LENGTH, NO_NAME, Sighting, ids_of, name_hash, sighting, stand_in

FORGOTTEN_GRADERS = '["forgotten"]'  # null would mean that the case used its suite's graders
# All that `People.keeps` reads of a result or a step.
JUDGED_BY = {
    CASE_RESULTS: ("suite_id", "case_id", "case_name", "end_user_id", "tenant_id"),
    RUN_STEPS: ("suite_id", "record_name"),
}
PARENT_OF = {GRADER_RESULTS: CASE_RESULTS, TOOL_CALLS: RUN_STEPS}  # a row is erased along with its parent
_EMAIL = "default_end_user_email"


@dataclass
class _Suite:
    """A suite that has had a forgotten person's case. Only what can be tied to someone else stays in it."""

    traces: set[Trace] = field(default_factory=set)
    # The traces again, as the rules that cover its default, each case id and each hash of a name.
    defaults: set[Rule] = field(default_factory=set)
    by_case: dict[str | None, set[Rule]] = field(default_factory=dict)
    by_name: dict[str, set[Rule]] = field(default_factory=dict)
    # Of the other cases too. These are not stored, so each sync finds them anew.
    case_ids: set[str | None] = field(default_factory=set)
    names: set[tuple[str | None, str]] = field(default_factory=set)
    names_of_others: set[str] = field(default_factory=set)

    def add(self, trace: Trace) -> None:
        self.traces.add(trace)
        if trace.name_hash is None:
            self.defaults.add(trace.rule)
        elif trace.name_hash != NO_NAME:
            self.by_name.setdefault(trace.name_hash, set()).add(trace.rule)
        if trace.case_id:
            self.by_case.setdefault(trace.case_id, set()).add(trace.rule)

    def note_cases(self, cases: list[Sighting]) -> None:
        self.case_ids |= {seen.case_id for seen in cases if seen.table is not CASE_RESULTS}
        self.names |= {(seen.case_id, seen.name_hash) for seen in cases}
        others = self.case_ids - self.by_case.keys()
        self.names_of_others = {name for case_id, name in self.names if case_id in others} - {NO_NAME}

    def keeps(self, table: Table, row: Row) -> bool:
        """Whether the row is surely someone else's. Text about the whole suite or run may quote any case."""
        if table in (CASES, CASE_VERSIONS, GRADERS):
            return row["case_id"] not in self.by_case
        if table is RUN_STEPS:
            name = name_hash(row["record_name"])
            return name in self.names_of_others and name not in self.by_name
        return table is CASE_RESULTS and self._keeps_result(row)

    def _keeps_result(self, row: Row) -> bool:
        case_id, name, ids = row["case_id"], name_hash(row["case_name"]), ids_of(row)
        if case_id in self.by_case:
            return False
        if namesakes := self.by_name.get(name):
            return case_id is not None and all(rule.kind in ids for rule in namesakes)
        # A result gets ids only from a case that a sync has seen.
        return bool(ids) or case_id in self.case_ids or name in self.names_of_others

    def left_of(self, table: Table, row: Row) -> Row:
        """What an erased row gets in place of its names, and what stays of its content."""
        if table is CASES:
            return {"name": stand_in(row["name"])}
        if table is CASE_VERSIONS:
            return {"name": stand_in(row["name"]), "graders": row["graders"] and FORGOTTEN_GRADERS}
        if table is GRADERS:
            return {"config": None}
        if table is CASE_RESULTS:
            return {"case_name": stand_in(row["case_name"])}
        if table is RUN_STEPS:  # under a name that they share with someone, a step can be counted for neither
            is_shared = name_hash(row["record_name"]) in self.names_of_others
            return {"record_name": None if is_shared else stand_in(row["record_name"])}
        if table is RUNS:
            return self._errors_of_others(row)
        return {_EMAIL: row[_EMAIL]} if _EMAIL in row and self._has_other_default(row) else {}

    def _errors_of_others(self, run: Row) -> Row:
        def is_kept(entry: object) -> bool:
            fields = entry if isinstance(entry, dict) else {}
            texts = {name: value for name, value in fields.items() if isinstance(value, str)}
            return self._keeps_result({"case_id": texts.get("caseId"), "case_name": texts.get("name")})

        entries = json_text.load(run["case_errors"] or "[]")
        kept = list(filter(is_kept, entries)) if isinstance(entries, list) else []
        return {name: run[name] for name in error_facts(None)} if kept == entries else error_facts(kept)

    def _has_other_default(self, row: Row) -> bool:
        ids = ids_of(row, "default_")
        return not self.defaults or (Kind.END_USER in ids and self.defaults.isdisjoint(ids.items()))


class People:
    """Worker threads call it too, each for a suite of its own."""

    def __init__(self, rules: Iterable[Rule] = (), traces: Iterable[Trace] = ()) -> None:
        self._rules = {rule for rule in rules if rule.kind in PERSONAL}
        self._suites: dict[str, _Suite] = {}
        self.new_traces: deque[Trace] = deque()  # which are yet to be stored
        for trace in traces:
            if trace.rule in self._rules:  # format 2 stored longer hashes
                self._remember(trace._replace(name_hash=trace.name_hash and trace.name_hash[:HASH_LENGTH]))
        self.new_traces.clear()

    def __bool__(self) -> bool:
        return bool(self._rules)

    @property
    def suite_ids(self) -> list[str]:
        """The suites that have had their cases."""
        return list(self._suites)

    def traces_in(self, suite_id: str) -> set[Trace]:
        return self._suites[suite_id].traces if suite_id in self._suites else set()

    def take_new_traces(self) -> list[Trace]:
        return [self.new_traces.popleft() for _ in range(len(self.new_traces))]

    def learn(self, sightings: Iterable[Sighting]) -> None:
        """Finds their cases. Give it all that is known of a suite's definitions in one call."""
        by_suite = defaultdict[str, list[Sighting]](list)
        for seen in sightings:
            by_suite[seen.suite_id].append(seen)
        for suite_id, found in by_suite.items():
            inherited = self._learn_defaults([seen for seen in found if seen.is_of_suite])
            cases = [seen for seen in found if not seen.is_of_suite]
            # An id leads to a name, and that to the id after a deploy, in whichever order the rows come.
            while sum(self._learn_case(seen, inherited) for seen in cases):
                pass
            if suite := self._suites.get(suite_id):
                suite.note_cases(cases)

    def keeps(self, table: Table, row: Row) -> bool:
        """Whether `erase` leaves this result or step, and its children, as they are."""
        suite = self._suites.get(row["suite_id"])
        return suite is None or suite.keeps(table, row)

    def erase(self, rows: dict[Table, list[Row]]) -> None:
        """In place. Give a run's results together with its outcomes, and its steps with its tool calls."""
        if not self._rules:
            return
        self.learn(
            sighting(table, row) for table in (*DEFINITIONS, CASE_RESULTS) for row in rows.get(table, ())
        )
        kept_parents = {
            child: {_key(parent, row) for row in rows.get(parent, ()) if self.keeps(parent, row)}
            for child, parent in PARENT_OF.items()
        }
        for table, found in rows.items():
            parent = PARENT_OF.get(table)
            for row in found:
                if suite := self._suites.get(row.get("suite_id", "")):
                    is_kept = _key(parent, row) in kept_parents[table] if parent else suite.keeps(table, row)
                    if not is_kept:
                        row.update(dict.fromkeys(table.content_columns) | suite.left_of(table, row))

    def _learn_defaults(self, sightings: list[Sighting]) -> set[Rule]:
        """Returns the rules that take each case with no id of its own.

        Versions don't say whose default they had, so they all count when a default is first found.
        After that, the cases of a later default are told apart as they arrive.
        """
        inherited = set()
        for seen in sightings:
            for rule in self._named_in(seen):
                if self._remember(Trace(rule, seen.suite_id)) or seen.table is SUITES:
                    inherited.add(rule)
        return inherited

    def _learn_case(self, seen: Sighting, inherited: set[Rule]) -> int:
        """Returns the number of new traces."""
        rules, own_ids = self._named_in(seen), seen.own_ids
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
        return sum(map(self._remember, traces))

    def _named_in(self, seen: Sighting) -> set[Rule]:
        return {Rule(kind, value) for kind, value in seen.ids.items()} & self._rules

    def _remember(self, trace: Trace) -> bool:
        if trace in self.traces_in(trace.suite_id):
            return False
        self._suites.setdefault(trace.suite_id, _Suite()).add(trace)
        self.new_traces.append(trace)
        return True


def _key(table: Table, row: Row) -> tuple[object, ...]:
    return tuple(row[name] for name in table.key)
