"""The history of the agents whose suites have run: their versions, and which was deployed when."""

from .columns import Column, Table

AGENT_ID = Column("agent_id", "text", "The agent.")
_BAD_VALUES = Column("extra", "json", "Originals of values that had the wrong type.", is_content=True)

DEPLOYMENTS = Table(
    "deployments",
    grain="receipt for a change to an alias of an agent",
    key=("deployment_id",),
    owner="agent_id",
    merge_key=("deployment_id",),
    columns=(
        Column("deployment_id", "text", "Runtype's id of the receipt."),
        AGENT_ID,
        Column("alias", "text", "The alias, such as `live` or a preview's, as Runtype spells it."),
        Column("alias_revision", "bigint", "The alias's revision after the change."),
        Column("action", "text", "`activate`, `rollback` or other. Some, like `bind`, deploy nothing."),
        Column("agent_version_id", "text", "The version that the receipt is for."),
        Column("previous_agent_version_id", "text", "The version that the alias pointed to before."),
        Column("actor_user_id", "text", "The Runtype user who made the change."),
        Column("deployed_at", "timestamp", "When it was made."),
        Column("source", "json", "Where it came from, in whatever form Runtype gives.", is_content=True),
        _BAD_VALUES,
    ),
)
AGENT_VERSIONS = Table(
    "agent_versions",
    grain="version of an agent",
    key=("agent_version_id",),
    owner="agent_id",
    merge_key=("agent_version_id",),
    columns=(
        Column("agent_version_id", "text", "The version, as in `runs` and `deployments`."),
        AGENT_ID,
        Column("version_number", "bigint", "Its number among the agent's versions."),
        Column("label", "text", "The short name that its author gave it."),
        Column("notes", "text", "Its author's notes.", is_content=True),
        Column("created_at", "timestamp", "When it was saved."),
        _BAD_VALUES,
    ),
)
ALIAS_PERIODS = Table(
    "alias_periods",
    grain="stretch of time in which an alias of an agent pointed to one version",
    key=("agent_id", "alias", "started_at"),
    owner="agent_id",
    columns=(
        AGENT_ID,
        Column("alias", "text", "The alias, in lower case."),
        Column("agent_version_id", "text", "The version."),
        Column("started_at", "timestamp", "When the alias began to point to it."),
        Column("ended_at", "timestamp", "When it stopped, or could no longer be read. Null while it lasts."),
        Column(
            "deployment_id", "text", "The receipt that began it. Null if only the alias itself showed it."
        ),
        Column("alias_revision", "bigint", "The alias's revision when it began."),
    ),
)

AGENT_TABLES = (DEPLOYMENTS, AGENT_VERSIONS, ALIAS_PERIODS)
