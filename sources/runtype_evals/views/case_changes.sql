select * from {case_pairs({_run_pairs})} as pairs
