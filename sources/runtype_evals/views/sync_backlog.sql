select runs.suite_id, runs.run_id, runs.reason, runs.since, runs.next_try_at
from _sync_runs as runs
join _sync_suites as suites on suites.suite_id = runs.suite_id
where runs.reason is not null
