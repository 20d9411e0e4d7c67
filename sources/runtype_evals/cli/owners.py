"""Runs `forget`, `export` and `import`, and prints what they did."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..commands.export import export
from ..commands.forget import Outcome, forget, list_rules, parse_rules, preview, undo
from ..commands.import_ import import_
from ..errors import SettingsError
from ..settings import Settings
from ..tables.rules import PERSONAL, Kind, Rule
from ..warehouse.catalog import OUR_TABLES
from .output import print_json, print_table, say


def run_forget(
    settings: Settings,
    given: Mapping[str, Any],
    *,
    is_confirmed: bool,
    is_list: bool,
    is_undo: bool,
    as_json: bool,
) -> None:
    if is_list:
        if is_undo or any(given.values()):
            raise SettingsError("--list shows every rule, and takes no rule and no --undo.")
        return _print_rules(list_rules(settings), as_json)
    rules = parse_rules({Kind(name): value for name, value in given.items()})
    if is_undo:
        return _print_undoing(undo(settings, rules, is_confirmed=is_confirmed), is_confirmed, as_json)
    return _print_erasure(
        (forget if is_confirmed else preview)(settings, rules), settings, is_confirmed, as_json
    )


def run_export(settings: Settings, as_json: bool) -> None:
    assert settings.export
    _print_counts(export(settings, settings.export), f"Exported to {settings.export}.", as_json)


def run_import(settings: Settings, folder: str, as_json: bool) -> None:
    if "://" in folder:
        raise SettingsError("Give a folder on this machine, not a URL. Copy the export here first.")
    _print_counts(import_(settings, Path(folder)), "Imported. The next sync carries on from here.", as_json)


def _print_rules(rules: dict[Rule, datetime], as_json: bool) -> None:
    if as_json:
        print_json({"rules": [rule._asdict() | {"created_at": made} for rule, made in rules.items()]})
    elif rules:
        rows = [(str(rule), f"{made.astimezone(UTC):%Y-%m-%d %H:%M} UTC") for rule, made in rules.items()]
        print_table(["rule", "made"], rows)
    else:
        say("No rules.")


def _print_erasure(outcomes: Sequence[Outcome], settings: Settings, is_done: bool, as_json: bool) -> None:
    if as_json:
        return _print_outcomes(outcomes, is_done)
    for outcome in outcomes:
        rule = str(outcome.rule)
        if outcome.rows:
            verb = "blank" if outcome.rule.kind in (*PERSONAL, Kind.CONTENT) else "delete"
            header = f"rows {verb.removesuffix('e')}ed" if is_done else f"rows to {verb}"
            say(rule)
            rows = [(table, f"{count:,}") for table, count in _in_order(outcome.rows).items()]
            print_table(["table", header], rows, numeric=[header])
        elif outcome.was_stored:
            say(f"{rule} is a rule already, and matches nothing that is left.")
        else:
            advice = "" if outcome.rule.kind in (Kind.CONTENT, Kind.BEFORE) else " Check the id."
            say(f"{rule} matches nothing that is stored.{advice}", "warning")
    if not is_done:
        return say("Nothing was changed. To erase this and keep it out of later syncs, add --yes.")
    say("The rule is stored, and later syncs keep to it.", "ok")
    if settings.export:
        return say(f"The export in {settings.export} was written again.")
    return say("Backups and exports still hold what they held. To write an export again, add --export DIR.")


def _print_undoing(outcomes: Sequence[Outcome], is_done: bool, as_json: bool) -> None:
    rules = ", ".join(str(outcome.rule) for outcome in outcomes)
    if as_json:
        _print_outcomes(outcomes, is_done)
    elif is_done:
        say(f"Removed {rules}. The next sync brings back what Runtype still has.", "ok")
    else:
        say(f"Nothing was changed. To remove {rules}, so that syncs load that again, add --yes.")


def _print_counts(rows: dict[str, int], summary: str, as_json: bool) -> None:
    if as_json:
        return print_json({"status": "ok", "rows": rows, "exit_code": 0})
    print_table(["table", "rows"], [(name, f"{count:,}") for name, count in rows.items()], numeric=["rows"])
    return say(summary, "ok")


def _print_outcomes(outcomes: Sequence[Outcome], is_done: bool) -> None:
    rules = [
        outcome.rule._asdict() | {"was_stored": outcome.was_stored, "rows": _in_order(outcome.rows)}
        for outcome in outcomes
    ]
    print_json({"status": "ok" if is_done else "preview", "rules": rules, "exit_code": 0})


def _in_order(rows: Mapping[str, int]) -> dict[str, int]:
    return {table.name: rows[table.name] for table in OUR_TABLES if table.name in rows}
