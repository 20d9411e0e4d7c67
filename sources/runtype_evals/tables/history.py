"""The tables that outlive deletions upstream."""

from .columns import EXTRA, Column, Table
from .current import CASE_DEFINITION, CASE_ID, RUN_ID, RUN_OUTCOME, SUITE_DEFINITION, SUITE_ID

_SCORE_ID = Column("score_id", "text", "The outcome of one grader on one case in one run.")
_RESULT_INDEX = Column("result_index", "bigint", "The case's position in the run, from 0.")
_RESULT_CASE_ID = Column("case_id", "text", "The case. Null if it was deleted before the run was loaded.")
_VERSION_ID = Column("version_id", "text", "A hash of the id and the definition.")
_FIRST_UPDATED_AT = Column("updated_at", "timestamp", "`updatedAt` when this definition was first seen.")

RUNS = Table(
    "runs",
    grain="run, in flight too",
    key=("run_id",),
    replaced_by="run_id",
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
        EXTRA,
    ),
)
CASE_RESULTS = Table(
    "case_results",
    grain="case in a graded run",
    key=("run_id", "result_index"),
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
        EXTRA,
    ),
)
GRADER_RESULTS = Table(
    "grader_results",
    grain="outcome of a grader on a case in a run",
    key=("score_id",),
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
    replaced_by="run_id",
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
        Column("extra", "json", "Originals of values that had the wrong type. No prompts.", is_content=True),
    ),
)
SUITE_VERSIONS = Table(
    "suite_versions",
    grain="distinct definition of a suite that a sync saw",
    key=("version_id",),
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
    grain="distinct definition of a case that a sync saw",
    key=("version_id",),
    columns=(
        _VERSION_ID,
        CASE_ID,
        SUITE_ID,
        _FIRST_UPDATED_AT,
        *CASE_DEFINITION,
        Column("graders", "json", "The case's own graders. Null where it uses the suite's."),
    ),
)

RUN_TABLES = (RUNS, CASE_RESULTS, GRADER_RESULTS, REVIEWS, RUN_STEPS)
VERSION_TABLES = (SUITE_VERSIONS, CASE_VERSIONS)
HISTORY_TABLES = RUN_TABLES + VERSION_TABLES
