"""The demo's incidents, open and ended."""

from ..settings import Settings
from ..tables.columns import Row
from ..warehouse.connection import open_warehouse
from ..warehouse.sql import query_rows

_INCIDENTS = """
    select suites.name as suite_name, incidents.*, broke.version_number, fixed.version_number as fixed_by
    from {incidents} as incidents
    join {suites} as suites on suites.suite_id = incidents.suite_id
    left join {agent_versions} as broke on broke.agent_version_id = incidents.agent_version_id
    left join {agent_versions} as fixed on fixed.agent_version_id = incidents.fixed_agent_version_id
    order by started_at
"""


def read_incidents(settings: Settings) -> list[Row]:
    with open_warehouse(settings, read_only=True) as warehouse, warehouse.session() as sql:
        return query_rows(sql, _INCIDENTS)
