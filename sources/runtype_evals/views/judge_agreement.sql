with verdicts as (
    select runs.suite_id, runs.evaluator_fingerprint, outcomes.grader_index, outcomes.kind,
        outcomes.verdict, reviews.human_verdict,
        -- Null where the judge abstained.
        case
            when outcomes.verdict is null then outcomes.passed
            when outcomes.verdict in ('pass', 'fail') then outcomes.verdict = 'pass'
        end as judge_passed
    from grader_results as outcomes
    join runs as runs on runs.run_id = outcomes.run_id
    left join reviews as reviews on reviews.score_id = outcomes.score_id
    where outcomes.kind = 'ai' or outcomes.verdict is not null or reviews.score_id is not null
),

counts as (
    select suite_id, evaluator_fingerprint, grader_index, kind,
        count(*) as outcomes,
        count(case when verdict = 'insufficient_evidence' then 1 end) as abstentions,
        count(human_verdict) as reviewed,
        count(case when judge_passed and human_verdict = 'agree' then 1 end) as true_passes,
        count(case when judge_passed and human_verdict = 'disagree' then 1 end) as false_passes,
        count(case when not judge_passed and human_verdict = 'agree' then 1 end) as true_fails,
        count(case when not judge_passed and human_verdict = 'disagree' then 1 end) as false_fails
    from verdicts
    group by suite_id, evaluator_fingerprint, grader_index, kind
)

select
    counts.suite_id,
    suites.name as suite_name,
    evaluator_fingerprint,
    grader_index,
    kind,
    outcomes,
    abstentions,
    reviewed,
    cast(reviewed as double precision) / outcomes as share_reviewed,
    true_passes,
    false_passes,
    true_fails,
    false_fails,
    cast(true_passes + true_fails as double precision)
        / nullif(true_passes + false_passes + true_fails + false_fails, 0) as agreement,
    -- Cohen's kappa, written out for a two-by-two table.
    cast(2 * (true_passes * true_fails - false_passes * false_fails) as double precision) / nullif(
        (true_passes + false_passes) * (false_passes + true_fails)
        + (true_passes + false_fails) * (false_fails + true_fails),
        0
    ) as kappa
from counts
left join suites as suites on suites.suite_id = counts.suite_id
