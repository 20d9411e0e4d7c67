select * from {comparisons({_run_pairs})} as comparisons
