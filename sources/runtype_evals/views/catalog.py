"""The public views and their columns, in order. The warehouse's catalog and the docs take them from here."""

from dataclasses import dataclass

from ..tables import analysis as tables
from ..tables.columns import Table


@dataclass(frozen=True)
class View:
    name: str
    grain: str
    question: str
    columns: dict[str, str]  # name to description
    needs_history: bool = True

    @property
    def description(self) -> str:
        return f"One row per {self.grain}. {self.question}"


# Columns that mean the same in every view that has them.
_SHARED = {
    "suite_id": "The suite.",
    "suite_name": "The name of the suite, as it is now or was last seen.",
    "target_type": "`agent` or `flow`.",
    "target_id": "The agent or flow under test.",
    "target_name": "The name of the target. Null once it is deleted.",
    "run_id": "The run.",
    "started_at": "When the run began.",
    "completed_at": "When the run ended. Null while in flight.",
    "track": "`main`, `alias:<name>`, `version` or `model:<name>`.",
    "is_latest_run": "Whether this is the last scored run on the followed track of a suite that exists.",
    "strict": "Whether a miss on a soft grader failed the case.",
    "agent_version_id": "The agent version that ran.",
    "agent_target_alias": "The alias that chose the version, such as `live`.",
    "evaluator_fingerprint": "A hash, from Runtype, of the graders that judged.",
    "score": "The score that Runtype gave, from 0 to 1.",
    "score_low": "The lower end of the 95% Wilson interval of the score.",
    "score_high": "The upper end of that interval.",
    "passed_cases": "Cases that passed.",
    "scored_cases": "The denominator of the score: all cases but the aborted ones.",
    "errored_cases": "Failures that ended in an error. Null until the results are loaded.",
    "aborted_cases": "Cases that the platform aborted. Not in the score.",
    "case_id": "The case.",
    "case_name": "The name of the case.",
    "tenant_id": "The tenant of the case. A business join key.",
    "enabled": "Whether runs include the case.",
    "result_index": "The position of the case in the run, from 0.",
    "failed_grader": "The kind of one grader that missed: a gate before a soft one, then one with a reason.",
    "reasoning": "The explanation that this grader gave.",
    "grader_index": "The position of the grader in its list, from 0.",
    "kind": "The kind of grader, such as `ai` or `contains`.",
    "compared_to": "`previous`, `main` or `baseline`.",
    "other_run_id": "The run that it is compared to.",
    "models": "The models that the steps used, separated by commas.",
}


def _shared(names: str) -> dict[str, str]:
    return {name: _SHARED[name] for name in names.split()}


def _stored(table: Table, names: str) -> dict[str, str]:
    """Columns that a view shows just as the analysis stores them."""
    descriptions = {column.name: column.description for column in table.columns}
    return {name: descriptions[name] for name in names.split()}


_COMPARISON = _shared("run_id compared_to other_run_id suite_id suite_name started_at is_latest_run")

