"""What `compare` prints."""

from ..commands.compare import Comparison
from ..tables.columns import Row
from ..text import percent, shortened
from ..views.reader import grouped
from .output import print_table, say

_CASES_SHOWN = 50
_FIGURES = ("latest run", "track", "version", "score", "cost", "latency")


def print_comparison(found: Comparison, a: str, b: str) -> None:
    runs = {run["run_id"]: run for run in found.runs}
    cases_of, flipped_of = grouped("suite_id", found.cases), grouped("suite_id", found.flipped)
    headers = ["", f"A: {shortened(a, 60)}", f"B: {shortened(b, 60)}"]
    for row, pooled in zip(found.comparisons, found.pooled, strict=True):
        suite_id, before, after = row["suite_id"], runs[row["other_run_id"]], runs[row["run_id"]]
        flipped = flipped_of[suite_id]
        say(f"{row['suite_name'] or 'A deleted suite'} ({suite_id})", "suite")
        figures = [
            line for line in zip(_FIGURES, _figures(before), _figures(after), strict=True) if any(line[1:])
        ]
        if pooled["runs"] == pooled["other_runs"] == 1:
            verdict, changed = row, flipped
        else:
            figures.append(("runs pooled", str(pooled["other_runs"]), str(pooled["runs"])))
            changed = [case for case in cases_of[suite_id] if case["change"] in ("regressed", "fixed")]
            verdict = pooled
        print_table(headers, figures)
        say(_describe_test(verdict, before, after), "verdict")
        _print_cases(changed, flipped)
        say()
    for note in found.notes:
        say(note, "note")


def _print_cases(changed: list[Row], flipped: list[Row]) -> None:
    reasons = {(case["case_id"], case["case_name"], case["change"]): case["reason"] for case in flipped}
    for case in sorted(changed, key=lambda case: case["change"] == "fixed")[:_CASES_SHOWN]:
        is_fixed, text = case["change"] == "fixed", case["case_name"] or case["case_id"]
        if "runs" in case:
            text = "{}, passed {passes} of {runs} after {other_passes} of {other_runs}".format(text, **case)
        if reason := case.get("reason") or reasons.get((case["case_id"], case["case_name"], case["change"])):
            text = f"{text} ({'was ' * is_fixed}{shortened(reason, 200)})"
        say(str(text), "  fixed" if is_fixed else "  broke")
    if len(changed) > _CASES_SHOWN:
        say(f"{len(changed) - _CASES_SHOWN:,} cases, which --json lists", "  more")


def _describe_test(row: Row, before: Row, after: Row) -> str:
    counts = f"{row['regressed']:,} broke and {row['fixed']:,} fixed of {row['paired_cases']:,} paired cases"
    counts += "".join(f", {row[name]:,} {name}" for name in ("added", "removed", "redefined") if row[name])
    if row["verdict"] == "not_comparable":
        return f"not comparable, since {_obstacle(before, after)}; {counts}"
    if row["verdict"] == "inconclusive" and not row["regressed"]:
        return f"no case broke; {counts}"
    return f"{row['verdict']} (p = {row['p_value']:.2g}); {counts}"


def _obstacle(before: Row, after: Row) -> str:
    if bool(before["strict"]) != bool(after["strict"]):
        return "only one run was strict"
    if before["evaluator_fingerprint"] != after["evaluator_fingerprint"]:
        return "the graders changed"
    return "no case is the same in both"


def _figures(run: Row) -> tuple[str | None, ...]:
    score = f"{percent(run['score'])} ({run['passed_cases']:,} of {run['scored_cases']:,})"
    cost = None if run["cost"] is None else f"{'at least ' * bool(run['unpriced_steps'])}${run['cost']:,.4f}"
    latency = None if run["latency_ms"] is None else f"{run['latency_ms'] / 1000:,.2f} s a case"
    return run["run_id"], run["track"], run["agent_version_id"], score, cost, latency
