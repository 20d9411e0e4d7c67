"""What has been said of the findings, and to whom."""

from .columns import Column, Table
from .current import SUITE_ID

SYNC_ALERTS = Table(
    "_sync_alerts",
    grain="open finding and recipient that has heard of it",
    key=(),
    columns=(
        Column("recipient", "text", "`report` for the sync's own report, or a one-way hash of an alert URL."),
        SUITE_ID,
        Column("suite_name", "text", "Its name at that time."),
        Column("finding", "text", "As in `suite_findings`."),
        Column("severity", "text", "As in `suite_findings`."),
        Column("run_id", "text", "The run that raised it, if any."),
        Column("other_run_id", "text", "The reference that this run was held to."),
        Column("message", "text", "What was said."),
    ),
)
