"""The demo's server, with a request log and ways to misbehave."""

import re
import threading
from copy import deepcopy
from dataclasses import dataclass

from runtype_evals.demo.server import API_KEY, ApiServer, send

from . import faults


@dataclass
class Fault:
    pattern: str
    act: object
    times: float


class Api(ApiServer):
    def __init__(self, account):
        super().__init__(account)
        self.environment = {"RUNTYPE_API_KEY": API_KEY, "RUNTYPE_API_URL": self.url}
        self.requests = []
        self.budget = None  # requests left before the hourly limit answers
        self.closing = threading.Event()
        self._faults = []
        self._lock = threading.Lock()

    def __exit__(self, *exception):
        self.closing.set()
        super().__exit__(*exception)

    def on(self, pattern, act, times=float("inf")):
        """Calls `act(request)` in place of the usual answer when the path matches."""
        self._faults.append(Fault(pattern, act, times))

    def reply(self, pattern, status, body, headers=None, times=float("inf")):
        self.on(pattern, faults.answer(status, body, headers), times)

    def edit(self, pattern, change, times=float("inf")):
        """Lets `change` alter the usual answer in place."""

        def act(request):
            status, body = self.answer(request.path)
            body = deepcopy(body)
            change(body)
            send(request, status, body)

        self.on(pattern, act, times)

    def replay(self, answers):
        """Serves recorded statuses and bodies. The account answers for agents, which are not recorded."""
        usual = self.answer
        self.answer = lambda target: usual(target) if target.startswith("/v1/agent") else answers[target]

    def heal(self):
        self._faults.clear()
        self.budget = None

    def take_requests(self):
        taken, self.requests = self.requests, []
        return taken

    def respond_normally(self, request):
        super().respond(request)

    def respond(self, request):
        with self._lock:
            self.requests.append(request.path)
            if self.budget is not None:
                self.budget -= 1
            is_limited = self.budget is not None and self.budget < 0
            fault = next(
                (fault for fault in self._faults if fault.times and re.search(fault.pattern, request.path)),
                None,
            )
            if fault and not is_limited:
                fault.times -= 1
        if is_limited:
            send(request, 429, {"error": "Rate limit exceeded"}, {"Retry-After": "3600"})
        elif fault:
            fault.act(request)
        else:
            self.respond_normally(request)


def history_requests(paths):
    return [path for path in paths if re.search(r"/batches|/scores$|/results$", path)]
