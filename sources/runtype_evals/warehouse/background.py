"""One piece of warehouse work at a time beside the reading, which then needn't wait for the database."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor


class Background:
    def __init__(self) -> None:
        self._caller = threading.current_thread()
        self._running: Future[None] | None = None

    def start(self, work: Callable[[], None]) -> None:
        self.wait()
        pool = ThreadPoolExecutor(1, "runtype-load")
        self._running = pool.submit(work)
        pool.shutdown(wait=False)

    def is_busy(self) -> bool:
        """Raises if the last piece of work has failed."""
        if self._running and self._running.done():
            self.wait()
        return self._running is not None

    def wait(self) -> None:
        if self._running and threading.current_thread() is self._caller:
            self._running.exception()  # an interrupt here leaves the work to be waited for again
            running, self._running = self._running, None
            running.result()
