"""The tenant page: its failing cases in all suites."""

from ..views.reader import Reader, grouped
from .reading import Page
from .records import read_failures_where, read_suites

_CASES = """
    select suite_id, count(case when is_current then 1 end) as cases from {_analysis_cases}
    where tenant_id = %s group by suite_id
"""
_SCORES = "select * from {tenant_scores} where tenant_id = %s"
_ANY_RESULT = "select run_id from {case_results} where tenant_id = %s limit 1"
_INCIDENTS = """
    select * from {incidents}
    where incident_id in (select incident_id from {incident_cases} where tenant_id = %s)
    order by case when ending is null then 0 else 1 end, started_at desc
"""


def read_tenant(reader: Reader, tenant_id: str) -> Page | None:
    cases, scores = reader.by("suite_id", _CASES, tenant_id), reader.by("suite_id", _SCORES, tenant_id)
    if not (cases or scores or reader.row(_ANY_RESULT, tenant_id)):
        return None
    suites = read_suites(reader)
    condition = "facts.is_latest_run and not facts.passed and facts.tenant_id = %s"
    failures = grouped("suite_id", read_failures_where(reader, condition, tenant_id))
    incidents = [row for row in reader.rows(_INCIDENTS, tenant_id) if row["suite_id"] in suites]
    own = [
        suite | {"own": scores.get(key), "failures": failures[key]}
        for key, suite in suites.items()
        if key in scores or cases.get(key, {}).get("cases")
    ]
    return {
        "tenant_id": tenant_id,
        "suites": sorted(own, key=lambda suite: (-len(suite["failures"]), not suite["gap"])),
        "incidents": [row | {"suite": suites[row["suite_id"]]} for row in incidents],
    }
