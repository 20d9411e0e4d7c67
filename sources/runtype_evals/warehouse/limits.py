"""Values that a warehouse would choke on."""

from ..report import Problem
from ..tables.columns import Row, Table
from ..text import shortened
from .destinations import AnyDestination, adapter_of


def fit_rows(destination: AnyDestination | None, table: Table, rows: list[Row]) -> list[Problem]:
    """Sets such values to null, in place, and names each."""
    adapter = adapter_of(destination)
    problems = []
    for row, column, reason, severity in list(adapter.misfits(table, rows)) if adapter else ():
        key = shortened(row.get("case_id") or row[table.key[0]])
        value = f"`{table.name}.{column}` of {key}"
        message = f"{value} {reason}, so it is loaded as null. Change the value in Runtype."
        problems.append(Problem(message, row["suite_id"], row.get("run_id"), severity))
        row[column] = None
    return problems
