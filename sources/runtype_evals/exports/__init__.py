"""A folder of Parquet files, which is a backup, a way to move, and what a BI tool reads."""
