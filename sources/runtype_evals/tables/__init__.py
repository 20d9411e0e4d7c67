"""Every table, declared once, and the pure functions that turn API models into rows."""

from .current import CURRENT_TABLES
from .history import HISTORY_TABLES
from .log import LOG_TABLES

DATA_TABLES = CURRENT_TABLES + HISTORY_TABLES
ALL_TABLES = DATA_TABLES + LOG_TABLES

__all__ = ["ALL_TABLES", "CURRENT_TABLES", "DATA_TABLES", "HISTORY_TABLES", "LOG_TABLES"]
