"""Failures of dlt and the drivers, cut to their first line: databases go on to quote whole rows."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from dlt.common.configuration.exceptions import ConfigFieldMissingException, ConfigurationException
from dlt.common.exceptions import DltException, SignalReceivedException

from ..errors import DestinationError, RuntypeEvalsError, SettingsError
from ..text import shortened


@contextmanager
def plain_errors() -> Iterator[None]:
    dlt_logger = logging.getLogger("dlt")
    dlt_logger.addFilter(_without_rows)
    try:
        yield
    except Exception as error:
        is_from_a_driver = type(error).__module__.lstrip("_").startswith(("duckdb", "psycopg2", "snowflake"))
        if is_from_a_driver or isinstance(error, DltException | OSError):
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
        if isinstance(link, ConfigFieldMissingException):
            return SettingsError(
                f"The destination's settings lack {', '.join(link.fields)}. Set them in .dlt/secrets.toml "
                "under [destination.<name>.credentials], or in DESTINATION__<NAME>__CREDENTIALS."
            )
        if isinstance(link, ConfigurationException):  # its text can hold a password
            return SettingsError(
                f"dlt can't use the destination's settings ({type(link).__name__}). "
                "Check the credentials in .dlt/secrets.toml or DESTINATION__<NAME>__CREDENTIALS."
            )
    said = _first_line(str(chain[-1])) or type(chain[-1]).__name__
    return DestinationError(f"The destination failed ({said.rstrip('.')}). Fix that and sync again.")


def _first_line(text: str) -> str:
    return shortened(re.split(r"(?<!:)\n", text.strip(), maxsplit=1)[0])


def _without_rows(record: logging.LogRecord) -> bool:
    if record.levelno < logging.WARNING:
        return True
    record.msg, record.args, record.exc_info = _first_line(record.getMessage()), None, None
    # Whatever matters ends up in the error or the report, so dlt is heard only by those who ask.
    return logging.getLogger("dlt").isEnabledFor(logging.INFO)
