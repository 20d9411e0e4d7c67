"""The front page: every suite in the order of `suite_findings`, and the tenants behind failing cases."""

from collections import Counter, defaultdict

from ..api.run_models import IN_FLIGHT
from ..tables.columns import Row
from .reading import Dataset, Page

_FINDINGS = "select * from {suite_findings} order by priority, suite_name nulls last, suite_id, message"
_SUITES = """
    select suite_id, name, target_type, target_id, target_name, scored_at, score, score_low, score_high,
        passed_cases, scored_cases, last_run_status, track, checked_at
    from {suite_health} order by name nulls last, suite_id
"""
_TENANTS = """
    select tenant_id, suite_id, failed_cases, total_cases from {tenant_scores}
    where tenant_id is not null order by failed_cases desc, suite_id
"""
# Stands in for the row of `suite_health` where there is none: a suite that is deleted, or was never read.
_NO_HEALTH: Row = dict.fromkeys(
    (
        *("name", "target_type", "target_id", "target_name", "scored_run_id", "scored_at", "score"),
        *("score_low", "score_high", "passed_cases", "scored_cases", "last_run_id", "last_run_status"),
        *("last_run_at", "track", "checked_at", "agent_version_id", "judge_agree", "judge_total"),
    )
)


def read_overview(dataset: Dataset) -> Page:
    health = {suite["suite_id"]: describe(suite["suite_id"], suite) for suite in dataset.rows(_SUITES)}
    # Suites with the same name are told apart by their target, and if that is the same too, by their id.
    labels = Counter(_name_and_target(suite) for suite in health.values())
    names = Counter(name for name, _ in labels.elements())
    for suite in health.values():
        name, target = _name_and_target(suite)
        suite |= {"shares_name": names[name] > 1, "shares_name_and_target": labels[name, target] > 1}
    return {"health": health, "tenant_scores": dataset.rows(_TENANTS)}


def read_findings(dataset: Dataset) -> Page:
    """By suite, the most urgent first. This is the slowest view, so it is read once for all pages."""
    findings: dict[str, list[Row]] = {}
    for finding in dataset.rows(_FINDINGS):
        findings.setdefault(finding["suite_id"], []).append(finding)
    return {"findings": findings}


def describe(suite_id: str, health: Row | None) -> Row:
    suite = _NO_HEALTH | (health or {}) | {"suite_id": suite_id}
    return suite | {"is_loaded": health is not None, "is_running": suite["last_run_status"] in IN_FLIGHT}


def in_order(health: dict[str, Row], findings: dict[str, list[Row]]) -> list[Row]:
    """Suites with findings, then those with no score, then the healthy ones."""
    # Without history, a suite has no score while a run is in flight, so it may be failing.
    unknown = [suite_id for suite_id, suite in health.items() if suite["score"] is None]
    suites = []
    for suite_id in dict.fromkeys([*findings, *unknown, *health]):
        own = findings.get(suite_id, [])
        suites.append(
            (health.get(suite_id) or describe(suite_id, None))
            | {"findings": own, "severity": own[0]["severity"] if own else None}
            | {"is_stale": any(finding["finding"] == "stale" for finding in own)}
        )
    return suites


def search(suites: list[Row], tenants: list[Row], query: str) -> tuple[list[Row], list[Row]]:
    """The suites and tenants that match every word, plus those suites' tenants and those tenants' suites."""
    words = query.casefold().split()

    def matches(*texts: str | None) -> bool:
        text = " ".join(filter(None, texts)).casefold()
        return all(word in text for word in words)

    def texts_of(suite: Row) -> list[str | None]:
        findings = (f"{one['severity']} {one['finding']} {one['message']}" for one in suite["findings"])
        names = (suite[name] for name in ("name", "suite_id", "target_name", "target_id"))
        return [*names, *findings, "running" if suite["is_running"] else None]

    found = {suite["suite_id"] for suite in suites if matches(*texts_of(suite))}
    # A whole id means that tenant, and not also those whose ids begin with it.
    named = [tenant for tenant in tenants if tenant["tenant_id"] == query] or [
        tenant for tenant in tenants if matches(tenant["tenant_id"])
    ]
    shown = found.union(*map(_suite_ids, named))
    return (
        [suite for suite in suites if suite["suite_id"] in shown],
        [tenant for tenant in tenants if tenant in named or found & _suite_ids(tenant)],
    )


def _suite_ids(tenant: Row) -> set[str]:
    return {suite["suite_id"] for suite in tenant["suites"]}


def _name_and_target(suite: Row) -> tuple[str, str | None]:
    return " ".join((suite["name"] or "").split()), suite["target_name"] or suite["target_id"]


def failing_tenants(scores: list[Row], suites: dict[str, Row]) -> list[Row]:
    tenants: dict[str, Row] = defaultdict(lambda: {"failed_cases": 0, "total_cases": 0, "suites": []})
    for score in scores:
        tenant = tenants[score["tenant_id"]]
        tenant["failed_cases"] += score["failed_cases"]
        tenant["total_cases"] += score["total_cases"]
        if score["failed_cases"] and score["suite_id"] in suites:
            tenant["suites"].append(suites[score["suite_id"]])
    failing = [tenant | {"tenant_id": name} for name, tenant in tenants.items() if tenant["failed_cases"]]
    return sorted(failing, key=lambda tenant: (-tenant["failed_cases"], tenant["tenant_id"]))
