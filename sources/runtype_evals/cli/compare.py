"""What `compare` prints."""

from ..commands.compare import Comparison
from ..tables.columns import Row
from ..text import percent, shortened
from .output import print_table, say

_CASES_SHOWN = 50
_FIGURES = ("run", "track", "version", "score", "cost", "latency")


def print_comparison(found: Comparison, a: str, b: str) -> None:
    runs = {run["run_id"]: run for run in found.runs}
    headers = ["", f"A: {shortened(a, 60)}", f"B: {shortened(b, 60)}"]
    for row in found.comparisons:
        before, after = runs[row["other_run_id"]], runs[row["run_id"]]
        say(f"{row['suite_name'] or 'A deleted suite'} ({row['suite_id']})", "suite")
        figures = zip(_FIGURES, _figures(before), _figures(after), strict=True)
        print_table(headers, [line for line in figures if any(line[1:])])
        why = _obstacle(before, after) if row["verdict"] == "not_comparable" else ""
        say(describe_test(row, why), "verdict")
        flipped = [case for case in found.flipped if case["run_id"] == row["run_id"]]
        for case in flipped[:_CASES_SHOWN]:
            reason = f" ({'was ' * case['passed']}{shortened(case['reason'], 200)})" if case["reason"] else ""
            say(f"{case['case_name'] or case['case_id']}{reason}", "  fixed" if case["passed"] else "  broke")
        if len(flipped) > _CASES_SHOWN:
            say(f"{len(flipped) - _CASES_SHOWN:,} cases, which --json lists", "  more")
        say()
    for note in found.notes:
        say(note, "note")


def describe_test(row: Row, why: str = "") -> str:
    """A row of `run_comparisons` in words."""
    counts = f"{row['regressed']:,} broke and {row['fixed']:,} fixed of {row['paired_cases']:,} paired cases"
    counts += "".join(f", {row[name]:,} {name}" for name in ("added", "removed", "redefined") if row[name])
    if row["verdict"] == "not_comparable":
        return f"not comparable{why}; {counts}"
    return f"{row['verdict']} (p = {row['p_value']:.2g}); {counts}"


def _obstacle(before: Row, after: Row) -> str:
    if bool(before["strict"]) != bool(after["strict"]):
        return ", since only one run was strict"
    if before["evaluator_fingerprint"] != after["evaluator_fingerprint"]:
        return ", since the graders changed"
    return ", since no case is the same in both"


def _figures(run: Row) -> tuple[str | None, ...]:
    score = f"{percent(run['score'])} ({run['passed_cases']:,} of {run['scored_cases']:,})"
    cost = None if run["cost"] is None else f"{'at least ' * bool(run['unpriced_steps'])}${run['cost']:,.4f}"
    duration = run["step_duration_ms"]
    latency = None if duration is None else f"{duration / run['scored_cases'] / 1000:,.2f} s a case"
    return run["run_id"], run["track"], run["agent_version_id"], score, cost, latency
