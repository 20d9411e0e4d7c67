"""A large synthetic account on loopback. Run as `python -m benchmarks.serve SHAPE_AS_JSON`."""

import json
import sys
import threading
import time
from collections import defaultdict
from contextlib import ExitStack

from runtype_evals.demo.account import Account
from runtype_evals.demo.server import ApiServer, send

from .measure import Shape

_WORDS = ("refund", "invoice", "plan", "seat", "charge", "renewal", "credit", "billing", "trial", "policy")


class LargeAccount(Account):
    def __init__(self, shape):
        super().__init__(seed=1)
        self._runs_by_suite = defaultdict(list)
        self._earlier_messages = [{"role": "assistant", "content": self._words(66)} for _ in range(5000)]
        for number in range(20):
            self.deploy(f"agentver_{number % 2}")
        for number in range(shape.suites):
            suite = self.add_suite(f"Suite {number}")
            for index in range(shape.cases):
                self._add_case(suite, index, shape.messages)
            for index in range(shape.runs):
                run = self.run_suite(suite, failing=["Case 3"], version=f"agentver_{index % 2}")
                self._runs_by_suite[suite["id"]].append(run)
                if shape.steps > 1:
                    run.steps = {key: _agent_steps(step, shape) for key, [step] in run.steps.items()}

    def runs_of(self, suite_id):
        return self._runs_by_suite[suite_id]

    def _words(self, count):
        return " ".join(self.random.choices(_WORDS, k=count))

    def _add_case(self, suite, index, messages):
        """About 1 kB, and half a kB more for each further message."""
        earlier = self.random.choices(self._earlier_messages, k=messages - 1)
        case_input = {
            "messages": [*earlier, {"role": "user", "content": self._words(50)}],
            "variables": {"locale": "en", "seats": index},
            "tenant": {"id": f"tenant_{index % 40}"},
        }
        self.add_case(suite, f"Case {index}", input=case_input, expected={"text": self._words(30)})


def _agent_steps(step, shape):
    """Each with a prompt of 2 kB and three tool calls."""
    call = {
        "toolName": "search",
        "status": "completed",
        "executionTimeMs": 80,
        "executedAt": step["executedAt"],
    }
    return [
        {
            **step,
            "stepResultId": step_id,
            "resolvedPrompt": " ".join(_WORDS * 30),
            "toolCalls": [{**call, "toolExecutionId": f"{step_id}_{index}"} for index in range(3)],
        }
        for step_id in (f"{step['stepResultId']}_{number}" for number in range(shape.steps))
    ]


class DelayedServer(ApiServer):
    """Bodies are encoded ahead of time, so that the server takes little from the process being timed."""

    def __init__(self, account, delay):
        super().__init__(account)
        self.requests = 0
        self._delay = delay
        self._lock = threading.Lock()
        self._answers = {}
        for suite_id in account.suites:
            self._encoded(f"/v1/eval/suites/{suite_id}")
        for run_id in account.runs:
            self._encoded(f"/v1/eval/runs/{run_id}/scores")
            self._encoded(f"/v1/eval/{run_id}/results")

    def respond(self, request):
        if request.path == "/requests":
            send(request, 200, self.requests)
            return
        with self._lock:
            self.requests += 1
        if self._delay:
            time.sleep(self._delay)
        send(request, *self._encoded(request.path))

    def _encoded(self, path):
        if path not in self._answers:
            status, body = self.answer(path)
            self._answers[path] = status, json.dumps(body).encode()
        return self._answers[path]


def main(shape):
    with ExitStack() as stack:
        addresses = {"api": stack.enter_context(DelayedServer(LargeAccount(shape), shape.delay)).url}
        if shape.postgres:
            from tests.support.warehouses import postgres_server

            addresses["postgres"] = stack.enter_context(postgres_server())
        print(json.dumps(addresses), flush=True)
        sys.stdin.read()  # until the benchmark hangs up


if __name__ == "__main__":
    main(Shape(**json.loads(sys.argv[1])))
