"""Snowflake's SQL."""

from collections.abc import Mapping
from typing import ClassVar

from .dialect import Dialect, ViewDefinition, quoted


class SnowflakeDialect(Dialect):
    json_type = "variant"
    own_forms: ClassVar[Mapping[str, str]] = {
        r"\(\(([\w.]+) -> (cast\([\w. ]+\))\) ->> ('\w+')\)": r"cast(get(\1, \2)[\3] as varchar)",
        r"(regexp_replace\(.+), 'g'\)": r"\1)",
        r"string_agg\((.+?) (order by [\w.]+)\)": r"listagg(\1) within group (\2)",
    }

    def literal(self, text: str) -> str:
        return quoted(text.replace("\\", "\\\\"))

    def json_as_text(self, column: str) -> str:
        return f"to_json({column})"  # a cast would take the quotes off a JSON string

    def create_view(self, view: ViewDefinition) -> list[str]:
        listed = ", ".join(f"{column} comment {self.literal(text)}" for column, text in view.columns.items())
        columns = f" ({listed})" if listed else ""
        grants = " copy grants" if view.exists else ""  # on a new view, it keeps future grants from applying
        comment = f" comment = {self.literal(view.description)}"
        return [f"create or replace view {view.name}{columns}{grants}{comment} as {view.query}"]
