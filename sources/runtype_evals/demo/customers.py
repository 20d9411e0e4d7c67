"""Synthetic business data, loaded beside the eval tables and joined to them by tenant."""

import csv
from dataclasses import dataclass
from pathlib import Path

import dlt

from ..errors import DestinationError
from ..settings import Settings
from ..tables.columns import Row
from ..warehouse.connection import Warehouse, open_warehouse
from ..warehouse.sql import query_rows
from ..warehouse.working_folder import working_folder

TABLE = "sample_customers"  # not `customers`, since each load replaces it and that name may be taken
_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Answers:
    at_risk: list[Row]
    untested: list[Row]
    total_revenue: int


def join_customers(settings: Settings) -> Answers:
    """Loads customers.csv into a synced dataset, and asks the questions in the two SQL files beside it."""
    with (_FOLDER / "customers.csv").open(encoding="utf-8", newline="") as file:
        customers = [row | {"annual_revenue": int(row["annual_revenue"])} for row in csv.DictReader(file)]
    with open_warehouse(settings) as warehouse:
        if not warehouse.existing_tables(["tenant_scores"]):
            advice = "Run `runtype-evals sync` first, with history on."
            raise DestinationError(f"There are no results to join in {warehouse}. {advice}")
        with warehouse.session() as sql:
            _load(warehouse, customers)
            at_risk = query_rows(sql, (_FOLDER / "revenue_at_risk.sql").read_text(encoding="utf-8"))
            untested = query_rows(sql, (_FOLDER / "untested_customers.sql").read_text(encoding="utf-8"))
    return Answers(at_risk, untested, sum(int(row["annual_revenue"]) for row in customers))


def _load(warehouse: Warehouse, customers: list[Row]) -> None:
    """Uses a pipeline of its own, so that the sync's state stays as it is."""
    with working_folder() as folder:
        pipeline = dlt.pipeline(
            TABLE, str(folder), destination=warehouse.pipeline.destination, dataset_name=warehouse.dataset
        )
        try:
            # Dropping and creating also works when someone has dropped the table since the last load.
            pipeline.run(customers, table_name=TABLE, refresh="drop_sources")
        finally:
            pipeline.deactivate()
