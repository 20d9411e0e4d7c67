"""Maps and filters on the plain source's resources, written as dlt's users write them."""

import re

import dlt
import pyarrow as pa
import pytest
from dlt.pipeline.exceptions import PipelineStepFailed

from runtype_evals import runtype_evals_source

from .support.api import history_requests
from .support.changes import add_suites, delete_all_cases, populate
from .support.oracle import snapshot
from .support.tools import ROOT

pytestmark = pytest.mark.usefixtures("kept_open")

MASKS = {
    "arrow": lambda cases: cases.add_map(
        lambda rows: rows.drop_columns("notes").append_column("notes", pa.nulls(len(rows), "string"))
    ),
    "pandas": lambda cases: cases.add_map(lambda rows: rows.to_pandas().assign(notes=None)),
    "dicts": lambda cases: cases.add_yield_map(lambda rows: rows.to_pylist()).add_map(
        lambda row: row | {"notes": None}
    ),
}


def pipeline_for(warehouse):
    destination = (
        dlt.destinations.duckdb(str(warehouse.file)) if warehouse.kind == "duckdb" else warehouse.kind
    )
    return dlt.pipeline("mine", destination=destination, dataset_name="runtype")


def load(warehouse, add_steps, **settings):
    source = runtype_evals_source(**settings)
    add_steps(source)
    pipeline_for(warehouse).run(source)


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.smoke
def test_a_map_changes_rows_and_deletions_still_arrive(api, account, db, mask):
    suite = populate(account)
    load(db, lambda source: MASKS[mask](source.cases))
    assert db.query("select count(*), count(notes), count(updated_at) from cases") == [(4, 0, 4)]
    assert db.value("select expected from cases where name = 'late refund'") == {"text": "No."}

    delete_all_cases(account, suite)
    load(db, lambda source: MASKS[mask](source.cases))

    assert db.value("select count(*) from cases") == 1


def test_a_filter_takes_rows_and_what_it_drops_is_not_read_again(api, account, db):
    def without_a_tenant(source):
        for table in ("cases", "case_results"):
            source.resources[table].add_filter(lambda row: row["tenant_id"] != "tenant_a")

    suite = populate(account)
    load(db, without_a_tenant, history=True)
    assert db.query("select (select count(*) from cases), (select count(*) from case_results)") == [(3, 4)]
    for case in suite["cases"]:
        case["input"]["tenant"] = {"id": "tenant_a"}
    api.take_requests()

    load(db, without_a_tenant, history=True)

    assert db.query("select name from cases") == [("outage",)]
    assert history_requests(api.requests) == []


def test_a_map_may_add_columns_to_a_renamed_table(api, account, warehouse):
    def add_steps(source):
        source.cases.apply_hints(table_name="eval_cases")
        source.cases.add_map(
            lambda rows: rows.to_pandas().assign(nameLength=lambda frame: frame.name.str.len())
        )

    populate(account)
    load(warehouse, add_steps)
    before = snapshot(warehouse, ["eval_cases"])

    load(warehouse, add_steps)

    assert warehouse.value("select name_length from eval_cases where name = 'outage'") == 6
    assert snapshot(warehouse, before) == before


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda row: row | {"notes": None}, "add_yield_map"),
        (lambda row: row.get("notes"), "add_yield_map"),
        (lambda row: {"case_id": row["case_id"]}, "add_yield_map"),
        (lambda rows: rows.drop_columns("suite_id"), "changed `suite_id`"),
    ],
)
def test_a_step_that_cannot_work_says_what_does(api, account, db, function, message):
    populate(account)

    with pytest.raises(PipelineStepFailed, match=message):
        load(db, lambda source: source.cases.add_map(function))


def test_the_documented_mask_and_filter(api, account, db):
    populate(account)
    [code] = re.findall(r"```python\n(def mask.*?)```", (ROOT / "docs/dlt-source.md").read_text(), re.DOTALL)

    exec(
        code.replace("tenant_internal", "tenant_b"),
        {"pipeline": pipeline_for(db), "runtype_evals_source": runtype_evals_source},
    )

    assert "Tricky." not in str(snapshot(db))
    assert db.query("select count(*), count(case when tenant_id = 'tenant_b' then 1 end) from cases") == [
        (3, 0)
    ]


def test_every_table_gets_one_batch_before_the_next_is_read(api, account, db, monkeypatch):
    """Otherwise a whole backfill would wait in memory."""
    monkeypatch.setattr("runtype_evals.warehouse.batch.MAX_BYTES", 0)
    add_suites(account, 4)
    seen = []

    def watch(source):
        for resource in (source.suites, source.graders):
            resource.add_map(lambda rows: seen.append(rows["suite_id"][0].as_py()) or rows)

    load(db, watch)

    assert len(seen) == 8
    assert seen[0::2] == seen[1::2]
