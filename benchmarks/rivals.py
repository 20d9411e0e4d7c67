"""What a user could write instead. Run as `rivals.py NAME [--history]` in an empty folder."""

import json
import os
import ssl
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

URL, KEY = os.environ["RUNTYPE_API_URL"], os.environ["RUNTYPE_API_KEY"]
HISTORY = "--history" in sys.argv
DESTINATION = "postgres" if "DESTINATION__POSTGRES__CREDENTIALS" in os.environ else "duckdb"
THREADS = 8


def _pipeline():
    import dlt

    return dlt.pipeline("rival", pipelines_dir="pipelines", destination=DESTINATION, dataset_name="runtype")


def _with_a_list_of_steps(results):
    """Otherwise dlt would make a table for each key of `resultsByRecord`."""
    steps = [step for steps in results.pop("resultsByRecord").values() for step in steps]
    return {**results, "steps": steps}


def _agent_resources():
    def of_agent(name, path, selector, paginator):
        endpoint = {"path": f"{URL}/v1/{path}", "data_selector": selector, "paginator": paginator}
        merge = {"primary_key": "id", "write_disposition": "merge", "max_table_nesting": 0}
        return {"name": name, "endpoint": endpoint, "parallelized": True, **merge}

    aliases = {
        "path": f"{URL}/v1/agent-aliases?alias=live",
        "data_selector": "data",
        "paginator": "single_page",
    }
    cursor = {"type": "cursor", "cursor_path": "pagination.nextCursor", "cursor_param": "cursor"}
    return [
        {"name": "aliases", "endpoint": aliases, "primary_key": "agentId", "write_disposition": "merge"},
        of_agent("deployments", "agents/{resources.aliases.agentId}/deployments?limit=100", "data", cursor),
        of_agent("agent_versions", "agent-versions/{resources.aliases.agentId}", "versions", "single_page"),
    ]


def tuned():
    """dlt's REST source, with threads and the destination's fastest file format."""
    import dlt
    from dlt.sources.rest_api import rest_api_source

    def listing(name, path, **paging):
        endpoint = {
            "path": path,
            "data_selector": path,
            "paginator": {"type": "offset", "limit": 100, **paging},
        }
        return {"name": name, "endpoint": endpoint, "selected": False}

    def detail(name, path, key, **more):
        endpoint = {"path": path, "data_selector": "$", "paginator": "single_page"}
        merge = {"primary_key": key, "write_disposition": "merge"}
        return {"name": name, "endpoint": endpoint, "parallelized": True, **merge, **more}

    def as_json(*names):
        return dlt.mark.make_nested_hints(columns={name: {"data_type": "json"} for name in names})

    resources = [listing("suite_list", "suites"), detail("suites", "suites/{resources.suite_list.id}", "id")]
    if HISTORY:
        flatten = [{"map": _with_a_list_of_steps}]
        resources += [
            listing("run_list", "batches", total_path=None),
            detail("scores", "runs/{resources.run_list.id}/scores", "runId"),
            detail(
                "results", "{resources.run_list.id}/results", "batchExecutionId", processing_steps=flatten
            ),
            *_agent_resources(),
        ]
    client = {"base_url": f"{URL}/v1/eval/", "auth": {"type": "bearer", "token": KEY}}
    source = rest_api_source({"client": client, "resources": resources})
    source.suites.apply_hints(nested_hints={"cases": as_json("input", "expected")})
    if HISTORY:
        source.scores.apply_hints(nested_hints={"cases": {}, ("cases", "outcomes"): as_json("evidence")})
    dlt.config["extract.workers"] = THREADS
    fastest = {"duckdb": "parquet", "postgres": "csv"}[DESTINATION]
    _pipeline().run(source, loader_file_format=fastest)


def floor():
    """Downloads the answers and lets DuckDB read them as they are: no dlt, validation or merge."""
    import duckdb
    import httpx

    local = threading.local()

    def get(path):
        if not hasattr(local, "http"):  # the cheapest way to use httpx from several threads
            local.http = httpx.HTTPTransport(verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
        request = httpx.Request("GET", f"{URL}/v1/{path}", headers={"Authorization": f"Bearer {KEY}"})
        return local.http.handle_request(request).read()

    def listed(name):
        ids = []
        while True:
            page = json.loads(get(f"eval/{name}?limit=100&offset={len(ids)}"))
            ids += [item["id"] for item in page[name]]
            if page.get("hasMore") is False or len(ids) == page.get("total"):
                return ids

    paths = {f"suites-{suite_id}.json": f"eval/suites/{suite_id}" for suite_id in listed("suites")}
    if HISTORY:
        for run_id in listed("batches"):
            paths[f"scores-{run_id}.json"] = f"eval/runs/{run_id}/scores"
            paths[f"results-{run_id}.json"] = f"eval/{run_id}/results"
        for agent_id in (alias["agentId"] for alias in json.loads(get("agent-aliases?alias=live"))["data"]):
            paths[f"deployments-{agent_id}.json"] = f"agents/{agent_id}/deployments?limit=100"
            paths[f"versions-{agent_id}.json"] = f"agent-versions/{agent_id}"
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(lambda file: Path(file).write_bytes(get(paths[file])), paths))
    with duckdb.connect("rival.duckdb") as database:
        database.execute("create schema runtype")
        for name in ("suites", "scores", "results", "deployments", "versions") if HISTORY else ("suites",):
            # Results stay JSON below the top, or DuckDB would infer a column for each record's id.
            reader = f"read_json('{name}-*.json', maximum_depth = {1 if name == 'results' else -1})"
            database.execute(f"create table runtype.{name} as from {reader}")


def plain():
    """Not a rival: this package's source in a pipeline of the user's own."""
    from runtype_evals import runtype_evals_source

    _pipeline().run(runtype_evals_source(history=HISTORY))


RIVALS = {"tuned": tuned, "floor": floor, "plain": plain}

if __name__ == "__main__":
    RIVALS[sys.argv[1]]()
