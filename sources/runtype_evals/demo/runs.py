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
_BAD_ANSWER = "I can't help with that here. Please write to our support team."
_GOOD_REASONING = "The answer matches the policy."
_BAD_REASONING = "The reply sends the customer elsewhere. It should have said:"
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
        enabled = [case for case in suite["cases"] if case["enabled"]]
        planned = [
            {**case, "graders": deepcopy(suite["graders"] if case["graders"] is None else case["graders"])}
            for case in enabled
        ]
        target = {"agentTargetAlias": alias, "agentTargetResolution": "alias" if alias else "version"}
        ran = {"agentVersionId": version, **target} if suite["agentId"] else {}
        ran["caseManifestHash"] = _digest([[case.get(name) for name in _DEFINITION] for case in enabled])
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
            name, record = case["name"], f"record_{index}"
            result = {"caseId": case["id"], "name": name, "executionEngine": "runtime", "passed": False}
            result |= {"outputExcerpt": "", "outcomes": []}
            if name in aborted:
                result["error"] = _ABORT_MESSAGE
            elif name in errored:
                result["error"] = _TOOL_ERROR.format(id=_digest([self.id, index]), ms=30_000 + index)
                self.steps[record] = [self._step(index, case, at, dice, result["error"])]
            else:
                result |= self._graded(index, case, name not in failing, dice)
                self.steps[record] = [self._step(index, case, at, dice)]
            self.cases.append(result)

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
        ids = {"runId": self.id, "suiteId": self.suite_id, "name": f"Run of {self.started_at[:10]}"}
        answer = {**ids, "strict": self.strict, **self.version}
        if not self.is_graded:
            return answer | {"score": None, "passedCases": 0, "totalCases": 0, "cases": []}
        cases = [{**case, "outcomes": list(map(self._with_review, case["outcomes"]))} for case in self.cases]
        return answer | self._totals() | {"cases": cases}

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

    def _graded(self, index: int, case: Json, passed: bool, dice: random.Random) -> Json:
        """A case that fails does so by its first grader."""
        expected, outcomes = case.get("expected"), []
        answer = expected.get("text", "Done.") if isinstance(expected, dict) else "Done."
        for position, given in enumerate(case["graders"]):
            grader, is_met = given or {"kind": "no_error"}, passed or position > 0
            outcome = {"scoreId": f"score_{_digest([self.id, index, position])}", "graderIndex": position}
            outcome |= {name: grader[name] for name in ("kind", "severity") if name in grader}
            outcome["passed"] = is_met
            if grader["kind"] == "ai":
                outcome |= {
                    "verdict": "pass" if is_met else "fail",
                    "score": round(dice.uniform(0.78, 1) if is_met else dice.uniform(0.1, 0.5), 2),
                    "reasoning": _GOOD_REASONING if is_met else f"{_BAD_REASONING} {answer}",
                    "evidence": [{"index": 1, "kind": "message"}],
                }
            outcomes.append(outcome)
        return {"passed": passed, "outputExcerpt": answer if passed else _BAD_ANSWER, "outcomes": outcomes}

    def _step(self, index: int, case: Json, at: str, dice: random.Random, error: str | None = None) -> Json:
        prompt, completion = dice.randint(1400, 2600), dice.randint(90, 420)
        name, step_id = case["name"], _digest([self.id, index])
        cost = prompt * _DOLLARS_PER_PROMPT_TOKEN + completion * _DOLLARS_PER_COMPLETION_TOKEN
        call: Json = {"toolExecutionId": f"tool_{step_id}", "toolName": "search_policy", "executedAt": at}
        call |= {"status": "completed", "executionTimeMs": prompt // 10}
        must_call = any(grader and grader["kind"] == "called_tool" for grader in case["graders"])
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
            "totalCost": round(cost, 6),
            "durationMs": dice.randint(700, 4200),
            "retryCount": 0,
            "toolCalls": [call] if error or dice.randint(0, 1) or must_call else [],
            "resolvedPrompt": f"You are a careful assistant. The customer writes: {name}",
            "executedAt": at,
        }
