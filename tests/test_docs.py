"""The docs stay true to the code. test_docs_queries.py runs their SQL."""

import re
import shutil
import subprocess
import sys
import tomllib

import duckdb
import pytest
import yaml

from runtype_evals.settings import Settings
from runtype_evals.tables import ALL_TABLES
from runtype_evals.tables.analysis import INCIDENT_TABLES

from .support.changes import populate
from .support.generated_docs import FILES, LINKS
from .support.tools import ROOT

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


def prose(page):
    return re.sub(r"```.*?```", "", read(page), flags=re.DOTALL)


def links(page):
    """Each link into the repository, as its file and its anchor."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return {((page.parent / path).resolve() if path else page, anchor) for path, anchor in found}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_a_file_and_its_heading(page):
    assert [file for file, _ in links(page) if not file.exists()] == []
    assert [anchor for file, anchor in links(page) if anchor and anchor not in anchors(file)] == []


def test_the_readme_lists_every_page():
    assert {file for file, _ in links(PAGES[0])} >= set(PAGES[1:])


def test_the_code_map_names_only_files_that_exist():
    names = re.findall(r"`([\w/*]+\.(?:py|sql))`", read("docs/code-map.md"))
    files = [file for folder in ("sources", "tests", "benchmarks") for file in (ROOT / folder).rglob("*.*")]

    assert names
    assert [name for name in names if not any(file.match(name) for file in files)] == []


def test_ci_runs_the_readmes_test_command():
    [command] = re.findall(r"^.* pytest .*$", read("README.md"), re.MULTILINE)

    assert command in map(str.strip, read(".ci/run").splitlines())


def test_the_changelog_starts_with_this_version():
    version = tomllib.loads(read("pyproject.toml"))["project"]["version"]

    assert re.search(r"^## (.*)", read("CHANGELOG.md"), re.MULTILINE)[1] == version


def test_the_readmes_pipeline_loads(api, account):
    populate(account)
    [code] = re.findall(r"```python\n(.*?)```", read("README.md"), re.DOTALL)

    exec(code, {})

    with duckdb.connect("evals.duckdb") as connection:
        assert connection.sql("select count(*) from runtype.runs").fetchall() == [(len(account.runs),)]


def test_the_readme_shows_the_real_answer_to_its_query(demo):
    query, shown = re.search(
        r"```sh\npython (.*?)```\s+```text\n(.*?)```", read("README.md"), re.DOTALL
    ).groups()
    shutil.copy(demo.file, ".")

    answer = subprocess.run(f"{sys.executable} {query}", shell=True, capture_output=True, encoding="utf-8")

    assert answer.stdout.strip() == shown.strip()
