"""A synthetic agent's versions, aliases and deployments, in the shapes in which the API shows them."""

from dataclasses import dataclass, field

from .runs import Json


@dataclass
class Agent:
    id: str
    versions: dict[str, Json] = field(default_factory=dict)  # by id
    aliases: dict[str, Json] = field(default_factory=dict)  # by name
    deployments: list[Json] = field(default_factory=list)  # oldest first
    is_deleted: bool = False

    def save_version(self, version_id: str, at: str, label: str | None, notes: str | None) -> None:
        self.versions[version_id] = {
            "id": version_id,
            "versionNumber": len(self.versions) + 1,
            "versionType": "published",
            "label": label,
            "notes": notes,
            "configSummary": "A careful assistant with one tool.",
            "createdAt": at,
        }

    def deploy(self, version_id: str, alias: str, action: str, at: str) -> Json:
        before = self.aliases.get(alias, {"versionId": None, "revision": 0})
        revision = before["revision"] + 1
        self.aliases[alias] = {
            "agentId": self.id,
            "agentName": self.id,
            "alias": alias,
            "versionId": version_id,
            "revision": revision,
            "updatedAt": at,
        }
        receipt = {
            "id": f"deploy_{self.id}_{alias}_{revision}",
            "action": action,
            "alias": alias,
            "aliasRevision": revision,
            "versionId": version_id,
            "previousVersionId": before["versionId"],
            "actorUserId": "user_demo",
            "source": {"kind": "cli", "message": f"Deploy {version_id}"},
            "bindings": {"names": ["POLICY_SERVICE_TOKEN"]},
            "dependencies": {"search_policy": "synthetic-fingerprint"},
            "createdAt": at,
        }
        self.deployments.append(receipt)
        return receipt

    def deployment_page(self, query: dict[str, str]) -> Json:
        """The cursor is the id of the last deployment on the page before."""
        items = [item for item in self.deployments[::-1] if query.get("alias") in (None, item["alias"])]
        start = [item["id"] for item in items].index(query["cursor"]) + 1 if "cursor" in query else 0
        end = start + min(int(query.get("limit", 50)), 100)
        next_cursor = items[end - 1]["id"] if end < len(items) else None
        return {
            "data": items[start:end],
            "pagination": {"nextCursor": next_cursor, "hasMore": bool(next_cursor)},
        }
