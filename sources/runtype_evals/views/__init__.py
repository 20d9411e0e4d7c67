"""The analyst views: one SQL file each, in the SQL that DuckDB, Postgres and Snowflake share."""
