-- One row per run: its suite, its track, and its place among the suite's runs.
-- Every window is partitioned by suite, so that a filter on one suite reaches the tables.

-- A deleted suite keeps the name and target that it was last seen with.
with last_seen as (
    select suite_id, name, target_type, target_id,
        row_number() over (partition by suite_id order by _dlt_load_id desc, version_id) as recency
    from {suite_versions?} as versions
),

-- A run without a time counts as the oldest, and as no run's predecessor.
numbered as (
    select runs.*,
        coalesce(suites.name, last_seen.name) as suite_name,
        coalesce(suites.target_type, last_seen.target_type) as target_type,
        coalesce(suites.target_id, last_seen.target_id) as target_id,
        suites.target_name,
        suites.suite_id is not null as is_current,
        coalesce(runs.run_id = suites.baseline_run_id, false) as is_baseline,
        row_number() over (partition by runs.suite_id order by runs.run_at nulls first, runs.run_id) as run_number
    from {_run_tracks} as runs
    left join {suites} as suites on suites.suite_id = runs.suite_id
    left join last_seen on last_seen.suite_id = runs.suite_id and last_seen.recency = 1
),

-- With a number of ten digits in front, max() finds a value of the latest run, and substr() gets it back.
sortable as (
    select numbered.*, cast(1000000000 + run_number as varchar) as position_text
    from numbered
),

followed as (
    select sortable.*,
        track = coalesce(
            max(case when is_scored and track = 'main' then track end) over (partition by suite_id),
            substr(max(case when is_scored then position_text || track end) over (partition by suite_id), 11),
            'main'
        ) as is_followed,
        coalesce(max(case when is_baseline then run_number end) over (partition by suite_id), 0) as baseline_number,
        max(case when is_baseline and is_scored then run_id end) over (partition by suite_id) as baseline_run_id,
        case when is_scored and run_at is not null then position_text || run_id end as predecessor
    from sortable
),

placed as (
    select followed.*,
        -- How many scored runs of its track are newer.
        count(case when is_scored then 1 end) over (
            partition by suite_id, track order by run_number desc rows between unbounded preceding and 1 preceding
        ) as age,
        min(case when is_scored then run_at end) over (
            partition by suite_id, track order by run_number desc rows between unbounded preceding and 1 preceding
        ) as superseded_at,
        substr(max(predecessor) over (
            partition by suite_id, track, is_strict order by run_number
            rows between unbounded preceding and 1 preceding
        ), 11) as previous_run_id,
        substr(coalesce(
            max(case when track = 'main' then predecessor end) over (
                partition by suite_id, is_strict order by run_number rows between unbounded preceding and 1 preceding
            ),
            max(case when track = 'main' then predecessor end) over (
                partition by suite_id order by run_number rows between unbounded preceding and 1 preceding
            )
        ), 11) as main_run_id
    from followed
)

select run_id, run_name, suite_id, suite_name, target_type, target_id, target_name, status, started_at,
    completed_at, run_at, score, score_low, score_high, passed_cases, scored_cases, aborted_cases, total_cases,
    strict, is_strict, agent_version_id, agent_target_alias, evaluator_fingerprint, case_manifest_hash, models,
    load_id, track, has_results, is_scored, is_current, is_followed, is_baseline, run_number, baseline_number,
    position_text, coalesce(age, 0) as age, superseded_at, previous_run_id, main_run_id, baseline_run_id,
    is_current and is_followed and is_scored and coalesce(age, 0) = 0 as is_latest_run
from placed
