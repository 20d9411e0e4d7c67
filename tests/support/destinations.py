"""dlt's other destinations, each set up through dlt's environment variables and read without dlt."""

import os
import shutil
import sqlite3
import subprocess
import sysconfig
import tempfile
import threading
from contextlib import closing, contextmanager, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

import duckdb
import pymysql
from anyio.from_thread import start_blocking_portal
from dlt.destinations.impl.motherduck.configuration import MotherDuckCredentials
from pyarrow import parquet

from runtype_evals.tables import ALL_TABLES

from .tools import SCRATCH, require
from .warehouses import Database, DuckDb, free_port

_BIGQUERY = "dlt.destinations.impl.bigquery"
_TYPES = {column.name: column.data_type for table in ALL_TABLES for column in table.columns}


class DuckLake(DuckDb):
    """With dlt's defaults: a SQLite catalog and a folder of files, both in the working directory."""

    kind = "ducklake"

    def __init__(self, monkeypatch):
        self.settings = {"destination": "ducklake"}
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
            [(version, platform)] = connection.sql("select version(), * from pragma_platform()").fetchall()
            folder = Path.home() / ".duckdb/extensions" / version / platform  # so that none is downloaded
            folder.mkdir(parents=True)
            for name in ("ducklake", "sqlite_scanner"):
                packaged = Path(sysconfig.get_path("purelib"), f"duckdb_extension_{name}/extensions", version)
                require(packaged.exists(), f"DuckDB's {name} extension")
                (folder / f"{name}.duckdb_extension").symlink_to(packaged / f"{name}.duckdb_extension")
                connection.load_extension(name)  # which checks DuckDB's signature
        # Checking it again for each of dlt's connections would be most of a test's time.
        connect = duckdb.connect

        def connect_trustingly(*arguments, config=None, **options):
            return connect(
                *arguments, config={**(config or {}), "allow_unsigned_extensions": True}, **options
            )

        monkeypatch.setattr(duckdb, "connect", connect_trustingly)

    def connect(self):
        return duckdb.connect().execute("attach 'ducklake:sqlite:ducklake.sqlite' as ducklake; use ducklake")


class MotherDuck(DuckDb):
    """A stand-in: dlt's MotherDuck destination, with a local file in place of the service."""

    kind = "motherduck"

    def __init__(self, monkeypatch):
        self.file, self.settings = Path("evals.duckdb").absolute(), {"destination": "motherduck"}
        monkeypatch.setenv("DESTINATION__MOTHERDUCK__CREDENTIALS", "md:evals?motherduck_token=unused")
        monkeypatch.setattr(MotherDuckCredentials, "_conn_str", lambda _: str(self.file))


class Files(Database):
    """`kind` is filesystem, delta or iceberg. Queries go to a copy of the tables in DuckDB."""

    def __init__(self, kind, monkeypatch):
        self.kind, self.settings = kind, {"destination": kind}
        self.folder = Path("files/runtype").absolute()
        monkeypatch.setenv("DESTINATION__FILESYSTEM__BUCKET_URL", str(self.folder.parent))

    def table_names(self):
        return {path.name for path in self.folder.glob("*/") if not path.name.startswith("_dlt")}

    def connect(self):
        connection = duckdb.connect()
        for name in self.table_names():
            connection.from_arrow(self._read(self.folder / name)).create(name)
        return connection

    def _read(self, folder):
        if self.kind == "delta":
            from deltalake import DeltaTable

            return DeltaTable(folder).to_pyarrow_dataset().to_table()
        if self.kind == "iceberg":
            from pyiceberg.table import StaticTable

            return StaticTable.from_metadata(str(max(folder.glob("metadata/*.json")))).scan().to_arrow()
        return parquet.read_table(folder)


class _WithFewTypes(Database):
    """These return booleans as numbers, and times without a zone, which users are told is UTC."""

    def plain(self, name, value):
        if value is not None and _TYPES.get(name) == "timestamp":
            value = datetime.fromisoformat(str(value)).replace(tzinfo=UTC)
        if value is not None and _TYPES.get(name) == "bool":
            value = bool(value)
        return super().plain(name, value)


