"""When the workers of one sync may send a request: pauses, and the decision to stop for good."""

import threading
import time

from ..errors import HaltedError

OUTAGE_SECONDS = 35.0
_FAILING_REQUESTS_TO_HALT = 3  # one or two could be broken suites on a healthy API


class Gate:
    def __init__(self, max_wait: float) -> None:
        self.halt: HaltedError | None = None  # why no more requests are sent
        self.max_wait = max_wait
        self._waited = 0.0
        self._resume_at = 0.0
        # Each request that has failed since the API last answered, and when that becomes an outage.
        self._outage_at: dict[str, float] = {}
        self._halted = threading.Event()
        self._lock = threading.RLock()

    def sleep(self, seconds: float) -> None:
        """Ends early at a halt."""
        self._halted.wait(seconds)

    def wait_until_open(self) -> None:
        while not self.halt and (pause := self._resume_at - time.monotonic()) > 0:
            self.sleep(pause)
        if self.halt:
            raise HaltedError(str(self.halt), is_rate_limit=self.halt.is_rate_limit)

    def pause(self, seconds: float) -> bool:
        """Pauses every worker. Does nothing and returns False if the pauses would pass `max_wait`."""
        with self._lock:
            now = time.monotonic()
            added = max(0.0, now + seconds - max(now, self._resume_at))  # overlapping pauses count once
            if self._waited + added > self.max_wait:
                return False
            self._waited += added
            self._resume_at = max(self._resume_at, now + seconds)
            return True

    def note_answer(self) -> None:
        with self._lock:
            self._outage_at.clear()

    def note_failure(self, request: str, cause: str, sent_at: float, *, is_lasting: bool) -> None:
        """`is_lasting` means that the API itself said that it will be down for long."""
        outage_at = sent_at if is_lasting else sent_at + OUTAGE_SECONDS
        with self._lock:
            self._outage_at[request] = min(outage_at, self._outage_at.get(request, outage_at))
            if self.is_outage and len(self._outage_at) >= _FAILING_REQUESTS_TO_HALT:
                self.stop(HaltedError(f"The API seems to be down. {cause}"))

    @property
    def is_outage(self) -> bool:
        """Whether requests have only failed for `OUTAGE_SECONDS`, or the API has said that it is down."""
        with self._lock:
            return any(moment <= time.monotonic() for moment in self._outage_at.values())

    def stop(self, reason: HaltedError) -> None:
        self.halt = self.halt or reason
        self._halted.set()
