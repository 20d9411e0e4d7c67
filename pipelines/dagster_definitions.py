"""Runtype's eval tables as Dagster assets, loaded every hour.

Run it with `dagster dev -f pipelines/dagster_definitions.py`, and RUNTYPE_API_KEY in the environment.
"""

from collections.abc import Iterator

import dagster
import dlt
from dagster_dlt import DagsterDltResource, dlt_assets

from runtype_evals import install_views, runtype_evals_source, turn_telemetry_off_by_default

turn_telemetry_off_by_default()
pipeline = dlt.pipeline("runtype_evals", destination="duckdb", dataset_name="runtype")


@dlt_assets(dlt_source=runtype_evals_source(history=True), dlt_pipeline=pipeline, group_name="runtype")
def runtype_evals(context: dagster.AssetExecutionContext, dlt: DagsterDltResource) -> Iterator[object]:
    pipeline.run()  # loads what a kill left behind, which the next line would do instead of extracting
    yield from dlt.run(context=context)
    install_views(pipeline)


job = dagster.define_asset_job("load_runtype_evals", [runtype_evals])
hourly = dagster.ScheduleDefinition(
    job=job, cron_schedule="17 * * * *", default_status=dagster.DefaultScheduleStatus.RUNNING
)
defs = dagster.Definitions(
    assets=[runtype_evals],
    schedules=[hourly],
    resources={"dlt": DagsterDltResource()},
)
