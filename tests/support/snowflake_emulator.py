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

# fakesnow asks whether each statement is a LIST, which sqlglot parses only in later releases than we allow.
sqlglot.exp.ListStage = type("ListStage", (), {})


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
    statement = statement.replace(", NULL_IF = ()", "")  # `emulate_snowflake` applies it
    if statement.startswith("comment on table "):  # it pastes the text into its own SQL, unescaped
        return statement.replace("''", "''''")
    return statement.replace(", ", " ") if statement.startswith(("PUT ", "COPY INTO ")) else statement


_translate, _describe = FakeSnowflakeCursor._transform, FakeSnowflakeCursor._describe_last_sql
_translations, _descriptions = {}, {}


def _translate_once(cursor, statement, params):
    """fakesnow walks a statement a hundred times, and every sync sends the same ones."""
    is_table_from_query = statement.args.get("kind") == "TABLE" and statement.expression
    if (
        params
        or is_table_from_query
        or statement.key not in ("select", "union", "create", "insert", "delete")
    ):
        return _translate(cursor, statement, params)  # these depend on more than their text
    key = statement.sql("snowflake"), cursor._conn.database, cursor._conn.schema
    if key not in _translations:
        _translations[key] = _translate(cursor, statement, params)
    return _translations[key]


def _describe_once(cursor):
    """fakesnow would parse and plan the query again at each look at `cursor.description`."""
    if cursor._arrow_table is None:
        return _describe(cursor)
    key = cursor._last_sql, str(cursor._arrow_table.schema)
    if key not in _descriptions:
        _descriptions[key] = _describe(cursor)
    return _descriptions[key]


class Emulator:
    """What reached the emulator, and the grants that it reports."""

    def __init__(self):
        self.statements = []  # as they were sent
        self.logins = []  # for each, the positions of its statements in that list
        self.grants = {}  # from a name as SHOW GRANTS gets it to (privilege, role). LOADER owns the rest

    def answer_about_roles(self, statement, params):
        if statement.startswith("select is_role_in_session"):
            return f"select {params[0] == 'LOADER'}"
        if statement.startswith("show grants on "):
            grants = self.grants.get(statement.split()[-1], [("OWNERSHIP", "LOADER")])
            rows = (f"select 1 a, '{what}' b, 2 c, 3 d, 'ROLE' e, '{role}' f" for what, role in grants)
            return " union all ".join(rows)
        return None


@contextmanager
def emulate_snowflake():
    real_connect, real_execute, real_inserts = (
        FakeSnow.connect,
        FakeSnowflakeCursor.execute,
        copy_into._inserts,
    )
    emulator, copies = Emulator(), {}

    def connect(self, database=None, schema=None, **options):
        connection = real_connect(self, database, schema.strip('"') if schema else None, **options)
        connection.positions = []
        emulator.logins.append(connection.positions)
        return connection

    def execute(self, script, params=None, *args, **options):
        for statement in [script] if params else _statements(script):
            self._conn.positions.append(len(emulator.statements))
            emulator.statements.append(statement)
            if answer := emulator.answer_about_roles(statement, params):
                return real_execute(self, answer)
            if statement.startswith("COPY INTO "):
                table = statement.split()[2]
                described = self._duck_conn.execute(f"describe {table}").fetchall()
                types = {column[0].lower(): column[1] for column in described}
                copies[table] = types, "NULL_IF = ()" not in statement
            real_execute(self, _in_fakesnow_syntax(statement), params, *args, **options)
        return self

    def inserts(copy, params, urls, *args, **options):
        """MATCH_BY_COLUMN_NAME for JSON files. As on Snowflake, a JSON string stays a string in a VARIANT."""
        if not isinstance(params.file_format, copy_into.ReadJSON):
            return real_inserts(copy, params, urls, *args, **options)
        table = copy.this.sql("duckdb")
        types, has_default_null_if = copies[table]
        reader = f"format = 'newline_delimited', columns = {types}"
        nulled = [f"nullif({name}, chr(92) || 'N') as {name}" for name in types if types[name] == "VARCHAR"]
        columns = f"* replace ({', '.join(nulled)})" if has_default_null_if else "*"
        queries = (
            f"insert into {table} by name select {columns} from read_json('{url}', {reader})" for url in urls
        )
        return [sqlglot.parse_one(query, read="duckdb") for query in queries]

    with (
        mock.patch.object(FakeSnow, "connect", connect),
        mock.patch.object(FakeSnowflakeCursor, "execute", execute),
        mock.patch.object(FakeSnowflakeCursor, "_transform", _translate_once),
        mock.patch.object(FakeSnowflakeCursor, "_describe_last_sql", _describe_once),
        mock.patch.object(copy_into, "_inserts", inserts),
        fakesnow.patch(create_schema_on_connect=False),
    ):
        yield emulator