# Each comes after those that it reads.
_VIEWS = (
    View(
        "suite_findings",
        "finding of a suite",
        "What needs attention?",
        {
            **_shared("suite_id suite_name"),
            **_stored(tables.ANALYSIS_FINDINGS, "finding severity run_id other_run_id"),
            "since": "The time of that run. For `stale`, the last check, and for `untested_deploy`, the "
            "deployment. Null where unknown.",
            "message": "How things stand now, in words.",
            "priority": "Lowest for the worst: by severity, then by the suite's share of failing cases.",
            "incident_id": "For a critical finding, its row in `incidents`.",
            "track": "The track of the suite's score: `main`, or what stands in for it.",
            "error": "For `run_failed`, the first error of the run. It is content.",
        },
        needs_history=False,
    ),
    View(
        "suite_health",
        "suite",
        "Where do we stand?",
        {
            **_shared("suite_id"),
            "name": "The name of the suite.",
            **_shared("target_type target_id target_name"),
            "case_count": "Cases, as Runtype counts them.",
            "enabled_case_count": "Enabled cases, as Runtype counts them.",
            "scored_run_id": "The last scored run of the followed track. Without history, the latest run.",
            "scored_at": "When that run ended.",
            **_shared("score score_low score_high passed_cases scored_cases"),
            "last_run_id": "The latest run on any track, scored or not.",
            "last_run_status": "Its status.",
            "last_run_at": "When it began.",
            "warning_count": "Warnings that Runtype raises on the suite.",
            "warning_codes": "Their codes, separated by commas.",
            "judge_agree": "Reviews that agree with the AI judge.",
            "judge_total": "All reviews.",
            "judge_agreement": "The ratio of the two.",
            "track": "The track of the scored run: `main`, or what stands in for it. Null without history.",
            "newer_runs": "Runs on other tracks since the scored run.",
            **_shared("agent_version_id errored_cases aborted_cases"),
            "checked_at": "When a sync last found the suite up to date.",
        },
        needs_history=False,
    ),
    View(
        "case_graders",
        "case and grader in force",
        "What judges this case?",
        {
            **_shared("case_id suite_id case_name enabled grader_index kind"),
            "severity": "`gate` or `soft`.",
            "config": "The whole grader object.",
            "defined_on": "`case` if its own graders replace those of the suite, else `suite`.",
        },
        needs_history=False,
    ),
    View(
        "run_summary",
        "run",
        "Is quality moving, and at what cost?",
        {
            **_shared("run_id"),
            "run_name": "The name of the run.",
            **_shared("suite_id suite_name target_type target_id target_name"),
            "status": "Such as `processing`, `completed` or `failed`.",
            **_shared("started_at completed_at score score_low score_high passed_cases scored_cases"),
            "total_cases": "Cases in the run, as Runtype counts them.",
            **_shared("strict agent_version_id agent_target_alias evaluator_fingerprint"),
            "case_manifest_hash": "A hash, from Runtype, of the cases that ran.",
            **_shared("is_latest_run"),
            **_stored(tables.ANALYSIS_RUNS, "is_baseline steps cost prompt_tokens completion_tokens"),
            **_stored(tables.ANALYSIS_RUNS, "reasoning_tokens step_duration_ms"),
            **_shared("models track errored_cases aborted_cases"),
            **_stored(tables.ANALYSIS_RUNS, "unpriced_steps superseded_at cost_per_case latency_ms"),
        },
    ),
    View(
        "case_facts",
        "case in a run",
        "One wide table for BI.",
        {
            **_shared("run_id result_index case_id case_name tenant_id"),
            "end_user_id": "The end user of the case. A business join key.",
            "is_scored": "Whether it counts in the score: false only if it was aborted.",
            "passed": "Whether it passed. Null if it was aborted.",
            **_shared("failed_grader reasoning"),
            "error": "Why the case could not finish.",
            "output_excerpt": "The start of the answer.",
            **_shared("suite_id suite_name target_type target_id target_name agent_version_id"),
            **_shared("agent_target_alias evaluator_fingerprint strict started_at completed_at"),
            **_shared("is_latest_run track"),
            "outcome": "`passed`, `failed`, `errored` or `aborted`.",
            "cost": "The cost of its steps. Null where the name of their record fits no single case.",
            "duration_ms": "The durations of those steps, added up.",
            **_shared("models"),
            "grader_label": "The criteria or tool of the failed grader, as of that run. Null where unknown.",
            "unpriced_steps": "Its steps without a cost. If there are any, `cost` is too low.",
        },
    ),
    View(
        "failure_causes",
        "suite and cause, in its last scored run",
        "Why do cases fail?",
        {
            **_shared("suite_id suite_name run_id"),
            "kind": "`grader`, `error` or `tool`.",
            "cause": "The label or kind of the grader, the error with `#` for ids and numbers, or the tool.",
            "cases": "Failing cases with this cause.",
            **_shared("track"),
        },
    ),
    View(
        "tenant_scores",
        "tenant and suite, in its last scored run",
        "Which customers are behind failing cases?",
        {
            "tenant_id": "The tenant. Null for the cases that have none, so that the totals add up.",
            **_shared("suite_id suite_name run_id"),
            "scored_at": "When the run ended.",
            **_shared("passed_cases"),
            "failed_cases": "Cases that failed or errored.",
            "total_cases": "The two together.",
            "score": "The share that passed.",
            **_shared("track"),
        },
    ),
    View(
        "live_scores",
        "suite and stretch of time in which a version of its agent was live",
        "How good was the version that served a customer then?",
        {
            **_shared("suite_id"),
            "agent_id": "The agent that the suite tests, or was last seen to test.",
            "agent_version_id": "The version that the live alias pointed to.",
            "version_number": "Its number. Null if the versions could not be read.",
            "label": "Its label.",
            "live_from": "When it went live.",
            "live_until": "When it stopped, or the key could no longer see it. Null while it is live.",
            "runs": "Its scored runs in this suite, at any time and on any track, less those with overrides.",
            "score": "The share of their cases that passed. Null if there are none.",
            "cost_per_case": "The mean over those of them in which every step has a cost.",
            **_shared("suite_name"),
        },
    ),
    View(
        "run_comparisons",
        "run and `compared_to`",
        "Is it a regression, or noise?",
        {
            **_COMPARISON,
            **_stored(tables.ANALYSIS_COMPARISONS, "paired_cases fixed regressed added removed"),
            "delta": "`(fixed - regressed) / paired_cases`.",
            "p_value": "The exact two-sided McNemar test on the cases that flipped. 1 if none did.",
            "verdict": "`not_comparable`; else `improved` or `regressed` at p < 0.05; else `inconclusive`.",
            **_shared("track"),
            "redefined": "Cases whose input, expected value or graders were edited between the runs.",
        },
    ),
    View(
        "case_changes",
        "run, `compared_to` and case",
        "What broke, and why?",
        {
            **_COMPARISON,
            **_shared("result_index"),
            "other_result_index": "Its position in the other run.",
            "case_id": "The case, from the run, or from the other run if it was removed.",
            **_shared("case_name tenant_id"),
            "change": "`fixed`, `regressed`, `unchanged`, `added`, `removed` or `redefined`.",
            "passed": "Whether it passed in the run.",
            "other_passed": "Whether it passed in the other run.",
            **_shared("failed_grader reasoning track"),
        },
    ),
    View(
        "case_stability",
        "case that exists now",
        "Which cases are flaky, and which always fail?",
        {
            **_shared("case_id case_name suite_id suite_name tenant_id enabled"),
            **_stored(tables.ANALYSIS_CASES, "runs passes"),
            "pass_rate": "The ratio of the two.",
            **_stored(tables.ANALYSIS_CASES, "flips is_failing failing_since last_run_at"),
            "status": "`broken` (failing in an open incident), `always_fails`, `flaky` (it flips outside "
            "incidents), `stable` or `new`.",
            **_shared("track"),
        },
    ),
    View(
        "judge_agreement",
        "suite, evaluator and AI grader",
        "Can we trust the judge?",
        {
            **_shared("suite_id"),
            "suite_name": "The name of the suite. Null once it is deleted.",
            **_shared("evaluator_fingerprint grader_index kind"),
            "outcomes": "Its verdicts.",
            "abstentions": "Verdicts of `insufficient_evidence`. They are neither passes nor fails.",
            "reviewed": "Verdicts that a person reviewed.",
            "share_reviewed": "`reviewed / outcomes`.",
            "true_passes": "The judge passed the case, and the reviewer agreed.",
            "false_passes": "The judge passed the case, and the reviewer disagreed.",
            "true_fails": "The judge failed the case, and the reviewer agreed.",
            "false_fails": "The judge failed the case, and the reviewer disagreed.",
            "agreement": "The share of those four on which they agree.",
            "kappa": "Cohen's kappa. Null where both always gave one and the same answer.",
        },
    ),
    View(
        "sync_backlog",
        "run that a sync will read again",
        "What is still to be loaded?",
        {
            **_shared("suite_id run_id"),
            "reason": "`unread`, `failed`, `in_flight`, `no_scores`, `not_found`, `unsettled` "
            "or `new_fields`.",
            "since": "When it began to wait.",
            "next_try_at": "When it is due again.",
        },
    ),
)

PUBLIC_VIEWS = {view.name: view for view in _VIEWS}
