"""A synthetic account that can be changed the way a real one is, and answers as the API does."""

import random
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import Any

from .agents import Agent
from .runs import Json, Run

_LEFT_OUT_OF_LISTINGS = ("cases", "judgeAgreement", "identityDefaults")
DEFAULT_GRADERS: list[Any] = [
    {"kind": "ai", "criteria": "The answer is correct and follows company policy.", "threshold": 0.7},
    {"kind": "no_error"},
]


class Account:
    """Changes leave a suite's `updatedAt` as it is, so that a sync can't rely on it to notice them."""

    def __init__(self, seed: int = 0, start: datetime = datetime(2026, 1, 5, 9, tzinfo=UTC)) -> None:
        self.random = random.Random(seed)
        self.clock = start
        self.org_id = self.new_id("org")
        self.suites: dict[str, Json] = {}
        self.runs: dict[str, Run] = {}
        self.agents: dict[str, Agent] = {}

    def new_id(self, prefix: str) -> str:
        return f"{prefix}_{self.random.getrandbits(104):026x}"

    def tick(self) -> str:
        self.clock += timedelta(seconds=1)
        return self.clock.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def add_suite(self, name: str, /, **fields: Any) -> Json:
        is_flow = fields.get("flowId") is not None
        suite = {
            "id": self.new_id("evsuite"),
            "name": name,
            "description": None,
            "targetType": "flow" if is_flow else "agent",
            "targetName": "Support agent",
            "agentId": None if is_flow else "agent_support",
            "flowId": None,
            "isDefault": False,
            "baselineBatchExecutionId": None,
            "recordedToolMode": "next_step",
            "recordedToolUnmatchedPolicy": "fail",
            "lastModifiedSource": "dashboard",
            "identityDefaults": None,
            "graders": [dict(grader) for grader in DEFAULT_GRADERS],
            "cases": [],
            **self._created_now(),
            **fields,
        }
        self.suites[suite["id"]] = suite
        return suite

    def add_case(self, suite: Json, name: str, /, tenant: str | None = None, **fields: Any) -> Json:
        own_tenant = {"tenant": {"id": tenant}} if tenant else {}
        case = {
            "id": self.new_id("evcase"),
            "suiteId": suite["id"],
            "name": name,
            "enabled": True,
            "origin": "manual",
            "notes": None,
            "graders": None,
            "input": {"messages": [{"role": "user", "content": name}], **own_tenant},
            **self._created_now(),
            **fields,
        }
        suite["cases"].append(case)
        return case

    def delete_case(self, suite: Json, case: Json) -> None:
        suite["cases"].remove(case)
        for run in self.runs_of(suite["id"]):
            run.forget_case(case["id"])

    def delete_suite(self, suite: Json) -> None:
        for case in list(suite["cases"]):
            self.delete_case(suite, case)
        for run in self.runs_of(suite["id"]):
            run.suite_id = None
        del self.suites[suite["id"]]

    def start_run(
        self,
        suite: Json,
        version: str = "agentver_1",
        *,
        strict: bool = False,
        alias: str | None = "live",
        model: str | None = None,
    ) -> Run:
        """Without an alias, the run pins its version. `model` overrides the target's own."""
        run = Run.start(self.new_id("batch"), suite, self.tick(), version, strict, alias)
        if model:
            run.model = model
            run.eval_config = {"overrides": {suite["targetType"]: {"model": model}}}
        self.runs[run.id] = run
        return run

    def finish_run(
        self,
        run: Run,
        failing: Collection[str] = (),
        aborted: Collection[str] = (),
        errored: Collection[str] = (),
    ) -> Run:
        """Cases are given by name. An errored case counts as a failure, and an aborted one isn't scored."""
        self.clock += timedelta(minutes=3)
        run.finish(self.tick(), failing, aborted, self.random, errored)
        return run

    def run_suite(
        self,
        suite: Json,
        failing: Collection[str] = (),
        aborted: Collection[str] = (),
        errored: Collection[str] = (),
        **options: Any,
    ) -> Run:
        """`options` are those of `start_run`."""
        return self.finish_run(self.start_run(suite, **options), failing, aborted, errored)

    def agent(self, agent_id: str = "agent_support") -> Agent:
        """Any id names an agent, which has no versions or aliases until it is deployed."""
        return self.agents.setdefault(agent_id, Agent(agent_id))

    def deploy(
        self,
        version: str,
        alias: str = "live",
        *,
        agent_id: str = "agent_support",
        action: str = "activate",
        label: str | None = None,
        notes: str | None = None,
    ) -> Json:
        """Saves the version if it is new. Later runs still name their version themselves."""
        agent, now = self.agent(agent_id), self.tick()
        if version not in agent.versions:
            agent.save_version(version, now, label, notes)
        return agent.deploy(version, alias, action, now)

    def runs_of(self, suite_id: str) -> list[Run]:
        return [run for run in self.runs.values() if run.suite_id == suite_id]

    def suite_answer(self, suite_id: str) -> Json:
        """Whatever is set on the suite itself wins over what is derived here."""
        suite, runs = self.suites[suite_id], self.runs_of(suite_id)
        verdicts = [verdict for run in runs for verdict in run.reviews.values()]
        return {
            "caseCount": len(suite["cases"]),
            "enabledCaseCount": sum(case.get("enabled") is True for case in suite["cases"]),
            "latestRun": runs[-1].latest_run_answer() if runs else None,
            "judgeAgreement": {"agree": verdicts.count("agree"), "total": len(verdicts)}
            if verdicts
            else None,
            **suite,
        }

    def listing_entry(self, suite_id: str) -> Json:
        answer = self.suite_answer(suite_id)
        return {name: value for name, value in answer.items() if name not in _LEFT_OUT_OF_LISTINGS}

    def _created_now(self) -> Json:
        return dict.fromkeys(("createdAt", "updatedAt"), self.tick())
