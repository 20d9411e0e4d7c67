"""The gate's result as a JUnit report, which CI services show as tests."""

from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

from ..errors import SettingsError
from ..text import printable
from .gate_results import GateResult, describe_case

_TAGS = {"failed": "failure", "unknown": "error", "skipped": "skipped"}


def write_junit(result: GateResult, path: str | Path) -> None:
    """One test for each suite, for each case that failed it, and for each doubt."""
    report = Element("testsuite", name="runtype-evals gate")

    def add_test(group: str, name: str, outcome: str, lines: list[str]) -> None:
        test = SubElement(report, "testcase", classname=printable(group), name=printable(name))
        if outcome in _TAGS:
            SubElement(test, _TAGS[outcome], message=printable(lines[0]))
        SubElement(test, "system-out").text = "\n".join(map(printable, lines))

    for suite in result.suites:
        name = suite.suite_name or suite.suite_id
        lines = [f"{reason.code}: {reason.message}" for reason in suite.reasons]
        add_test(
            suite.suite_id, name, suite.outcome, [*lines, *suite.notes, *map(describe_case, suite.cases)]
        )
        if suite.has_broken:
            for case in suite.cases:
                add_test(name, case["case_name"] or case["case_id"], "failed", [describe_case(case)])
    for number, doubt in enumerate(result.doubts, 1):
        add_test("gate", f"doubt {number}", "unknown", [doubt])

    counted = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    report.attrib |= {name: str(len(report.findall(pattern))) for name, pattern in counted.items()}
    root = Element("testsuites")
    root.append(report)
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
    except OSError as error:
        raise SettingsError(f"--junit can't write `{printable(str(path))}`: {error.strerror}.") from None
