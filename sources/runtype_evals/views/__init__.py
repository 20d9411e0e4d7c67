"""The analyst views: one SQL file each, in the SQL that DuckDB, Postgres and Snowflake share."""

from .install import install_views, update_views
from .pairs import changed_cases, compare_runs, judge_runs
from .postgres import analyze_tables

__all__ = ["analyze_tables", "changed_cases", "compare_runs", "install_views", "judge_runs", "update_views"]
