"""Which suites need attention, and why."""

from typing import NamedTuple

from ..api.run_models import ABORTED
from ..tables.columns import Row

COMPARED_TO = {"previous": "the previous run", "baseline": "the baseline"}


class Concern(NamedTuple):
    rank: int  # the lower, the more urgent
    reason: str


def concern(suite: Row) -> Concern | None:
    for compared_to, other in COMPARED_TO.items():
        if suite["comparisons"].get(compared_to, {}).get("verdict") == "regressed":
            return Concern(0, f"Regressed against {other}")
    if suite["last_run_status"] in ABORTED:
        return Concern(1, f"Last run {suite['last_run_status']}")
    if suite["warning_count"]:
        return Concern(2, f"Warning: {suite['warning_codes'] or 'no code given'}")
    if (failing := (suite["scored_cases"] or 0) - (suite["passed_cases"] or 0)) > 0:
        return Concern(3, f"{failing:,} failing case{'s' * (failing > 1)}")
    if suite["last_run_id"] is None:
        return Concern(4, "Never ran")
    return None


def most_urgent_first(suites: list[Row]) -> list[Row]:
    def urgency(suite: Row) -> tuple[float, float, str]:
        found, score = concern(suite), suite["score"]
        return found.rank if found else float("inf"), 2 if score is None else score, suite["name"] or ""

    return sorted(suites, key=urgency)
