"""What the tables must hold, worked out from the account without any of the source's code."""

import json
from datetime import datetime

CURRENT = ("suites", "cases", "latest_runs", "graders", "warnings")
OF_AGENTS = ("deployments", "agent_versions", "alias_periods")
HISTORY = (
    "runs",
    "case_results",
    "grader_results",
    "reviews",
    "run_steps",
    "tool_calls",
    "suite_versions",
    "case_versions",
    *OF_AGENTS,
)


def snapshot(db, tables=CURRENT + HISTORY):
    """Every row, with its load id, so that a rewrite shows too."""
    with db.connected():
        return {table: in_order(db.rows(f"select * from {table}")) for table in tables}


def in_order(rows):
    return sorted(rows, key=lambda row: json.dumps(row, sort_keys=True, default=str))


def assert_mirrors(db, account, suite_ids=None):
    expected = {table: [] for table in CURRENT}
    for suite_id in account.suites if suite_ids is None else suite_ids:
        for table, row in _current_rows(account.suite_answer(suite_id)):
            expected[table].append(row)
    with db.connected():
        for table, rows in expected.items():
            _assert_holds(db, table, rows)


def assert_has_history(db, account):
    """For the suites that exist. Ids that a later deletion blanks upstream are left out."""
    expected = {table: [] for table in HISTORY if not (table.endswith("_versions") or table in OF_AGENTS)}
    for run in account.runs.values():
        if not run.suite_id:
            continue
        for table, row in _history_rows(run):
            expected[table].append({"run_id": run.id, "suite_id": run.suite_id, **row})
    with db.connected():
        for table, rows in expected.items():
            _assert_holds(db, table, rows, "where suite_id in (select suite_id from suites)")


def assert_up_to_date(db, account):
    with db.connected():
        assert_mirrors(db, account)
        assert_has_history(db, account)


def _assert_holds(db, table, rows, condition=""):
    columns = ", ".join(rows[0]) if rows else "*"
    assert in_order(db.rows(f"select {columns} from {table} {condition}")) == in_order(rows), table


def _time(text):
    return text and datetime.fromisoformat(text)


def _float(number):
    return None if number is None else float(number)


def _dig(value, *keys):
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _current_rows(suite):
    owner, defaults = {"suite_id": suite["id"]}, suite["identityDefaults"]
    row = {
        **owner,
        "name": suite["name"],
        "description": suite["description"],
        "target_type": suite["targetType"],
        "target_id": suite["agentId"] or suite["flowId"],
        "target_name": suite["targetName"],
        "agent_id": suite["agentId"],
        "flow_id": suite["flowId"],
        "is_default": suite["isDefault"],
        "case_count": suite["caseCount"],
        "enabled_case_count": suite["enabledCaseCount"],
        "baseline_run_id": suite["baselineBatchExecutionId"],
        "recorded_tool_mode": suite["recordedToolMode"],
        "recorded_tool_unmatched_policy": suite["recordedToolUnmatchedPolicy"],
        "last_modified_source": suite["lastModifiedSource"],
        "default_tenant_id": _dig(defaults, "tenant", "id"),
        "default_end_user_id": _dig(defaults, "endUser", "id"),
        "default_end_user_email": _dig(defaults, "endUser", "email"),
        "judge_agree": _dig(suite, "judgeAgreement", "agree"),
        "judge_total": _dig(suite, "judgeAgreement", "total"),
        "created_at": _time(suite["createdAt"]),
        "updated_at": _time(suite["updatedAt"]),
        "extra": None,
    }
    yield "suites", row
    yield from _grader_rows(suite["graders"], {**owner, "case_id": None})
    for case in suite["cases"]:
        row = {
            **owner,
            "case_id": case["id"],
            **{name: case.get(name) for name in ("name", "enabled", "origin", "notes", "input", "expected")},
            "tenant_id": _dig(case, "input", "tenant", "id") or _dig(defaults, "tenant", "id"),
            "end_user_id": _dig(case, "input", "endUser", "id") or _dig(defaults, "endUser", "id"),
            "has_own_graders": case["graders"] is not None,
            "created_at": _time(case["createdAt"]),
            "updated_at": _time(case["updatedAt"]),
            "extra": None,
        }
        yield "cases", row
        yield from _grader_rows(case["graders"] or [], {**owner, "case_id": case["id"]})
    for index, warning in enumerate(suite.get("warnings", [])):
        row = {"code": warning["code"], "message": warning["message"], "agent_id": warning.get("agentId")}
        yield "warnings", {**owner, "warning_index": index, **row}
    if run := suite["latestRun"]:
        total, aborted = run["totalCases"], run["platformAbortedCases"]
        row = {"platform_aborted_cases": aborted, "scored_cases": total and total - aborted}
        yield "latest_runs", {**owner, "run_id": run["runId"], **_outcome(run), **row}


def _grader_rows(graders, owner):
    for index, grader in enumerate(graders):
        row = {"kind": grader and grader["kind"], "severity": grader and grader.get("severity", "gate")}
        yield "graders", {**owner, "grader_index": index, **row, "config": grader}


def _outcome(run):
    return {
        "status": run["status"],
        "score": _float(run["score"]),
        "passed_cases": run["passedCases"],
        "total_cases": run["totalCases"],
        "started_at": _time(run["startedAt"]),
        "completed_at": _time(run["completedAt"]),
    }


def _history_rows(run):
    yield "runs", _outcome(run.latest_run_answer())
    for index, case in enumerate(run.scores_answer()["cases"]):
        row = {"case_name": case["name"], "passed": case["passed"], "is_scored": bool(case["outcomes"])}
        texts = {"error": case.get("error"), "output_excerpt": case["outputExcerpt"]}
        yield "case_results", {"result_index": index, **row, **texts}
        for outcome in case["outcomes"]:
            row = {
                "score_id": outcome["scoreId"],
                "result_index": index,
                "grader_index": outcome["graderIndex"],
                "severity": outcome.get("severity", "gate"),
                "score": _float(outcome.get("score")),
                **{
                    name: outcome.get(name) for name in ("kind", "passed", "verdict", "reasoning", "evidence")
                },
            }
            yield "grader_results", row
    for score_id, verdict in run.reviews.items():
        yield "reviews", {"score_id": score_id, "human_verdict": verdict}
    for step in (step for steps in run.steps.values() for step in steps):
        row = {
            "step_result_id": step["stepResultId"],
            "record_name": step["recordName"],
            "model": step["modelUsed"],
            "prompt_tokens": step["promptTokens"],
            "completion_tokens": step["completionTokens"],
            "cost": step["totalCost"],
            "duration_ms": step["durationMs"],
            "tool_call_count": len(step["toolCalls"]),
            "executed_at": _time(step["executedAt"]),
        }
        yield "run_steps", row
        for call in step["toolCalls"]:
            row = {
                "tool_execution_id": call["toolExecutionId"],
                "step_result_id": step["stepResultId"],
                "tool_name": call["toolName"],
                "status": call["status"],
                "error_message": call.get("errorMessage"),
                "duration_ms": call.get("executionTimeMs"),
                "executed_at": _time(call["executedAt"]),
            }
            yield "tool_calls", row
