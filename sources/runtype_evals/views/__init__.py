"""The analyst views: one SQL file each, in the SQL that DuckDB, Postgres and Snowflake share."""

from .install import install_views, update_views
from .pairs import changed_cases, compare_runs, judge_runs

__all__ = ["changed_cases", "compare_runs", "install_views", "judge_runs", "update_views"]
