"""The one rule for which cases are the same: by id, else by a name that is unique on both sides."""

from collections import Counter
from collections.abc import Sequence

CaseLabel = tuple[str | None, str | None]  # a case's id and name


class KnownCases:
    """Cases to match others against, each under a number of the caller's choice."""

    def __init__(self) -> None:
        self._by_id: dict[str | None, int] = {}
        self._by_name: dict[str | None, int] = {}

    def add(self, cases: Sequence[CaseLabel], numbers: Sequence[int]) -> None:
        """Where they share an id or a name with cases that were added before, these replace them."""
        uses = Counter(name for _, name in cases)
        for (case_id, name), number in zip(cases, numbers, strict=True):
            if case_id is not None:
                self._by_id[case_id] = number
            if name is not None and uses[name] == 1:
                self._by_name[name] = number
            else:
                self._by_name.pop(name, None)

    def find(self, cases: Sequence[CaseLabel]) -> list[int | None]:
        """Each case's number, or None. Only the repeats of one id get the same number."""
        found: list[int | None] = []
        owners: dict[int, str | None] = {}
        for case_id, _ in cases:
            number = self._by_id.get(case_id)
            is_free = number is not None and owners.setdefault(number, case_id) == case_id
            found.append(number if is_free else None)
        uses = Counter(name for _, name in cases)
        for position, (case_id, name) in enumerate(cases):
            number = self._by_name.get(name)
            if found[position] is None and uses[name] == 1 and number is not None and number not in owners:
                found[position], owners[number] = number, case_id
        return found


def match(cases: Sequence[CaseLabel], others: Sequence[CaseLabel]) -> list[int | None]:
    """The position of each case among the others, or None."""
    known = KnownCases()
    known.add(others, range(len(others)))
    return known.find(cases)
