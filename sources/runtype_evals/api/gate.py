"""When the workers of one sync may send a request: pauses, and the decision to stop for good."""

import threading
import time

from ..errors import HaltedError

OUTAGE_SECONDS = 35.0
_FAILING_REQUESTS_IN_AN_OUTAGE = 3  # fewer could be bad suites on a healthy API


class Gate:
    def __init__(self, max_wait: float) -> None:
        self.halt: HaltedError | None = None
        self.max_wait = max_wait
        self._waited = 0.0
        self._resume_at = 0.0
        self._failing: dict[str, float] = {}  # requests that failed since the last answer, and since when
        self._halted = threading.Event()
        self._lock = threading.Lock()

    def sleep(self, seconds: float) -> None:
        self._halted.wait(seconds)

    def wait_for_turn(self) -> None:
        while not self.halt and (pause := self._resume_at - time.monotonic()) > 0:
            self.sleep(pause)
        if self.halt:
            raise HaltedError(str(self.halt), is_rate_limit=self.halt.is_rate_limit)

    def pause(self, seconds: float) -> bool:
        """Holds every worker back, unless that would take the sync's waits past `max_wait`."""
        with self._lock:
            now = time.monotonic()
            added = max(0.0, now + seconds - max(now, self._resume_at))
            if self._waited + added > self.max_wait:
                return False
            self._waited += added
            self._resume_at = max(self._resume_at, now + seconds)
            return True

    def note_answer(self) -> None:
        with self._lock:
            self._failing.clear()

    def note_failure(self, request: str, since: float, cause: str) -> None:
        with self._lock:
            self._failing[request] = min(since, self._failing.get(request, since))
            if self.is_outage and len(self._failing) >= _FAILING_REQUESTS_IN_AN_OUTAGE:
                self.stop(HaltedError(f"The API seems to be down. {cause}"))

    @property
    def is_outage(self) -> bool:
        now = time.monotonic()
        return now - min(self._failing.values(), default=now) >= OUTAGE_SECONDS

    def stop(self, reason: HaltedError) -> None:
        self.halt = self.halt or reason
        self._halted.set()
