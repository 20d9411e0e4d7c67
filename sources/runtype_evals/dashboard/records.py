"""What several pages read: suites as they stand, their runs, deployments and failures."""

from collections import Counter

from ..analysis.runs import MAIN
from ..api.run_models import IN_FLIGHT
from ..tables.columns import Row
from ..views.catalog import PUBLIC_VIEWS
from ..warehouse.sql import marks
from .formats import line
from .reading import Reader

_HEALTH = """
    select health.*, coalesce(runs.is_scored, false) as has_results from {suite_health} as health
    left join {_analysis_runs} as runs on runs.run_id = health.scored_run_id
"""
_LAST_SEEN = (
    "select suite_id, suite_name as name, target_type, target_id, followed_track from {_analysis_suites}"
)
_FINDINGS = "select * from {suite_findings}"
_WAITING = """
    select runs.suite_id, case when runs.is_skipped then 'forgotten' else runs.reason end as reason
    from {_sync_runs} as runs join {_analysis_suites} as suites on suites.scored_run_id = runs.run_id
"""
_RUNS = """
    select analysed.*, runs.status, runs.score, runs.passed_cases, runs.strict, runs.agent_version_id,
        runs.evaluator_fingerprint
    from {_analysis_runs} as analysed join {runs} as runs on runs.run_id = analysed.run_id
    where analysed.suite_id = %s and runs.suite_id = %s order by analysed.run_number
"""
_VERSIONS = "select * from {agent_versions} where agent_id = %s"
_LIVE_ALIAS = "select live_alias from {_analysis_receipts} where suite_id = %s"
_DEPLOYMENTS = """
    select periods.*, receipts.action, receipts.actor_user_id from {alias_periods} as periods
    left join {deployments} as receipts on receipts.deployment_id = periods.deployment_id
    where periods.agent_id = %s and periods.alias = %s order by periods.started_at
"""
_FAILURES = """
    select facts.run_id, facts.result_index, facts.suite_id, facts.case_id, facts.case_name, facts.tenant_id,
        facts.outcome, facts.failed_grader, facts.grader_label, facts.reasoning, facts.error,
        facts.started_at, cases.case_key, cases.status, cases.failing_since
    from {case_facts} as facts
    join {_analysis_results} as results on results.run_id = facts.run_id
        and results.result_index = facts.result_index
    left join {_analysis_cases} as cases on cases.suite_id = results.suite_id
        and cases.case_key = results.case_key
    where facts.outcome <> 'passed' and
"""
_CONTENT_RULE = "select * from {_forget_rules} where kind = 'content' and created_at is not null"
_NO_SUITE: Row = dict.fromkeys([*PUBLIC_VIEWS["suite_health"].columns, "followed_track"])


def read_suites(reader: Reader, only: str | None = None) -> dict[str, Row]:
    """Most urgent first. Deleted suites are among them, and those that could never be read."""
    where, ids = (" where suite_id = %s", [only]) if only else ("", [])
    health = reader.by("suite_id", f"select * from ({_HEALTH}) as suites{where}", *ids)
    last_seen = reader.by("suite_id", _LAST_SEEN + where, *ids)
    findings = reader.grouped("suite_id", f"{_FINDINGS}{where} order by priority, message", *ids)
    lacking = {key for key, suite in health.items() if suite["scored_cases"] and not suite["has_results"]}
    waiting = reader.by("suite_id", _WAITING) if lacking else {}
    suites: list[Row] = []
    for suite_id in findings | health | last_seen:
        own = findings.get(suite_id, [])
        suite = _NO_SUITE | {"suite_id": suite_id, "name": own[0]["suite_name"] if own else None}
        suite |= last_seen.get(suite_id, {}) | health.get(suite_id, {})
        suite |= {
            "findings": own,
            "severity": own[0]["severity"] if own else None,
            "stale": next((finding["message"] for finding in own if finding["finding"] == "stale"), None),
            "is_deleted": suite_id not in health and not own,
            "is_running": suite["last_run_status"] in IN_FLIGHT,
            "stand_in": suite["followed_track"] if suite["followed_track"] != MAIN else None,
            # Why the results of the run whose score stands are not in the history, if they are not.
            "gap": (waiting.get(suite_id, {}).get("reason") or "no_history") if suite_id in lacking else None,
        }
        suites.append(suite)
    _tell_apart(suites)
    return {suite["suite_id"]: suite for suite in sorted(suites, key=_urgency)}


def _urgency(suite: Row) -> tuple[float, bool, str, str]:
    """Without history, a suite has no score while a run is in flight. So it may be failing."""
    priority = suite["findings"][0]["priority"] if suite["findings"] else float("inf")
    return priority, suite["score"] is not None, suite["title"].casefold(), suite["suite_id"]


def _tell_apart(suites: list[Row]) -> None:
    """Suites with the same name get their target in their title, or else their id."""
    for suite in suites:
        suite["title"] = line(suite["name"] or suite["suite_id"], 250)
    for column in ("target_name", "suite_id"):
        uses = Counter(suite["title"] for suite in suites if not suite["is_deleted"])
        for suite in suites:
            if uses[suite["title"]] > 1 and suite[column]:
                suite["title"] += f" · {line(suite[column], 100)}"


def version_name(version_id: str | None, versions: dict[str, Row]) -> str:
    version = versions.get(version_id or "", {})
    name = line(version_id, 60) if version.get("version_number") is None else f"v{version['version_number']}"
    return f"{name} “{line(version['label'], 80)}”" if version.get("label") else name


def read_versions(reader: Reader, suite: Row) -> dict[str, Row]:
    return reader.by("agent_version_id", _VERSIONS, suite["target_id"] or "")


def read_runs(reader: Reader, suite: Row, versions: dict[str, Row]) -> dict[str, Row]:
    """Oldest first."""
    runs = reader.by("run_id", _RUNS, suite["suite_id"], suite["suite_id"])
    for run in runs.values():
        run |= {"number": run["run_number"] + 1, "version": version_name(run["agent_version_id"], versions)}
    return runs


def read_deployments(reader: Reader, suite: Row, versions: dict[str, Row]) -> list[Row]:
    """To the alias of the followed track, oldest first."""
    kind, _, alias = (suite["stand_in"] or "").partition(":")
    if kind != "alias":
        alias = (reader.row(_LIVE_ALIAS, suite["suite_id"]) or {}).get("live_alias", "")
    periods = reader.rows(_DEPLOYMENTS, suite["target_id"] or "", alias.lower())
    return [period | {"version": version_name(period["agent_version_id"], versions)} for period in periods]


def read_failures(reader: Reader, suite_id: str, *run_ids: str) -> list[Row]:
    """Aborted cases too."""
    condition = f"facts.suite_id = %s and facts.run_id in ({marks(run_ids)})"
    return read_failures_where(reader, condition, suite_id, *run_ids)


def read_failures_where(reader: Reader, condition: str, *parameters: str) -> list[Row]:
    return reader.rows(f"{_FAILURES} {condition} order by facts.started_at, facts.result_index", *parameters)


def is_content_erased(reader: Reader) -> bool:
    return reader.row(_CONTENT_RULE) is not None
