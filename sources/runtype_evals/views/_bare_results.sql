-- `_explained_results` without the explanations, for the comparisons that only count.
select results.*, cast(null as varchar) as failed_grader, cast(null as varchar) as reasoning
from {_results} as results
