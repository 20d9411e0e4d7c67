"""Failures of dlt and the drivers, cut to their first line: databases go on to quote whole rows."""

import logging
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from dlt.common.configuration.exceptions import ConfigFieldMissingException, ConfigurationException
from dlt.common.exceptions import DltException, SignalReceivedException

from ..errors import DestinationError, RuntypeEvalsError, SettingsError
from ..text import shortened
from .adapters import ADAPTERS
from .adapters.base import ESCAPE_THE_PASSWORD

_LIBRARIES = {"botocore", "dlt", "duckdb", "google", "psycopg2", "snowflake", "sqlalchemy"}


@contextmanager
def plain_errors() -> Iterator[None]:
    dlt_logger = logging.getLogger("dlt")
    dlt_logger.addFilter(_without_rows)
    try:
        yield
    except Exception as error:
        if isinstance(error, DltException | OSError) or _is_from_a_driver(error):
            raise plain_error(error) from None
        raise
    finally:
        dlt_logger.removeFilter(_without_rows)


def plain_error(error: BaseException) -> BaseException:
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    for link in chain:
        if isinstance(link, RuntypeEvalsError | KeyboardInterrupt):
            return link
        if isinstance(link, SignalReceivedException):
            return KeyboardInterrupt()
        if explained := next(filter(None, (adapter.explain(link) for adapter in ADAPTERS.values())), None):
            return explained
        if isinstance(link, ModuleNotFoundError):
            return SettingsError(
                f"The destination needs the Python module `{link.name}`. Install it with pip."
            )
        if isinstance(link, ConfigFieldMissingException):
            return SettingsError(
                f"The destination's settings lack {', '.join(link.fields)}. Set them in .dlt/secrets.toml "
                "under [destination.<name>.credentials], or in DESTINATION__<NAME>__CREDENTIALS. "
                + ESCAPE_THE_PASSWORD
            )
        if isinstance(link, ConfigurationException):  # its text can hold a password
            return SettingsError(
                f"dlt can't use the destination's settings ({type(link).__name__}). "
                "Check the credentials in .dlt/secrets.toml or DESTINATION__<NAME>__CREDENTIALS. "
                + ESCAPE_THE_PASSWORD
            )
    said = _first_line(str(chain[-1])) or type(chain[-1]).__name__
    return DestinationError(f"The destination failed ({said.rstrip('.')}). Fix that and sync again.")


def _is_from_a_driver(error: Exception) -> bool:
    """By its type, or by where it was raised: DuckDB's C++ errors arrive as Python's own types."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    return any(
        name.lstrip("_").partition(".")[0] in _LIBRARIES for name in (type(error).__module__, modules[-1])
    )


def _first_line(text: str) -> str:
    return shortened(re.split(r"(?<!:)\n", text.strip(), maxsplit=1)[0])


def _without_rows(record: logging.LogRecord) -> bool:
    if record.levelno < logging.WARNING:
        return True
    record.msg, record.args, record.exc_info = _first_line(record.getMessage()), None, None
    # Whatever matters ends up in the error or the report, so dlt is heard only by those who ask.
    return logging.getLogger("dlt").isEnabledFor(logging.INFO)
