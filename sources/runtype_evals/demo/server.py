"""Serves a synthetic account on loopback, at the paths of Runtype's API."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, unquote, urlsplit

from .account import Account
from .runs import Json

API_KEY = "rt_demo_synthetic_key"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "ApiServer"

    def do_GET(self) -> None:
        self.server.respond(self)

    def handle(self) -> None:
        with suppress(ConnectionError):  # the client may hang up at any time
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass


def send(
    request: BaseHTTPRequestHandler, status: int, body: Any, headers: dict[str, str] | None = None
) -> None:
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    request.send_response(status)
    standard = {"Content-Type": "application/json", "Content-Length": str(len(content))}
    for name, value in (standard | (headers or {})).items():
        request.send_header(name, value)
    request.end_headers()
    request.wfile.write(content)


class ApiServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, account: Account) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.account = account
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()

    def respond(self, request: BaseHTTPRequestHandler) -> None:
        if request.headers["Authorization"] == f"Bearer {API_KEY}":
            send(request, *self.answer(request.path))
        else:
            send(request, 401, {"error": "Invalid API key"})

    def answer(self, target: str) -> tuple[int, Json]:
        account, url = self.account, urlsplit(target)
        query = dict(parse_qsl(url.query))
        match [unquote(segment) for segment in url.path.split("/")[1:]]:
            case ["v1", "auth", "me"]:
                return 200, {"userId": "user_demo", "orgId": account.org_id, "hasOrganization": True}
            case ["v1", "eval", "suites"]:
                return 200, self._suite_page(query)
            case ["v1", "eval", "suites", suite_id] if suite_id in account.suites:
                return 200, account.suite_answer(suite_id)
            case ["v1", "eval", "batches"]:
                return 200, self._run_page(query)
            case ["v1", "eval", "runs", run_id, "scores"] if run_id in account.runs:
                return 200, account.runs[run_id].scores_answer()
            case ["v1", "eval", run_id, "results"] if run_id in account.runs:
                return 200, account.runs[run_id].results_answer()
            case ["v1", "agent-aliases"] if "alias" in query:
                aliases = (agent.aliases for agent in list(account.agents.values()) if not agent.is_deleted)
                return 200, {"data": [named[query["alias"]] for named in aliases if query["alias"] in named]}
            case ["v1", "agents", agent_id, "deployments"] if not account.agent(agent_id).is_deleted:
                return 200, account.agent(agent_id).deployment_page(query)
            case ["v1", "agent-versions", agent_id] if not account.agent(agent_id).is_deleted:
                return 200, {"agentId": agent_id, "versions": list(account.agent(agent_id).versions.values())}
        return 404, {"error": "Not found"}

    def _suite_page(self, query: dict[str, str]) -> Json:
        filters = {name: query[name] for name in ("agentId", "flowId") if name in query}
        suite_ids = [
            suite_id
            for suite_id, suite in self.account.suites.items()
            if all(suite[name] == value for name, value in filters.items())
        ]
        page, paging = _page(suite_ids, query)
        return {
            "suites": [self.account.listing_entry(suite_id) for suite_id in page],
            "total": len(suite_ids),
            **paging,
        }

    def _run_page(self, query: dict[str, str]) -> Json:
        suite_id = query.get("evalSuiteId")
        runs = self.account.runs_of(suite_id) if suite_id else list(self.account.runs.values())
        page, paging = _page(runs[::-1], query)
        batches = [{"id": run.id, "status": run.status} for run in page]
        return {"batches": batches, "hasMore": len(page) == paging["limit"], **paging}


def _page(items: list[Any], query: dict[str, str]) -> tuple[list[Any], Json]:
    limit, offset = min(int(query.get("limit", 50)), 100), int(query.get("offset", 0))
    page = items[offset : offset + limit]
    return page, {"count": len(page), "limit": limit, "offset": offset}
