select * from {changes per {_run_pairs}} as changes
