"""What a user could write instead. Run as `rivals.py NAME` in an empty folder."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

URL, KEY = os.environ["RUNTYPE_API_URL"], os.environ["RUNTYPE_API_KEY"]
THREADS = 8


def declarative(tuned=False, cursor=False):
    import dlt
    from dlt.sources.rest_api import rest_api_source

    paginator = {"type": "offset", "limit": 100, "total_path": "total"}
    listing = {"path": "suites", "data_selector": "suites", "paginator": paginator}
    detail = {"path": "suites/{resources.suite_list.id}", "data_selector": "$", "paginator": "single_page"}
    if cursor:  # the API has no such filter, so dlt drops the unchanged entries itself
        listing["incremental"] = {"cursor_path": "updatedAt", "start_param": "ignored"}
    source = rest_api_source(
        {
            "client": {"base_url": f"{URL}/v1/eval/", "auth": {"type": "bearer", "token": KEY}},
            "resources": [
                {"name": "suite_list", "endpoint": listing, "selected": False},
                {
                    "name": "suites",
                    "endpoint": detail,
                    "primary_key": "id",
                    "write_disposition": "merge",
                    "parallelized": tuned,
                },
            ],
        }
    )
    as_json = {name: {"data_type": "json"} for name in ("input", "expected")}
    source.suites.apply_hints(nested_hints={"cases": dlt.mark.make_nested_hints(columns=as_json)})
    if tuned:
        dlt.config["extract.workers"] = THREADS
    pipeline = dlt.pipeline("rival", pipelines_dir="pipelines", destination="duckdb", dataset_name="runtype")
    pipeline.run(source, loader_file_format="parquet" if tuned else None)


def fetch(keep=lambda suite_id, body: None):
    import httpx

    with httpx.Client(base_url=f"{URL}/v1/eval", headers={"Authorization": f"Bearer {KEY}"}) as http:
        suite_ids, total = [], 1
        while len(suite_ids) < total:
            page = http.get("/suites", params={"limit": 100, "offset": len(suite_ids)}).json()
            suite_ids, total = suite_ids + [suite["id"] for suite in page["suites"]], page["total"]
        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(lambda one: keep(one, http.get(f"/suites/{one}").content), suite_ids))


def floor():
    import duckdb

    fetch(lambda suite_id, body: Path(f"{suite_id}.json").write_bytes(body))
    with duckdb.connect("rival.duckdb") as database:
        database.execute("create schema runtype; create table runtype.suites as from read_json('*.json')")


RIVALS = {
    "stock": declarative,
    "tuned": lambda: declarative(tuned=True),
    "cursor": lambda: declarative(tuned=True, cursor=True),
    "floor": floor,
    "fetch": fetch,
}

if __name__ == "__main__":
    RIVALS[sys.argv[1]]()
