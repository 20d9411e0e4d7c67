"""Loads Runtype's eval suites with a plain dlt pipeline.

Set RUNTYPE_API_KEY, or `api_key` under [sources.runtype_evals] in .dlt/secrets.toml, and run this file.
For a scheduled job call `runtype_evals.sync()`, which adds a lock, partial results, a log and alerts.
"""

import dlt
from dlt.sources import DltSource

# `dlt init` imports this file before requirements.txt is installed, and must find a source in it.
# That is why `evals` exists, and why `runtype_evals` is imported inside the functions.


@dlt.source
def evals() -> DltSource:
    from runtype_evals import runtype_evals_source

    # Narrow it with suite_ids=["evsuite_..."], or add every run and result with history=True.
    return runtype_evals_source()


def load_evals() -> None:
    from runtype_evals import install_views, turn_telemetry_off_by_default

    turn_telemetry_off_by_default()
    pipeline = dlt.pipeline("runtype_evals", destination="duckdb", dataset_name="runtype")
    pipeline.run()  # loads what a kill left behind, which the next line would do instead of extracting
    load_info = pipeline.run(evals())
    install_views(pipeline)
    print(load_info)


if __name__ == "__main__":
    load_evals()
