"""The analyst views."""

import dlt

from ..warehouse.connection import SqlClient


def update_views(sql: SqlClient, tables: set[str]) -> None:
    """Creates or replaces the views that `tables` can feed."""


def install_views(pipeline: dlt.Pipeline) -> None:
    """Installs the views in the dataset that `pipeline` has loaded."""
