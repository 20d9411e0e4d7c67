"""The answers of GET /v1/agent-aliases, /v1/agents/{id}/deployments and /v1/agent-versions/{id}."""

from typing import Annotated, Any

from pydantic import Field

from .tolerant import ApiDict, ApiModel, Maybe, drops_unknown_fields, tolerant
from .values import Count, Id, Items, Timestamp


class Alias(ApiModel):
    agent_id: Id
    alias: str | None = None
    version_id: str | None = None
    revision: Count | None = None
    updated_at: Timestamp | None = None


class Aliases(ApiModel):
    data: Items[Alias]


@drops_unknown_fields
class Deployment(ApiDict):
    """Its other fields name secrets and dependencies, which are never stored."""

    deployment_id: Annotated[Id, Field(alias="id")]
    action: Maybe[str]
    alias: Maybe[str]
    alias_revision: Maybe[Count]
    agent_version_id: Annotated[Maybe[str], Field(alias="versionId")]
    previous_agent_version_id: Annotated[Maybe[str], Field(alias="previousVersionId")]
    actor_user_id: Maybe[str]
    deployed_at: Annotated[Maybe[Timestamp], Field(alias="createdAt")]
    source: Maybe[Any]


class DeploymentPage(ApiModel):
    data: Items[Annotated[Deployment, tolerant()]]
    pagination: dict[str, Any] | None = None


@drops_unknown_fields
class AgentVersion(ApiDict):
    """Its other fields describe the agent's configuration, which is never stored."""

    agent_version_id: Annotated[Id, Field(alias="id")]
    version_number: Maybe[Count]
    label: Maybe[str]
    notes: Maybe[str]
    created_at: Maybe[Timestamp]


class AgentVersions(ApiModel):
    versions: Items[Annotated[AgentVersion, tolerant()]]
    agent_id: str | None = None
