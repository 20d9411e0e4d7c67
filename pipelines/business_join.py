"""Loads a synthetic customers file beside the eval tables, and answers two questions with it.

Which large customers have no cases at all, and how much revenue is behind failing cases?

With no flag this uses the demo's file, and builds it if need be. With one, it writes the table
`sample_customers` into your own warehouse. The file and both queries are in sources/runtype_evals/demo/.
"""

import argparse
import sys

from runtype_evals import RuntypeEvalsError
from runtype_evals.cli.demo import demo_warehouse, print_answers
from runtype_evals.configuration import load_settings
from runtype_evals.demo.customers import join_customers


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--destination", help="duckdb, postgres or snowflake")
    parser.add_argument("--dataset", help="the schema that was synced")
    parser.add_argument("--database", help="the DuckDB file")
    flags = vars(parser.parse_args())
    try:
        print_answers(join_customers(load_settings(**flags) if any(flags.values()) else demo_warehouse()))
    except RuntypeEvalsError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_code
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
