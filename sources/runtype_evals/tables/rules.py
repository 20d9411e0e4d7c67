"""The rules of `forget`. Only SQL writes this table, so dlt's `refresh` never drops it."""

from .columns import Column, Table

FORGET_RULES = Table(
    "_forget_rules",
    grain="rule of `forget`, and one more for each case or suite that it has found",
    key=(),
    columns=(
        Column("kind", "text", "`end_user`, `tenant`, `content`, `run`, `suite` or `before`."),
        Column("value", "text", "The id, or the time in ISO 8601. Empty for `content`."),
        Column("created_at", "timestamp", "When the rule was made. Null in the further rows."),
        Column("suite_id", "text", "A suite that had a case of theirs, or had them as its default."),
        Column("case_id", "text", "That case."),
        Column("name_hash", "text", "The MD5 of its name, which outlives its id in Runtype's results."),
    ),
)
