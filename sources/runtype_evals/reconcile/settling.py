"""Where a run stands after a read of its scores, which decides whether they are read again."""

from enum import Enum, auto

from .facts import State


class Rereading(Enum):
    """How an answer compares with what was stored of the run before."""

    CHANGED = auto()  # or read for the first time
    SAME = auto()
    SAME_FOR_A_DAY = auto()
    SETTLED_BEFORE = auto()  # the same, and read only for its reviews


class Standing(Enum):
    COMPLETE = auto()  # its results add up to Runtype's counts, and have their tenants
    ACCEPTED = auto()  # they don't add up, but no longer change
    LACKS_CASES = auto()  # its suite can't be read, so its results have no tenants yet
    NEWLY_INCONSISTENT = auto()
    STILL_INCONSISTENT = auto()

    @property
    def state(self) -> State:
        return State.DONE if self in (Standing.COMPLETE, Standing.ACCEPTED) else State.UNSETTLED


def standing(rereading: Rereading, *, adds_up: bool, has_cases: bool) -> Standing:
    if adds_up and has_cases:
        return Standing.COMPLETE
    if rereading is Rereading.SETTLED_BEFORE or (rereading is Rereading.SAME_FOR_A_DAY and has_cases):
        return Standing.ACCEPTED
    if adds_up:
        return Standing.LACKS_CASES
    return Standing.NEWLY_INCONSISTENT if rereading is Rereading.CHANGED else Standing.STILL_INCONSISTENT
