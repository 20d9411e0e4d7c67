"""The few things that DuckDB, Postgres and Snowflake spell differently."""

import re

from ..warehouse.literals import text_literal

# A warehouse, a form in the SQL files, what that warehouse gets for it, and what the others get.
_HINTS = (
    # Always true, but Postgres expects few rows to pass. Otherwise it overrates the lookups for each run,
    # and spends seconds compiling a query that takes less than one.
    ("postgres", r"seems_rare\(([\w.]+)\)", r"\1 + 0 = \1", "true"),
    # Without this hint, Postgres can repeat a comparison for each row. Snowflake has no such form.
    ("snowflake", r" as materialized \(", " as (", r"\g<0>"),
    (  # several times faster
        "duckdb",
        r"string_agg\(distinct ([\w.]+), ', ' order by \1\)",
        r"array_to_string(list_sort(list_distinct(list(\1))), ', ')",
        r"\g<0>",
    ),
)
# A call as the SQL files write it, then its form on DuckDB and Postgres, and its form on Snowflake.
_CALLS = (
    (r"string_agg\((.+?) (order by [\w.]+)\)", r"\g<0>", r"listagg(\1) within group (\2)"),
    (
        r"lists_overlap\(([\w.]+), ([\w.]+)\)",
        r"(string_to_array(\1, ', ') && string_to_array(\2, ', '))",
        r"arrays_overlap(regexp_substr_all(\1, '[^, ][^,]*'), regexp_substr_all(\2, '[^, ][^,]*'))",
    ),
    (
        r"item_text\((\w+), (\w+), ('\w+')\)",
        r"((\1 -> cast(\2 as integer)) ->> \3)",
        r"cast(get(\1, cast(\2 as integer))[\3] as varchar)",
    ),
    (r"replace_all\((.+, '#')\)", r"regexp_replace(\1, 'g')", r"regexp_replace(\1)"),
)


def in_dialect(text: str, dialect: str) -> str:
    for owner, form, own, others in _HINTS:
        text = re.sub(form, own if dialect == owner else others, text)
    for call, usual, on_snowflake in _CALLS:
        text = re.sub(call, on_snowflake if dialect == "snowflake" else usual, text)
    return text


def storable(query: str, dialect: str) -> str:
    """As text on DuckDB, so that the query is parsed by whichever version reads it.

    Otherwise 1.4.0 and 1.4.1 fail on a stored `with`, and 1.2 and 1.3 lose `materialized` and plan for ever.
    """
    if dialect == "duckdb" and re.search(r"\bwith\b", query):
        return f"select * from query({text_literal(query, dialect)})"
    return query
