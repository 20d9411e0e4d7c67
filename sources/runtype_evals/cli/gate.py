"""What `gate` prints. A line never starts with someone's text, which a CI runner could take for a command."""

from collections import Counter

from ..commands.gate import GateResult, SuiteVerdict
from ..tables.columns import Row
from ..text import percent
from .compare import describe_test
from .invocation import command
from .output import say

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
    # Two references often tell the same story, so one that adds no finding is left out.
    cited = {(reason.run_id, reason.other_run_id) for reason in suite.reasons}
    shown = [row for row in suite.comparisons if (row["run_id"], row["other_run_id"]) in cited]
    for row in shown or suite.comparisons[:1]:
        _print_comparison(row)
    if suite.run_id and not suite.comparisons and suite.outcome != "passed":
        say(suite.run_id, "  run")


def _print_comparison(row: Row) -> None:
    say(f"{row['run_id']} on {row['track']}, {row['passed_cases']} of {row['scored_cases']} passed", "  run")
    other = f"{row['other_passed_cases']} of {row['other_scored_cases']} passed"
    say(f"{row['other_run_id']}, {other}", "  against")
    say(describe_test(row), "  verdict")
    for name in row["broken"][:_CASES_SHOWN]:
        say(name, "    broke")
    if row["broken"]:
        left = len(row["broken"]) - _CASES_SHOWN
        label = f"    {left:,} more, and why" if left > 0 else "    why"
        say(f"{command()} compare {row['other_run_id']} {row['run_id']}", label)
