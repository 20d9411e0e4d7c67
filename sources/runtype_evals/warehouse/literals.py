"""Types and text as each warehouse's SQL spells them."""

from ..tables.columns import DataType

_TYPES = {"text": "varchar", "double": "double precision", "bool": "boolean", "timestamp": "timestamptz"}
_JSON_TYPES = {"duckdb": "json", "postgres": "jsonb", "snowflake": "variant"}


def sql_type(data_type: DataType, dialect: str) -> str:
    return _JSON_TYPES[dialect] if data_type == "json" else _TYPES.get(data_type, data_type)


def text_literal(text: str, dialect: str) -> str:
    if dialect == "duckdb" or "\\" not in text:
        return "'" + text.replace("'", "''") + "'"
    prefix = "E" if dialect == "postgres" else ""
    return prefix + "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"
