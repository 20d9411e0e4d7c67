-- Whether the row `periods` was in force for a row that has a `run_at` and a `load_id`.
periods.from_at <= {input}.run_at and coalesce({input}.run_at < periods.until_at, true)
and coalesce(periods.from_load <= {input}.load_id, true) and coalesce({input}.load_id < periods.until_load, true)
