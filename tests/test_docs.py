"""The docs stay true to the code. test_docs_queries.py runs their SQL."""

import re
import subprocess
import sys

import pytest
import yaml

from runtype_evals.settings import Settings
from runtype_evals.tables import ALL_TABLES
from runtype_evals.tables.analysis import INCIDENT_TABLES

from .support.changes import populate
from .support.generated_docs import FILES, LINKS
from .support.tools import ROOT, run_command

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def read(path):
    return (ROOT / path).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", FILES)
def test_generated_files_are_current(name):
    assert read(name) == FILES[name](), "run: python -m tests.support.generated_docs"


def test_the_diagram_shows_every_table_and_joins_on_real_columns():
    columns = {
        table.name: {column.name for column in table.columns} for table in (*ALL_TABLES, *INCIDENT_TABLES)
    }
    links = [re.findall(r"[a-z_]{2,}", link) for link in LINKS.splitlines()]

    assert {name for link in links for name in link[:2]} == columns.keys()
    assert all(set(keys) <= columns[parent] & columns[child] for parent, child, *keys in links)


def test_the_dbt_sources_describe_the_loaded_tables(api, account, db):
    populate(account)
    db.sync()
    [source] = yaml.safe_load(read("docs/dbt/sources.yml"))["sources"]

    for table in source["tables"]:
        stored = db.rows(f"describe {source['schema']}.{table['name']}")
        assert [column["name"] for column in table["columns"]] == [column["column_name"] for column in stored]
        if config := table.get("config"):
            dated = f"select count({config['loaded_at_field']}) from {table['name']}"
            assert db.value(f"{dated} where {config['freshness']['filter']}") == 1


def test_every_setting_is_documented():
    assert [name for name in Settings.model_fields if f"`{name}`" not in read("docs/configuration.md")] == []


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    targets = {
        page: {(page.parent / link).resolve() for link in re.findall(r"\]\((?!https?:)([^)#]+)", read(page))}
        for page in PAGES
    }

    assert [target for found in targets.values() for target in found if not target.exists()] == []
    assert targets[PAGES[0]] >= set(PAGES[1:])


@pytest.mark.slow
def test_the_readme_shows_the_real_answer_to_its_query():
    query, shown = re.search(
        r"```sh\npython (.*?)```\s+```text\n(.*?)```", read("README.md"), re.DOTALL
    ).groups()
    run_command("demo")

    answer = subprocess.run(f"{sys.executable} {query}", shell=True, capture_output=True, encoding="utf-8")

    assert answer.stdout.strip() == shown.strip()
