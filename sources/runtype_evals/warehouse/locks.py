"""One sync at a time in a dataset."""

from contextlib import AbstractContextManager

from .adapters.base import Lock
from .connection import Warehouse

__all__ = ["Lock", "hold_lock"]


def hold_lock(warehouse: Warehouse) -> AbstractContextManager[Lock]:
    return warehouse.adapter.lock(warehouse)
