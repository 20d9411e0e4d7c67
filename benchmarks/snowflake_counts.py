"""Counts a sync's logins and statements on the Snowflake emulator, whose timings would mean nothing."""

import json
import logging
import os
import tempfile
import warnings
from contextlib import chdir

os.environ |= {
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "AWS_EC2_METADATA_DISABLED": "true",
    "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true",
}


def count():
    import pytest

    from runtype_evals.demo.account import Account
    from runtype_evals.demo.server import API_KEY, ApiServer
    from tests.support.changes import populate
    from tests.support.oracle import assert_up_to_date
    from tests.support.warehouses import snowflake_emulator

    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="fakesnow")
    account, counts = Account(), {}
    suite = populate(account)
    with (
        pytest.MonkeyPatch.context() as patch,
        snowflake_emulator(patch) as snowflake,
        ApiServer(account) as api,
    ):
        logins, statements = snowflake.emulator.logins, snowflake.statements
        for name, new_runs in {"first sync": 0, "idle": 0, "first new run": 1, "one new run": 1}.items():
            for _ in range(new_runs):
                account.run_suite(suite)
            before = len(logins), len(statements)
            assert snowflake.sync(api_url=api.url, api_key=API_KEY).status == "ok"
            counts[f"{name}: logins"] = len(logins) - before[0]
            counts[f"{name}: statements"] = len(statements) - before[1]
        assert_up_to_date(snowflake, account)
    return counts


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["HOME"] = folder  # so that none of the user's dlt settings apply
        print(json.dumps(count()))
