"""Syncs Runtype accounts every hour, each into its own dataset.

An account is an Airflow connection: its password is the API key, its id names the dataset, and its
extra holds any other settings of `runtype_evals.sync`. The Variable `runtype_connections` lists the
connection ids, separated by commas, and defaults to `runtype`.
"""

import os
from datetime import UTC, datetime, timedelta
from typing import Any

try:
    from airflow.sdk import Asset, BaseHook, Variable, dag, get_current_context, task
except ImportError:  # Airflow 2
    from airflow.datasets import Dataset as Asset
    from airflow.decorators import dag, task
    from airflow.hooks.base import BaseHook
    from airflow.models import Variable
    from airflow.operators.python import get_current_context

try:
    from airflow.sdk.exceptions import AirflowFailException
except ImportError:  # before Airflow 3.2
    from airflow.exceptions import AirflowFailException

EVALS = Asset("runtype_evals")
FINDINGS = ("findings_opened", "findings_closed")


@task
def list_accounts() -> list[str]:
    listed = Variable.get("runtype_connections", "runtype")
    connection_ids = list(dict.fromkeys(listed.replace(",", " ").split()))
    if not connection_ids:  # with no account to sync, the run would succeed and load nothing
        raise AirflowFailException("The Variable `runtype_connections` names no connection.")
    return connection_ids


# A sync commits as it goes, so a retry carries on from where a timeout or a rate limit stopped it.
@task(
    retries=2,
    retry_delay=timedelta(minutes=5),
    execution_timeout=timedelta(hours=1),
    map_index_template="{{ label }}",
)
def sync_account(connection_id: str) -> dict[str, Any]:
    context = get_current_context()
    context["label"] = connection_id
    # Otherwise dlt asks Airflow for a Variable for each of the hundreds of config keys that it tries.
    os.environ.setdefault("PROVIDERS__ENABLE_AIRFLOW_SECRETS", "false")
    from runtype_evals import errors, sync  # here, so that parsing this file doesn't import dlt

    connection = BaseHook.get_connection(connection_id)
    if not connection.password:  # `sync` would fall back on the worker's key, which may be another account's
        raise AirflowFailException(f"Put the API key in the password of the connection `{connection_id}`.")
    settings = {"dataset": connection_id, "api_url": connection.host or None, **connection.extra_dejson}
    try:
        report = sync(**settings | {"api_key": connection.password})
    except (
        errors.SettingsError,
        errors.UnauthorizedError,
        errors.ForbiddenError,
        errors.AccountChangedError,
    ) as error:  # these need a person, so they are not retried
        raise AirflowFailException(str(error)) from None

    result = report.to_dict()
    context["ti"].xcom_push("report", result)
    # A sync reports each opened or closed finding only once, and a retry clears XComs.
    # So they are kept in a Variable until `publish` has put them in the asset event.
    waiting_in = f"runtype_findings_{connection_id}"
    waiting = Variable.get(waiting_in, {}, deserialize_json=True)
    findings = {name: waiting.get(name, []) + result[name] for name in FINDINGS}
    if any(result[name] for name in FINDINGS):
        Variable.set(waiting_in, findings, serialize_json=True)
    if report.status == "partial":
        context["label"] = f"{connection_id} (partial)"
        raise errors.PartialSyncError(f"Partial sync: what could be read is loaded. {report.errors[0]}")
    ids = {"connection_id": connection_id, "dataset": settings["dataset"], "sync_id": report.sync_id}
    return {**ids, "rows": report.rows, **findings}


# A task of its own, so that downstream DAGs start once, and only when every account is complete.
@task(outlets=[EVALS])
def publish(syncs: list[dict[str, Any]]) -> None:
    get_current_context()["outlet_events"][EVALS].extra = {"syncs": list(syncs)}
    for sync in syncs:
        if any(sync[name] for name in FINDINGS):
            Variable.delete(f"runtype_findings_{sync['connection_id']}")


@dag(
    dag_id="runtype_evals",
    schedule="17 * * * *",
    start_date=datetime(2025, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
    doc_md=__doc__,
    tags=["runtype"],
)
def sync_runtype_evals() -> None:
    publish(sync_account.expand(connection_id=list_accounts()))


sync_runtype_evals()
