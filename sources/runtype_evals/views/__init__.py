"""The analyst views: one SQL file each, in the SQL that DuckDB, Postgres and Snowflake share."""

from .install import install_views, refresh, update_views

__all__ = ["install_views", "refresh", "update_views"]
