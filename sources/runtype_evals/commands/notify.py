"""Delivery through Apprise. The URLs are secrets, so only their position and service are ever named."""

import hashlib
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..errors import SettingsError
from ..settings import Settings
from ..warehouse.destinations import require_extra
from .alert_text import Alert

if TYPE_CHECKING:
    from apprise import NotifyBase

# These log the URLs that they call, or the parts of them that hold a token.
_TALKATIVE = ("apprise", "urllib3", "requests", "requests_oauthlib", "oauthlib")


@dataclass(frozen=True)
class Recipient:
    id: str
    position: int
    service: "NotifyBase" = field(repr=False)

    def __str__(self) -> str:
        return f"URL {self.position} of `notify_urls` ({self.service.service_name})"

    @property
    def longest_body(self) -> int:
        return int(self.service.body_maxlen)

    def send(self, alert: Alert) -> str | None:
        """Returns why it failed, if it did."""
        from apprise import Apprise

        with _logs_withheld() as logged:
            if Apprise(self.service).notify(alert.body, alert.title, alert.kind, body_format="text"):
                return None
        # Apprise gives the cause only in its log, among words that may quote the URL.
        if status := re.search(r"error=(\d{3})\b", " ".join(logged)):
            return f"the service answered {status[1]}"
        return "the service could not be reached, or refused it"


def recipients_of(settings: Settings) -> list[Recipient]:
    """Sends nothing. A URL that can't work is refused now, and not on the day of a regression."""
    if not settings.notify_urls:
        return []
    require_extra("notify", "apprise")
    from apprise import Apprise

    recipients = []
    for position, secret in enumerate(settings.notify_urls, 1):
        url = secret.get_secret_value()
        with _logs_withheld():
            try:
                service = Apprise.instantiate(url)
            except Exception:  # a parser's own error would quote the URL
                service = None
        if service is None:
            raise SettingsError(
                f"URL {position} of `notify_urls` is not one that Apprise can use. Check it against "
                "Apprise's page for that service. For a plain webhook, write jsons:// in place of https://."
            )
        recipients.append(Recipient(_one_way(url), position, service))
    return recipients


def _one_way(url: str) -> str:
    """Slow to compute, since a URL may hold a short password and analysts can read the warehouse."""
    return hashlib.scrypt(url.encode(errors="replace"), salt=b"runtype_evals", n=2**14, r=8, p=1).hex()[:16]


@contextmanager
def _logs_withheld() -> Iterator[list[str]]:
    """Yields the warnings that were kept from the program's log."""
    logged: list[str] = []

    def withhold(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING:
            logged.append(record.getMessage())
        return False

    names = [name for name in list(logging.root.manager.loggerDict) if name.split(".")[0] in _TALKATIVE]
    loggers = [logging.getLogger(name) for name in names]
    for logger in loggers:
        logger.addFilter(withhold)
    try:
        yield logged
    finally:
        for logger in loggers:
            logger.removeFilter(withhold)
