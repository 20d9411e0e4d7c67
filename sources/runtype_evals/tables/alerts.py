"""What has been said of the findings, and to whom. It holds no content and no case's name."""

from .columns import Column, Table
from .current import SUITE_ID

SYNC_ALERTS = Table(
    "_sync_alerts",
    grain="open finding and recipient that has heard of it, and one per suite and alert URL",
    key=(),
    owner="recipient",
    columns=(
        Column("recipient", "text", "`report` for the sync's own report, or a one-way hash of an alert URL."),
        SUITE_ID,
        Column("suite_name", "text", "Its name at that time."),
        Column("finding", "text", "As in `suite_findings`. Null in a suite's own row."),
        Column("severity", "text", "As in `suite_findings`."),
        Column("run_id", "text", "The run that raised it, if any."),
        Column("other_run_id", "text", "The last good run."),
        Column("message", "text", "The finding's message at that time."),
        Column("incident_id", "text", "Its incident, by the id that it had at that time.", since=3),
        Column("told_until", "timestamp", "In a suite's own row, when the last run told of began.", since=3),
    ),
)
