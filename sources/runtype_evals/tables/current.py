"""The five tables that mirror the API as it is now."""

from .columns import EXTRA, Column, Table

SUITE_ID = Column("suite_id", "text", "The suite.")
CASE_ID = Column("case_id", "text", "The case. A deploy of a suite managed in code can change every id.")
RUN_ID = Column("run_id", "text", "The run.")
CREATED_AT = Column("created_at", "timestamp", "When it was created in Runtype.")
UPDATED_AT = Column("updated_at", "timestamp", "Runtype's `updatedAt`. Not every change moves it.")

SUITE_DEFINITION = (
    Column("name", "text", "The suite's name."),
    Column("description", "text", "What the suite is for."),
    Column("target_type", "text", "`agent` or `flow`."),
    Column("target_id", "text", "The agent or flow under test."),
    Column("recorded_tool_mode", "text", "How captured cases replay: `next_step` or `continue`."),
    Column("recorded_tool_unmatched_policy", "text", "What an unrecorded tool call does: `fail` or `stub`."),
    Column("default_tenant_id", "text", "The tenant of cases that name none."),
    Column("default_end_user_id", "text", "The end user of cases that name none."),
    Column("default_end_user_email", "text", "That end user's e-mail address.", is_content=True),
)
CASE_DEFINITION = (
    Column("name", "text", "The case's name. Not always unique."),
    Column("enabled", "bool", "Whether runs include the case."),
    Column("origin", "text", "Where the case came from, such as `manual` or `saved_from_run`."),
    Column("notes", "text", "The author's notes.", is_content=True),
    Column("input", "json", "What the case feeds the target.", is_content=True),
    Column("expected", "json", "What a right answer holds.", is_content=True),
)
RUN_OUTCOME = (
    Column("status", "text", "Such as `queued`, `processing`, `completed` or `failed`."),
    Column("score", "double", "Runtype's score, from 0 to 1. Null while unscored."),
    Column("passed_cases", "bigint", "Cases that passed."),
    Column("total_cases", "bigint", "Cases in the run, aborted ones included."),
    Column("platform_aborted_cases", "bigint", "Cases that Runtype aborted, where known. Not in the score."),
    Column("started_at", "timestamp", "When the run began."),
    Column("completed_at", "timestamp", "When it ended. Null while in flight."),
)

SUITES = Table(
    "suites",
    grain="suite",
    key=("suite_id",),
    columns=(
        SUITE_ID,
        *SUITE_DEFINITION,
        Column("target_name", "text", "The target's name. Null once the target is deleted."),
        Column("agent_id", "text", "The target, if it is an agent."),
        Column("flow_id", "text", "The target, if it is a flow."),
        Column("is_default", "bool", "Whether this is its target's default suite."),
        Column("case_count", "bigint", "Cases, by Runtype's count."),
        Column("enabled_case_count", "bigint", "Enabled cases, by Runtype's count."),
        Column("baseline_run_id", "text", "The run pinned as the baseline."),
        Column("last_modified_source", "text", "What last wrote it. `sdk` and `terraform` mean code."),
        Column("judge_agree", "bigint", "AI verdicts that a reviewer agreed with. Null until reviewed."),
        Column("judge_total", "bigint", "AI verdicts reviewed, over all runs. Null until reviewed."),
        CREATED_AT,
        UPDATED_AT,
        EXTRA,
    ),
)
CASES = Table(
    "cases",
    grain="case",
    key=("case_id",),
    columns=(
        CASE_ID,
        SUITE_ID,
        *CASE_DEFINITION,
        Column("tenant_id", "text", "The case's own tenant, else the suite's. A business join key."),
        Column("end_user_id", "text", "The case's own end user, else the suite's. A business join key."),
        Column("has_own_graders", "bool", "Whether its own graders, even none, replace the suite's."),
        CREATED_AT,
        UPDATED_AT,
        EXTRA,
    ),
)
LATEST_RUNS = Table(
    "latest_runs",
    grain="suite that has run",
    key=("suite_id",),
    columns=(
        SUITE_ID,
        RUN_ID,
        *RUN_OUTCOME,
        Column("scored_cases", "bigint", "Total less aborted: the score's denominator."),
        EXTRA,
    ),
)
GRADERS = Table(
    "graders",
    grain="grader of a suite, or of a case that has its own",
    key=("suite_id", "case_id", "grader_index"),
    columns=(
        SUITE_ID,
        Column("case_id", "text", "The case. Null for the suite's own graders."),
        Column("grader_index", "bigint", "Position in its list, from 0."),
        Column("kind", "text", "Such as `ai`, `contains` or `called_tool`."),
        Column("severity", "text", "`gate` (also when unset) or `soft`."),
        Column("config", "json", "The whole grader object."),
    ),
)
WARNINGS = Table(
    "warnings",
    grain="warning that Runtype raises on a suite",
    key=("suite_id", "warning_index"),
    columns=(
        SUITE_ID,
        Column("warning_index", "bigint", "Position in the suite's list, from 0."),
        Column("code", "text", "Such as `AGENT_NOT_DEPLOYED`."),
        Column("message", "text", "Runtype's explanation."),
        Column("agent_id", "text", "The agent concerned, if any."),
        EXTRA,
    ),
)

CURRENT_TABLES = (SUITES, CASES, LATEST_RUNS, GRADERS, WARNINGS)
