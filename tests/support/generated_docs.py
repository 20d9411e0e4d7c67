"""Files made from the column declarations. Rewrite them: `python -m tests.support.generated_docs`."""

import json
import re
from collections import Counter

from runtype_evals.tables import ALL_TABLES, CURRENT_TABLES, HISTORY_TABLES, LOG_TABLES
from runtype_evals.tables.analysis import INCIDENT_TABLES
from runtype_evals.tables.log import SYNCS
from runtype_evals.views.catalog import PUBLIC_VIEWS

from .tools import ROOT

NOTICE = (
    "Generated from the declarations in sources/runtype_evals by `python -m tests.support.generated_docs`."
)
LINKS = """\
suites ||--o{ cases : suite_id
suites ||--o| latest_runs : suite_id
suites ||--o{ graders : suite_id
cases |o--o{ graders : case_id
suites ||--o{ warnings : suite_id
suites |o--o{ runs : suite_id
suites |o--o{ suite_versions : suite_id
cases |o--o{ case_versions : case_id
runs ||--o{ case_results : run_id
cases |o--o{ case_results : case_id
case_results ||--o{ grader_results : "run_id, result_index"
grader_results ||--o| reviews : score_id
runs ||--o{ run_steps : run_id
run_steps ||--o{ tool_calls : "run_id, step_result_id"
agent_versions |o--o{ runs : agent_version_id
agent_versions |o--o{ deployments : agent_version_id
deployments |o--o| alias_periods : deployment_id
suites |o--o{ incidents : suite_id
incidents ||--|{ incident_cases : incident_id
syncs ||--o{ sync_problems : sync_id"""
INTRODUCTION = """\
Timestamps are UTC. A `json` column holds the value that the API sent (`jsonb` on Postgres, `VARIANT` on
Snowflake), and is SQL null where that was null or absent. Every table also has `_dlt_load_id`, the dlt load
that wrote the row, and `_tombstone`, which is how a load deletes rows and is always null. Columns marked †
stay null under `--no-content`. The [views](views.md) build on these."""
GROUPS = [
    ("Current state", "An exact mirror of the API, so `count(*)` needs no filter.", CURRENT_TABLES),
    ("History", "Outlives deletions in Runtype. Not created under `--no-history`.", HISTORY_TABLES),
    ("Incidents", "What [the analysis](views.md#incidents) finds in the history.", INCIDENT_TABLES),
    ("Sync log", "Written by `sync`, and not by the plain source.", LOG_TABLES),
]


def data_dictionary():
    lines = [f"<!-- {NOTICE} -->", "", "# Data dictionary", "", INTRODUCTION, "", "```mermaid", "erDiagram"]
    lines += [*(f"    {link}" for link in LINKS.splitlines()), "```"]
    for title, summary, tables in GROUPS:
        lines += ["", f"## {title}", "", summary]
        for table in tables:
            key = f" Key: {', '.join(f'`{name}`' for name in table.key)}." if table.key else ""
            lines += ["", f"### {table.name}", "", table.description + key, ""]
            lines += ["| Column | Type | Meaning |", "|---|---|---|"]
            lines += [
                f"| `{column.name}`{' †' * column.is_content} | {column.data_type} | {column.description} |"
                for column in table.columns
            ]
    return "\n".join(lines) + "\n"


def dbt_sources():
    lines = [f"# {NOTICE}", "version: 2", "", "sources:", "  - name: runtype", "    schema: runtype"]
    lines += ["    loader: dlt-source-runtype", "    tables:"]
    for table in (*ALL_TABLES, *INCIDENT_TABLES):
        lines += [f"      - name: {table.name}", f"        description: {json.dumps(table.description)}"]
        if table is SYNCS:
            lines += [
                "        # Rows change only when Runtype does, so the last complete sync dates every table.",
                "        config:",
                "          loaded_at_field: finished_at",
                "          freshness:",
                "            warn_after: {count: 3, period: hour}",
                "            error_after: {count: 24, period: hour}",
                "            filter: status = 'ok'",
            ]
        lines += ["        columns:"]
        for column in table.loaded_columns:
            lines += [f"          - name: {column.name}"]
            lines += [f"            description: {json.dumps(column.description)}"]
            lines += ["            data_tests: [unique, not_null]"] * (table.key == (column.name,))
    for view in PUBLIC_VIEWS.values():
        lines += [f"      - name: {view.name}", f"        description: {json.dumps(view.description)}"]
        lines += ["        columns:"]
        for name, description in view.columns.items():
            lines += [f"          - name: {name}", f"            description: {json.dumps(description)}"]
    return "\n".join(lines) + "\n"


def views_page():
    """The page's own prose, with its tables of views and columns written afresh."""

    def with_rows(page, start, rows):
        pattern = rf"(?s)({start}.*?\|---\|\n)(?:\|[^\n]*\n)*"
        return re.sub(
            pattern, lambda found: found[1] + "".join(f"| {row} |\n" for row in rows), page, count=1
        )

    views = PUBLIC_VIEWS.values()
    page = (ROOT / "docs/views.md").read_text(encoding="utf-8")
    index = [f"[`{view.name}`](#{view.name}) | {view.grain} | {view.question}" for view in views]
    page = with_rows(page, "# Views", index)
    # A column with the same name and meaning in several views is described once.
    uses = Counter(column for view in views for column in view.columns.items())
    common = {name: text for (name, text), count in uses.items() if count > 1}
    page = with_rows(page, "## Common columns\n", [f"`{name}` | {text}" for name, text in common.items()])
    for view in views:
        shared = [name for name, text in view.columns.items() if common.get(name) == text]
        rows = [f"{', '.join(f'`{name}`' for name in shared)} | See [common columns](#common-columns)."]
        rows += [f"`{name}` | {text}" for name, text in view.columns.items() if name not in shared]
        page = with_rows(page, f"## {view.name}\n", rows)
    return page


FILES = {
    "docs/views.md": views_page,
    "docs/data-dictionary.md": data_dictionary,
    "docs/dbt/sources.yml": dbt_sources,
}

if __name__ == "__main__":
    for name, generate in FILES.items():
        (ROOT / name).write_text(generate(), encoding="utf-8")
