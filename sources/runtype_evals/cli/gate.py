"""What `gate` prints. A line never starts with someone's text, which a CI runner could take for a command."""

from collections import Counter

from ..commands.gate_results import GateResult, SuiteVerdict, describe_case
from ..text import percent
from .output import program, say

_CASES_SHOWN = 5


def print_gate(result: GateResult) -> None:
    for suite in result.suites:
        if suite.outcome != "skipped":
            _print_suite(suite)
    for doubt in result.doubts:
        say(doubt, "unknown")
    counts = Counter(suite.outcome for suite in result.suites)
    tally = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items()) or "none judged"
    say(f"{result.status}, exit code {result.exit_code}. Suites: {tally}.", "gate")


def _print_suite(suite: SuiteVerdict) -> None:
    name = f"{suite.suite_name} ({suite.suite_id})" if suite.suite_name else suite.suite_id
    score = f", {percent(suite.score)} ({suite.passed_cases} of {suite.scored_cases})"
    say(f"{name}{score if suite.score is not None else ''}", suite.outcome)
    for reason in suite.reasons:
        say(reason.message, f"  {reason.code}")
    for note in suite.notes:
        say(note, "  note")
    if suite.run_id and (suite.comparisons or suite.reasons):
        track = f" on {suite.track}" if suite.track else ""
        version = f", version {suite.agent_version_id}" if suite.agent_version_id else ""
        others = f", with {len(suite.run_ids) - 1} more of its runs" if len(suite.run_ids) > 1 else ""
        say(f"{suite.run_id}{track}{version}{others}", "  run")
    for row in suite.comparisons:
        label = "  last good run" if row["compared_to"] == "reference" else "  against"
        say(
            f"{row['other_run_id']}, {row['other_passed_cases']} of {row['other_scored_cases']} passed", label
        )
    for case in suite.cases[:_CASES_SHOWN]:
        say(describe_case(case), "    broke" if suite.has_broken else "    fails")
    left = len(suite.cases) - _CASES_SHOWN
    label = f"    {left:,} more, and why" if left > 0 else "    why"
    for row in suite.comparisons:
        if row["broken"]:
            say(f"{program()} compare {row['other_run_id']} {row['run_id']}", label)
            label = "    why"
