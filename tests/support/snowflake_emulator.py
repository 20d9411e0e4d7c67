"""fakesnow, taught the forms of Snowflake's SQL that dlt uses and it lacks."""

import re
from contextlib import contextmanager
from unittest import mock

import fakesnow
import sqlglot
from fakesnow import copy_into
from fakesnow.cursor import FakeSnowflakeCursor
from fakesnow.instance import FakeSnow
from sqlglot.tokens import TokenType


def _statements(script):
    start = 0
    for token in sqlglot.tokenize(script + "\n;", read="snowflake"):
        if token.token_type is TokenType.SEMICOLON:
            if statement := script[start : token.start].strip():
                yield statement
            start = token.end + 1


def _in_fakesnow_syntax(statement):
    """It wants stage paths and options bare, and no commas between format options."""
    if statement.startswith("REMOVE "):
        return "select 1"  # it can't remove staged files
    if statement.startswith(("PUT ", "COPY INTO ")):
        statement = re.sub(r"'@[^']*'|'CASE_\w+'", lambda match: re.sub("['\"]", "", match[0]), statement)
    statement = statement.replace(", NULL_IF = ()", "")
    return statement.replace(", ", " ") if statement.startswith("COPY INTO ") else statement


@contextmanager
def emulate_snowflake():
    real_connect, real_execute, real_inserts = (
        FakeSnow.connect,
        FakeSnowflakeCursor.execute,
        copy_into._inserts,
    )
    received, column_types = [], {}

    def connect(self, database=None, schema=None, **options):
        return real_connect(self, database, schema.strip('"') if schema else None, **options)

    def execute(self, script, params=None, *args, **options):
        for statement in [script] if params else _statements(script):
            received.append(statement)
            if statement.startswith("COPY INTO "):
                table = statement.split()[2]
                described = self._duck_conn.execute(f"describe {table}").fetchall()
                column_types[table] = {column[0].lower(): column[1] for column in described}
            real_execute(self, _in_fakesnow_syntax(statement), params, *args, **options)
        return self

    def inserts(copy, params, urls, *args, **options):
        """MATCH_BY_COLUMN_NAME for JSON files. As on Snowflake, a JSON string stays a string in a VARIANT."""
        if not isinstance(params.file_format, copy_into.ReadJSON):
            return real_inserts(copy, params, urls, *args, **options)
        table = copy.this.sql("duckdb")
        reader = f"format = 'newline_delimited', columns = {column_types[table]}"
        queries = (f"insert into {table} by name select * from read_json('{url}', {reader})" for url in urls)
        return [sqlglot.parse_one(query, read="duckdb") for query in queries]

    with (
        mock.patch.object(FakeSnow, "connect", connect),
        mock.patch.object(FakeSnowflakeCursor, "execute", execute),
        mock.patch.object(copy_into, "_inserts", inserts),
        fakesnow.patch(create_schema_on_connect=False),
    ):
        yield received
