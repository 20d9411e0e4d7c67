"""The tables that outlive deletions upstream."""

from collections.abc import Iterable

from .columns import EXTRA, Column, Table
from .current import CASE_DEFINITION, CASE_ID, RUN_ID, RUN_OUTCOME, SUITE_DEFINITION, SUITE_ID
from .deployments import AGENT_TABLES

_SCORE_ID = Column("score_id", "text", "The outcome of one grader on one case in one run.")
_RESULT_INDEX = Column("result_index", "bigint", "The case's position in the run, from 0.")
_RESULT_CASE_ID = Column("case_id", "text", "The case. Null if it was deleted before the run was loaded.")
_VERSION_ID = Column(
    "version_id", "text", "A hash of the id and the definition, with a suffix on a return to one."
)
_FIRST_UPDATED_AT = Column("updated_at", "timestamp", "`updatedAt` when this definition was first seen.")
_BAD_VALUES = Column(
    "extra", "json", "Originals of values that had the wrong type. No prompts.", is_content=True
)

RUNS = Table(
    "runs",
    grain="run, in flight too",
    key=("run_id",),
    owner="run_id",
    columns=(
        RUN_ID,
        SUITE_ID,
        Column("name", "text", "The run's name."),
        *RUN_OUTCOME,
        Column("strict", "bool", "Whether a miss on a soft grader failed the case."),
        Column("agent_version_id", "text", "The agent version that ran."),
        Column("agent_target_alias", "text", "The alias that chose the version, such as `live`."),
        Column("case_manifest_hash", "text", "Runtype's hash of the cases that ran."),
        Column("evaluator_fingerprint", "text", "Runtype's hash of the graders that judged."),
        Column(
            "agent_target_resolution",
            "text",
            "How it chose the version: `alias`, `version` or other.",
            since=2,
        ),
        Column("total_records", "bigint", "Records that the run set out to process, one per case.", since=2),
        Column("failed_records", "bigint", "Records that could not be processed.", since=2),
        Column(
            "has_overrides",
            "bool",
            "Whether its `evalConfig` overrides the model or another setting.",
            since=2,
        ),
        Column(
            "override_model", "text", "The models that those overrides name, separated by commas.", since=2
        ),
        Column(
            "models",
            "text",
            "The models that its steps used, separated by commas. Null until it ends.",
            since=2,
        ),
        Column(
            "case_errors",
            "json",
            "Runtype's `caseErrors`: the cases that could not run. An ungraded run has no other account.",
            is_content=True,
            since=3,
        ),
        Column("first_error", "text", "The first of those errors.", is_content=True, since=3),
        EXTRA,
    ),
)
CASE_RESULTS = Table(
    "case_results",
    grain="case in a graded run",
    key=("run_id", "result_index"),
    owner="run_id",
    columns=(
        RUN_ID,
        _RESULT_INDEX,
        SUITE_ID,
        _RESULT_CASE_ID,
        Column("case_name", "text", "The case's name in that run."),
        Column("passed", "bool", "Runtype's verdict on the case."),
        Column("is_scored", "bool", "False where no grader ran, as in an aborted case."),
        Column("error", "text", "Why the case could not finish.", is_content=True),
        Column("output_excerpt", "text", "The start of the target's answer.", is_content=True),
        Column("execution_engine", "text", "What ran the case, such as `runtime`."),
        Column("tenant_id", "text", "The case's tenant when the result was first loaded."),
        Column("end_user_id", "text", "The case's end user when the result was first loaded."),
        Column("has_error", "bool", "Whether it came with an error. Kept under `--no-content`.", since=2),
        Column(
            "abort_signs",
            "bigint",
            "Signs that it was aborted, from 0 to 4. See `case_facts.outcome`.",
            since=2,
        ),
        EXTRA,
    ),
)
GRADER_RESULTS = Table(
    "grader_results",
    grain="outcome of a grader on a case in a run",
    key=("score_id",),
    owner="run_id",
    columns=(
        _SCORE_ID,
        RUN_ID,
        _RESULT_INDEX,
        SUITE_ID,
        _RESULT_CASE_ID,
        Column("grader_index", "bigint", "Position as of that run. Today's graders may differ."),
        Column("kind", "text", "The grader's kind."),
        Column("severity", "text", "`gate` (also when unset) or `soft`."),
        Column("passed", "bool", "Whether the grader passed the case."),
        Column("score", "double", "The grader's own score, on its own scale."),
        Column("verdict", "text", "An AI judge's `pass`, `fail` or `insufficient_evidence`."),
        Column("reasoning", "text", "The grader's explanation.", is_content=True),
        Column("evidence", "json", "The messages and tool calls that the judge cites.", is_content=True),
        EXTRA,
    ),
)
REVIEWS = Table(
    "reviews",
    grain="outcome that a person reviewed",
    key=("score_id",),
    owner="run_id",
    columns=(
        _SCORE_ID,
        RUN_ID,
        SUITE_ID,
        Column("human_verdict", "text", "`agree` or `disagree` with the judge."),
    ),
)
RUN_STEPS = Table(
    "run_steps",
    grain="step of a finished run",
    key=("run_id", "step_result_id"),
    owner="run_id",
    columns=(
        Column("step_result_id", "text", "The step."),
        RUN_ID,
        SUITE_ID,
        Column("record_name", "text", "The record that the step ran on. Steps carry no case id."),
        Column("step_name", "text", "The step's name."),
        Column("step_type", "text", "Such as `prompt`."),
        Column("model", "text", "The model that answered."),
        Column("prompt_tokens", "bigint", "Tokens sent."),
        Column("completion_tokens", "bigint", "Tokens received."),
        Column("reasoning_tokens", "bigint", "Tokens spent on reasoning."),
        Column("cost", "double", "Runtype's `totalCost` for the step."),
        Column("duration_ms", "bigint", "How long it took."),
        Column("retry_count", "bigint", "How often it was retried."),
        Column("tool_call_count", "bigint", "Tools that it called."),
        Column("error_message", "text", "Why it failed.", is_content=True),
        Column("executed_at", "timestamp", "When it ran."),
        Column("record_id", "text", "The record's id: its key in `resultsByRecord`.", since=2),
        Column("execution_session_id", "text", "The execution that the step belongs to.", since=2),
        _BAD_VALUES,
    ),
)
TOOL_CALLS = Table(
    "tool_calls",
    grain="call of a tool in a step, without its input or output",
    key=("run_id", "step_result_id", "call_index"),
    owner="run_id",
    columns=(
        Column("tool_execution_id", "text", "The call."),
        RUN_ID,
        SUITE_ID,
        Column("step_result_id", "text", "The step that made it."),
        Column("call_index", "bigint", "Position in the step's list, from 0."),
        Column("tool_name", "text", "The tool."),
        Column("status", "text", "Such as `completed` or `failed`."),
        Column("error_message", "text", "Why it failed.", is_content=True),
        Column("has_failed", "bool", "Whether it has an error message, or a status that means failure."),
        Column("duration_ms", "bigint", "How long it took."),
        Column("executed_at", "timestamp", "When it ran."),
        _BAD_VALUES,
    ),
)
SUITE_VERSIONS = Table(
    "suite_versions",
    grain="definition that a sync saw a suite take on",
    key=("version_id",),
    merge_key=("version_id",),
    columns=(
        _VERSION_ID,
        SUITE_ID,
        _FIRST_UPDATED_AT,
        *SUITE_DEFINITION,
        Column("graders", "json", "The suite's graders."),
    ),
)
CASE_VERSIONS = Table(
    "case_versions",
    grain="definition that a sync saw a case take on",
    key=("version_id",),
    merge_key=("version_id",),
    columns=(
        _VERSION_ID,
        CASE_ID,
        SUITE_ID,
        _FIRST_UPDATED_AT,
        *CASE_DEFINITION,
        Column("graders", "json", "The case's own graders. Null where it uses the suite's."),
        Column(
            "content_hash", "text", "A hash of `input` and `expected`. Kept under `--no-content`.", since=2
        ),
    ),
)

FROM_SCORES = (CASE_RESULTS, GRADER_RESULTS, REVIEWS)
FROM_RESULTS = (RUN_STEPS, TOOL_CALLS)
RUN_TABLES = (RUNS, *FROM_SCORES, *FROM_RESULTS)
VERSION_TABLES = (SUITE_VERSIONS, CASE_VERSIONS)
HISTORY_TABLES = RUN_TABLES + VERSION_TABLES + AGENT_TABLES


def has_history(tables: Iterable[Table]) -> bool:
    """Whether runs are followed, as they must be to tell which agents matter."""
    return any(table in RUN_TABLES + AGENT_TABLES for table in tables)
