"""A synthetic run, and the shapes in which the API shows it."""

import hashlib
import json
import random
from collections.abc import Collection
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, Self

Json = dict[str, Any]

_ABORT_MESSAGE = "The platform aborted the case: the model provider timed out."
_TOOL_ERROR = "Request req_{id} to the policy service timed out after {ms} ms."
_DEFINITION = ("id", "name", "input", "expected", "graders")
_USUAL_MODEL = "synthetic-large"
_DOLLARS_PER_PROMPT_TOKEN, _DOLLARS_PER_COMPLETION_TOKEN = 3e-6, 15e-6


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:16]


@dataclass
class Run:
    id: str
    suite_id: str | None
    started_at: str
    planned: list[Json]  # each enabled case as it was at the start, with the graders in force
    version: Json  # the agent version and fingerprints, which `scores` and `results` both report
    strict: bool
    model: str = _USUAL_MODEL
    eval_config: Json | None = None
    status: str = "processing"
    completed_at: str | None = None
    is_graded: bool = False
    cases: list[Json] = field(default_factory=list)
    steps: dict[str, list[Json]] = field(default_factory=dict)
    reviews: dict[str, str] = field(default_factory=dict)  # score id to `agree` or `disagree`

    @classmethod
    def start(
        cls, run_id: str, suite: Json, started_at: str, version: str, strict: bool, alias: str | None = "live"
    ) -> Self:
        planned = [
            {**case, "graders": deepcopy(suite["graders"] if case["graders"] is None else case["graders"])}
            for case in suite["cases"]
            if case["enabled"]
        ]
        target = {"agentTargetAlias": alias, "agentTargetResolution": "alias" if alias else "version"}
        ran = {"agentVersionId": version, **target} if suite["agentId"] else {}
        ran["caseManifestHash"] = _digest(
            [[case.get(name) for name in _DEFINITION] for case in suite["cases"] if case["enabled"]]
        )
        ran["evaluatorFingerprint"] = _digest(suite["graders"])
        return cls(run_id, suite["id"], started_at, planned, ran, strict)

    def finish(
        self,
        at: str,
        failing: Collection[str],
        aborted: Collection[str],
        dice: random.Random,
        errored: Collection[str] = (),
    ) -> None:
        self.status, self.completed_at, self.is_graded = "completed", at, True
        for index, case in enumerate(self.planned):
            result = {"caseId": case["id"], "name": case["name"], "executionEngine": "runtime"}
            if case["name"] in aborted:
                self.cases.append(
                    {**result, "passed": False, "error": _ABORT_MESSAGE, "outputExcerpt": "", "outcomes": []}
                )
                continue
            if case["name"] in errored:
                error = _TOOL_ERROR.format(id=_digest([self.id, index]), ms=30_000 + index)
                self.cases.append(
                    {**result, "passed": False, "error": error, "outputExcerpt": "", "outcomes": []}
                )
                self.steps[f"record_{index}"] = [self._step(index, case["name"], at, dice, error)]
                continue
            passed = case["name"] not in failing
            expected = case.get("expected")
            answer = expected.get("text", "Done.") if isinstance(expected, dict) else "Done."
            outcomes = [
                self._outcome(index, position, grader, passed or position > 0, answer, dice)
                for position, grader in enumerate(case["graders"])
            ]
            excerpt = answer if passed else "I can't help with that here. Please write to our support team."
            self.cases.append({**result, "passed": passed, "outputExcerpt": excerpt, "outcomes": outcomes})
            self.steps[f"record_{index}"] = [self._step(index, case["name"], at, dice)]

    def forget_case(self, case_id: str) -> None:
        for case in self.planned:
            case["id"] = None if case["id"] == case_id else case["id"]
        for case in self.cases:
            case["caseId"] = None if case["caseId"] == case_id else case["caseId"]

    def ai_outcomes(self) -> list[Json]:
        """The outcomes that a person can review."""
        return [outcome for case in self.cases for outcome in case["outcomes"] if outcome["kind"] == "ai"]

    def latest_run_answer(self) -> Json:
        aborted = self._aborted() if self.is_graded else None
        return {
            "runId": self.id,
            "status": self.status,
            "startedAt": self.started_at,
            "completedAt": self.completed_at,
            "platformAbortedCases": aborted,
            **(self._totals() if self.is_graded else dict.fromkeys(self._totals())),
        }

    def scores_answer(self) -> Json:
        cases = [
            {**case, "outcomes": [self._with_review(outcome) for outcome in case["outcomes"]]}
            for case in (self.cases if self.is_graded else ())
        ]
        totals = self._totals() if self.is_graded else {"score": None, "passedCases": 0, "totalCases": 0}
        ids = {"runId": self.id, "suiteId": self.suite_id, "name": f"Run of {self.started_at[:10]}"}
        return {**ids, "strict": self.strict, **self.version, **totals, "cases": cases}

    def results_answer(self) -> Json:
        errors = [
            {key: case[key] for key in ("caseId", "name", "error")} for case in self.cases if "error" in case
        ]
        return {
            "batchExecutionId": self.id,
            "status": self.status,
            "startedAt": self.started_at,
            "completedAt": self.completed_at,
            "totalRecords": len(self.planned),
            "processedRecords": len(self.cases),
            "failedRecords": len(errors),
            "caseErrors": errors,
            **self.version,
            **({"evalConfig": self.eval_config} if self.eval_config else {}),
            "resultsByRecord": self.steps,
        }

    def _aborted(self) -> int:
        return sum(case.get("error") == _ABORT_MESSAGE for case in self.cases)

    def _totals(self) -> Json:
        passed = sum(case["passed"] is True for case in self.cases)
        scored = len(self.cases) - self._aborted()
        return {
            "score": passed / scored if scored else None,
            "passedCases": passed,
            "totalCases": len(self.cases),
        }

    def _with_review(self, outcome: Json) -> Json:
        return {**outcome, "humanVerdict": self.reviews.get(outcome["scoreId"])}

    def _outcome(
        self, case: int, position: int, grader: Any, passed: bool, answer: str, dice: random.Random
    ) -> Json:
        grader = grader or {"kind": "no_error"}
        outcome = {
            "scoreId": f"score_{_digest([self.id, case, position])}",
            "graderIndex": position,
            "kind": grader["kind"],
            "passed": passed,
            **({"severity": grader["severity"]} if "severity" in grader else {}),
        }
        if grader["kind"] != "ai":
            return outcome
        return {
            **outcome,
            "verdict": "pass" if passed else "fail",
            "score": round(dice.uniform(0.78, 1) if passed else dice.uniform(0.1, 0.5), 2),
            "reasoning": "The answer matches the policy."
            if passed
            else f"The reply sends the customer elsewhere. It should have said: {answer}",
            "evidence": [{"index": 1, "kind": "message"}],
        }

    def _step(self, case: int, name: str, at: str, dice: random.Random, error: str | None = None) -> Json:
        prompt, completion = dice.randint(1400, 2600), dice.randint(90, 420)
        step_id = _digest([self.id, case])
        call: Json = {
            "toolExecutionId": f"tool_{step_id}",
            "toolName": "search_policy",
            "status": "completed",
        }
        call |= {"executionTimeMs": prompt // 10, "executedAt": at}
        if error:
            call |= {"status": "failed", "errorMessage": error, "executionTimeMs": 30_000}
        return {
            "stepResultId": f"step_{step_id}",
            "recordName": name,
            "stepName": "Answer",
            "stepType": "prompt",
            "modelUsed": self.model,
            "promptTokens": prompt,
            "completionTokens": completion,
            "reasoningTokens": 0,
            "totalCost": round(
                prompt * _DOLLARS_PER_PROMPT_TOKEN + completion * _DOLLARS_PER_COMPLETION_TOKEN, 6
            ),
            "durationMs": dice.randint(700, 4200),
            "retryCount": 0,
            "toolCalls": [call] * (1 if error else dice.randint(0, 1)),
            "resolvedPrompt": f"You are a careful assistant. The customer writes: {name}",
            "executedAt": at,
        }