class Sqlite(_WithFewTypes):
    kind = "sqlite"

    def __init__(self, monkeypatch):
        monkeypatch.setenv("DESTINATION__SQLALCHEMY__CREDENTIALS", f"sqlite:///{Path('evals.db').absolute()}")
        self.settings = {"destination": "sqlalchemy"}

    def connect(self):
        return sqlite3.connect("evals__runtype.db", isolation_level=None)  # dlt's name for the dataset's file

    def table_names(self):
        return {name for (name,) in self.query("select name from sqlite_master")}


class MariaDb(_WithFewTypes):
    """A dataset is a database here, so each test begins by dropping the last one's."""

    kind = "mariadb"

    def __init__(self, port, monkeypatch):
        self.port = port
        # The server has no TLS, and the driver would read the machine's certificates for each connection.
        url = f"mysql+pymysql://root@127.0.0.1:{port}/mysql?ssl_disabled=true"
        monkeypatch.setenv("DESTINATION__SQLALCHEMY__CREDENTIALS", url)
        self.settings = {"destination": "sqlalchemy"}
        with closing(self.connect(None)) as connection:
            for dataset in ("runtype", "runtype_staging"):
                self.execute(connection, f"drop database if exists {dataset}")

    def connect(self, database="runtype"):
        return pymysql.connect(
            host="127.0.0.1",
            port=self.port,
            user="root",
            database=database,
            autocommit=True,
            ssl_disabled=True,
        )


@contextmanager
def mariadb_server():
    """Its port. With the server's own defaults, which before MariaDB 11.6 are Latin-1 and case-blind."""
    program = shutil.which("mariadbd", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    require(program, "MariaDB")
    port = free_port()
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        Path(folder, "mysql").mkdir()
        options = ["--no-defaults", f"--datadir={folder}", f"--tmpdir={folder}", f"--socket={folder}/socket"]
        options += [
            "--bind-address=127.0.0.1",
            f"--port={port}",
            "--skip-grant-tables",
            "--skip-name-resolve",
        ]
        options += ["--debug-no-sync", "--innodb-flush-log-at-trx-commit=0", "--innodb-log-file-size=16M"]
        options += ["--user=root"] if os.geteuid() == 0 else []
        with subprocess.Popen([program, *options], stderr=subprocess.PIPE, text=True) as server:
            try:
                assert any("ready for connections" in line for line in server.stderr)
                threading.Thread(target=server.stderr.read, daemon=True).start()
                yield port
            finally:
                server.kill()


class BigQuery(Database):
    kind = "bigquery"

    def __init__(self):
        self.settings = {"destination": "bigquery"}

    def connect(self):
        from google.cloud import bigquery

        return bigquery.Client(
            default_query_job_config=bigquery.QueryJobConfig(default_dataset="evals.runtype")
        )

    def rows(self, query):
        with self.connected() as client:
            return [dict(map(self.plain, row.keys(), row.values())) for row in client.query(query).result()]

    def drop(self, table):
        with self.connected() as client:
            client.delete_table(f"runtype.{table}")  # the emulator goes on listing one that SQL drops


@contextmanager
def bigquery_emulator():
    """Google's libraries are handed credentials, so that they look for none. A child process has none."""
    from bqemulator.config import Settings
    from bqemulator.server import EmulatorServer
    from bqemulator.storage.engine import DuckDBEngine
    from google.auth.credentials import AnonymousCredentials

    server = EmulatorServer(
        Settings(rest_port=0, grpc_port=0, enable_format_extensions=False, log_level="error")
    )
    with (
        mock.patch.object(DuckDBEngine, "_load_spatial"),  # which it would download
        mock.patch("google.auth.default", return_value=(AnonymousCredentials(), "evals")),
        # It would begin dlt's transactions and never commit them.
        mock.patch(f"{_BIGQUERY}.sql_client.BigQuerySqlClient.begin_transaction", nullcontext),
        mock.patch(f"{_BIGQUERY}.bigquery.sleep"),  # a second for each job
        start_blocking_portal() as event_loop,
    ):
        event_loop.call(server.start)
        try:
            with mock.patch.dict(os.environ, BIGQUERY_EMULATOR_HOST=f"http://127.0.0.1:{server.rest_port}"):
                yield
        finally:
            event_loop.call(server.stop)
