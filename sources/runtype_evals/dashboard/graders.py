"""What a grader asked for, at the time of a run."""

from ..tables.columns import Row
from ..warehouse.sql import id_lists
from .content import parsed
from .reading import Reader

_GRADERS = (
    "select version_id, cast(graders as varchar) as graders from {{{table}}} where version_id in {listed}"
)


def read_labels(reader: Reader, outcomes: list[Row]) -> list[str | None]:
    """For each outcome, its grader's criteria or name in the version that the analysis tied to its result."""
    graders = {
        row["version_id"]: parsed(row["graders"])
        for listed, some in id_lists({row["graders_version_id"] for row in outcomes} - {None})
        for table in ("suite_versions", "case_versions")
        for row in reader.rows(_GRADERS.format(table=table, listed=listed), *some)
    }
    return [_label(graders.get(outcome["graders_version_id"]), outcome) for outcome in outcomes]


def _label(graders: object, outcome: Row) -> str | None:
    """Runtype names a grader only by position and kind, so a label counts only if the kind fits."""
    grader = dict(enumerate(graders)).get(outcome["grader_index"]) if isinstance(graders, list) else None
    if not isinstance(grader, dict) or grader.get("kind") != outcome["kind"]:
        return None
    label = grader.get("criteria") or grader.get("name")
    return label if isinstance(label, str) else None
