"""Which of the definitions that a sync has just read are edits."""

from collections.abc import Iterator, Sequence
from itertools import count

from .columns import LOAD_ID, Row


def new_versions(rows: Sequence[Row], stored: Sequence[Row], owner: str) -> Iterator[Row]:
    """Those that differ from the last one stored of their `owner`, which is `case_id` or `suite_id`.

    A return to an earlier definition is an edit too. Its id is that definition's, with a suffix.
    """
    known = {row["version_id"] for row in stored}
    last_ids: dict[str, str] = {
        row[owner]: row["version_id"] for row in sorted(stored, key=lambda row: row[LOAD_ID.name] or "")
    }
    for row in rows:
        version_id: str = row["version_id"]
        if version_id not in known:
            yield row
        elif not last_ids.get(row[owner], version_id).startswith(version_id):
            suffix = next(number for number in count(2) if f"{version_id}-{number}" not in known)
            yield row | {"version_id": f"{version_id}-{suffix}"}
