"""The command line inside this process, which is quick and reaches the Snowflake emulator."""

import json

from typer.testing import CliRunner

from runtype_evals.cli.main import app


def invoke(db, *arguments, exit_code=0):
    where = [f"--{name}={value}" for name, value in db.settings.items()]
    result = CliRunner().invoke(app, [*map(str, arguments), *where], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output


def answer_of(db, *arguments):
    return json.loads(invoke(db, *arguments, "--json"))
