-- One row per pair of runs in the input and case, with the miss that explains a failure.
select * from {case_pairs({input}, _explained_results)} as pairs
