"""Snowflake's SQL."""

from collections.abc import Mapping
from typing import ClassVar

from .dialect import ITEM_TEXT, LISTS_OVERLAP, REPLACE_ALL, Dialect, ViewDefinition, quoted


class SnowflakeDialect(Dialect):
    json_type = "variant"
    own_forms: ClassVar[Mapping[str, str]] = {
        LISTS_OVERLAP: (
            r"arrays_overlap(regexp_substr_all(\1, '[^, ][^,]*'), regexp_substr_all(\2, '[^, ][^,]*'))"
        ),
        ITEM_TEXT: r"cast(get(\1, cast(\2 as integer))[\3] as varchar)",
        REPLACE_ALL: r"regexp_replace(\1)",
        r"string_agg\((.+?) (order by [\w.]+)\)": r"listagg(\1) within group (\2)",
        r" as materialized \(": " as (",
    }

    def literal(self, text: str) -> str:
        return quoted(text.replace("\\", "\\\\"))

    def json_literal(self, text: str) -> str:
        return f"parse_json({self.literal(text)})"

    def json_as_text(self, column: str) -> str:
        return f"to_json({column})"  # a cast would take the quotes off a JSON string

    def id_under(self, column: str, key: str) -> str:
        return f"cast({column}['{key}']['id'] as varchar)"

    def create_view(self, view: ViewDefinition) -> list[str]:
        listed = ", ".join(f"{column} comment {self.literal(text)}" for column, text in view.columns.items())
        columns = f" ({listed})" if listed else ""
        grants = " copy grants" if view.exists else ""  # on a new view, it keeps future grants from applying
        comment = f" comment = {self.literal(view.description)}"
        return [f"create or replace view {view.name}{columns}{grants}{comment} as {view.query}"]
