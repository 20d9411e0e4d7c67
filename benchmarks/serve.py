"""A large synthetic account on loopback. Run as `serve.py SUITES CASES RUNS_PER_SUITE DELAY`."""

import json
import sys
import threading
import time
from collections import defaultdict

from runtype_evals.demo.account import Account
from runtype_evals.demo.server import ApiServer, send

_WORDS = ("refund", "invoice", "plan", "seat", "charge", "renewal", "credit", "billing", "trial", "policy")


class LargeAccount(Account):
    def __init__(self, suites, cases, runs_per_suite=0):
        super().__init__(seed=1)
        self._runs_by_suite = defaultdict(list)
        for number in range(suites):
            suite = self.add_suite(f"Suite {number}")
            for index in range(cases):
                self._add_case_of_about_1_kb(suite, index)
            for _ in range(runs_per_suite):
                self._runs_by_suite[suite["id"]].append(self.run_suite(suite, failing=["Case 3"]))

    def runs_of(self, suite_id):
        return self._runs_by_suite[suite_id]

    def _add_case_of_about_1_kb(self, suite, index):
        def words(count):
            return " ".join(self.random.choices(_WORDS, k=count))

        case_input = {
            "messages": [{"role": "user", "content": words(50)}],
            "variables": {"locale": "en", "seats": index},
            "tenant": {"id": f"tenant_{index % 40}"},
        }
        self.add_case(suite, f"Case {index}", input=case_input, expected={"text": words(30)})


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
        time.sleep(self._delay)
        send(request, *self._encoded(request.path))

    def _encoded(self, path):
        if path not in self._answers:
            status, body = self.answer(path)
            self._answers[path] = status, json.dumps(body).encode()
        return self._answers[path]


if __name__ == "__main__":
    with DelayedServer(LargeAccount(*map(int, sys.argv[1:4])), float(sys.argv[4])) as server:
        print(server.url, flush=True)
        sys.stdin.read()  # until the benchmark hangs up
