"""The three warehouses as a user queries them: through their own drivers, with `runtype` as the schema."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import closing, contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

import duckdb
import psycopg2
import psycopg2.extras

from runtype_evals import sync
from runtype_evals.commands.check import run_checks
from runtype_evals.configuration import load_settings
from runtype_evals.tables import ALL_TABLES

from .tools import SCRATCH, require

_JSON_COLUMNS = {
    column.name for table in ALL_TABLES for column in table.columns if column.data_type == "json"
}


class Database:
    _connection = None

    @contextmanager
    def connected(self):
        """Lets several queries share a connection, which takes longer to open than they take to run."""
        outer = self._connection
        with nullcontext(outer) if outer else closing(self.connect()) as self._connection:
            try:
                yield self._connection
            finally:
                self._connection = outer

    def sync(self, **settings):
        return sync(**self.settings | settings)

    def check(self, **settings):
        """What `check` says of the destination."""
        checks = run_checks(load_settings(**self.settings | settings))
        return next(check for check in checks if check.subject == "destination")

    def rows(self, query):
        """Dicts, with the same Python values from every warehouse."""
        with self.connected() as connection:
            cursor = self.execute(connection, query)
            names = [column[0].lower() for column in cursor.description or ()]
            if not names:
                return []
            return [dict(map(self.plain, names, row)) for row in cursor.fetchall()]

    def query(self, query):
        return [tuple(row.values()) for row in self.rows(query)]

    def value(self, query):
        [(value,)] = self.query(query)
        return value

    def drop(self, table):
        self.query(f"drop table {table}")

    def table_names(self, schema="runtype"):
        query = (
            f"select lower(table_name) from information_schema.tables where lower(table_schema) = '{schema}'"
        )
        return {name for (name,) in self.query(query)}

    def execute(self, connection, query):
        cursor = connection.cursor()
        cursor.execute(query)
        return cursor

    def plain(self, name, value):
        if isinstance(value, datetime):
            return name, value.astimezone(UTC)
        if isinstance(value, Decimal):
            return name, int(value) if value == int(value) else float(value)
        return name, json.loads(value) if name in _JSON_COLUMNS and isinstance(value, str) else value


class DuckDb(Database):
    kind = "duckdb"

    def __init__(self, file):
        self.file = file
        self.settings = {"database": file}

    def connect(self):
        return duckdb.connect(str(self.file))

    def execute(self, connection, query):
        with suppress(duckdb.CatalogException):
            connection.execute("use runtype")
        return connection.execute(query)


class Postgres(Database):
    kind = "postgres"

    def __init__(self, server_url, options=""):
        self.name = name = f"test_{uuid4().hex}"
        self.url = f"{server_url}/postgres"
        self.query(f"create database {name} {options}")
        self.url = f"{server_url}/{name}"
        self.settings = {"destination": "postgres"}

    def connect(self):
        connection = psycopg2.connect(self.url, options="-c search_path=runtype", client_encoding="UTF8")
        connection.autocommit = True
        psycopg2.extras.register_default_jsonb(connection, loads=str)
        return connection


class Snowflake(Database):
    kind = "snowflake"

    def __init__(self, emulator):
        self.emulator = emulator
        self.statements = emulator.statements
        self.settings = {"destination": "snowflake"}

    def connect(self):
        import snowflake.connector

        return snowflake.connector.connect(database="ANALYTICS", schema="RUNTYPE")


@contextmanager
def snowflake_emulator(monkeypatch):
    from .snowflake_emulator import emulate_snowflake  # slow to import, and not in every environment

    credentials = {"HOST": "emulated", "DATABASE": "ANALYTICS", "USERNAME": "loader", "PASSWORD": "unused"}
    for name, value in credentials.items():
        monkeypatch.setenv(f"DESTINATION__SNOWFLAKE__CREDENTIALS__{name}", value)
    monkeypatch.setenv("LOAD__WORKERS", "1")  # the emulator's catalog can't take concurrent writers
    with emulate_snowflake() as emulator:
        yield Snowflake(emulator)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def pgbouncer(url, **settings):
    """The URL of a pooler in front of the database at `url`."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    require(program, "PgBouncer")
    server_port, port = urlsplit(url).port, free_port()
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        settings |= {
            "listen_addr": "127.0.0.1",
            "listen_port": port,
            "unix_socket_dir": "",
            "auth_type": "any",
        }
        lines = ["[databases]", f"* = host=127.0.0.1 port={server_port} user=loader", "[pgbouncer]"]
        config = Path(folder, "pgbouncer.ini")
        config.write_text("\n".join([*lines, *(f"{name} = {value}" for name, value in settings.items()), ""]))
        Path(folder).chmod(0o755)
        user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        with subprocess.Popen([program, config], user=user, stderr=subprocess.PIPE, text=True) as pooler:
            try:
                assert any("process up" in line for line in pooler.stderr)
                threading.Thread(target=pooler.stderr.read, daemon=True).start()
                yield url.replace(f":{server_port}/", f":{port}/")
            finally:
                pooler.kill()


@contextmanager
def postgres_server():
    # Debian keeps the server's programs off the PATH.
    folders = [os.environ["PATH"], *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))]
    initdb = shutil.which("initdb", path=os.pathsep.join(folders))
    require(initdb, "Postgres")
    user = "postgres" if os.geteuid() == 0 else None  # Postgres refuses to run as root
    port = free_port()
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-A", "trust", "-U", "loader", "-E", "UTF8", "--locale=C", "--no-sync")
        run("pg_ctl", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k {folder} -F", "-w", "start")
        try:
            yield f"postgresql://loader:unused@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
