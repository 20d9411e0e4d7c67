"""The words of an alert: names, counts and run ids, and nothing that a case said."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..report import Finding
from ..text import shortened

# Chat services make mentions and links of these, and some undo any escaping. Look-alikes are safe.
_LOOK_ALIKES = str.maketrans("<>@[]`\\", "\u2039\u203a\uff20\uff3b\uff3d\u02cb\uff3c")


@dataclass(frozen=True)
class Alert:
    title: str
    body: str
    kind: str  # one of Apprise's: `failure`, `success` or `info`


def compose(raised: Sequence[Finding], cleared: Sequence[Finding], longest_body: int) -> Alert:
    """One message for all suites. Where that would be too long, it drops details first and then names."""
    bad, ended = _one_per_suite(raised), _one_per_suite(cleared)
    recovered = [one for one in ended if one.ending == "recovered"]
    counts = {"regressed": len(bad), "recovered": len(recovered), "closed": len(ended) - len(recovered)}
    tally = ", ".join(f"{n:,} suite{'s' * (n > 1)} {what}" for what, n in counts.items() if n)
    title = f"Runtype evals: {tally}"
    room = longest_body - len(title) - 2  # a service without titles puts it in the body
    heads = [_head(one) for one in (*bad, *ended)]
    lines = [f"{head}. {_details(one)}" for head, one in zip(heads, (*bad, *ended), strict=True)]
    body = "\n".join(lines)
    if len(body) > room:
        body = "\n".join(heads)
    shown = len(heads)
    while len(body) > room and shown:
        shown -= 1
        body = "\n".join([*heads[:shown], f"{len(heads) - shown:,} more: see runtype-evals status"])
    return Alert(title, body, "failure" if bad else "success" if recovered == ended else "info")


def inert(text: str) -> str:
    """Someone's text, so that it can't ping, link or format."""
    text = re.sub(r"&(?=#?\w+;)", "\uff06", shortened(text, 120).translate(_LOOK_ALIKES))
    return text.replace("://", "\uff1a//")


def _one_per_suite(findings: Sequence[Finding]) -> list[Finding]:
    """The most urgent one, and a recovery only if every finding of that suite ended in one."""
    chosen: dict[str, Finding] = {}
    for finding in sorted(findings, key=lambda one: one.ending == "recovered"):
        chosen.setdefault(finding.suite_id, finding)
    return list(chosen.values())


def _head(finding: Finding) -> str:
    state = {None: finding.finding, "recovered": "recovered"}.get(finding.ending, "closed")
    return f"{state.capitalize()}: {inert(finding.suite_name or finding.suite_id)}"


def _details(finding: Finding) -> str:
    if finding.ending:
        return finding.message
    return f"{finding.message} Run {inert(str(finding.run_id))} against {inert(str(finding.other_run_id))}."
