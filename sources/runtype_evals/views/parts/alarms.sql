-- The open critical findings of the suites in the input, which has rows of `_references`.
with recent as materialized (
    select * from {input} as held where is_watched and age <= 10
),

-- Pairing cases is the costly part, so the counts first rule out what can raise nothing. It takes six more
-- broken than fixed cases to be significant. Between runs of the same cases, a failure that was there
-- before is either still failing or fixed, unless it was aborted or can't be paired. And runs with
-- different evaluators are comparable only where cases have graders of their own.
suspects as materialized (
    select recent.*
    from recent
    join {each _run_counts} as here on here.run_id = recent.run_id
    join {each _run_counts} as there on there.run_id = recent.other_run_id
    left join {one _run_names} as names on names.run_id = recent.other_run_id
    where (recent.can_collapse and {has_halved()}) or case
        when here.evaluator_fingerprint is distinct from there.evaluator_fingerprint
            then recent.suite_id in (select suite_id from {case_versions?} as versions where graders is not null)
                and here.scored_cases - here.passed_cases >= 6
        when here.case_manifest_hash = there.case_manifest_hash and names.are_unique
            then here.scored_cases - here.passed_cases + here.aborted_cases
                >= 6 + there.scored_cases - there.passed_cases
        else here.scored_cases - here.passed_cases >= 6
    end
),

tested as materialized (
    select * from {comparisons(suspects)} as tests
),

raised as (
    select tests.*, kinds.finding,
        case when kinds.finding = 'regressed' then paired_cases else alike_cases end as tested_cases,
        dense_rank() over (partition by tests.suite_id, kinds.finding order by tests.age desc) as streak
    from tested as tests
    cross join (select 'regressed' as finding union all select 'collapsed') as kinds
    where (kinds.finding = 'regressed' and tests.verdict = 'regressed')
        or (kinds.finding = 'collapsed' and tests.is_collapsed and tests.can_collapse)
),

-- A finding ends after ten more runs. The runs that only kept repeating it, against a reference from before
-- it, end with it.
unexpired as materialized (
    select * from raised
    where age < 10 and (compared_to = 'last' or age = 0 or age + streak < 11)
),

retests as materialized (
    select distinct later.run_id, unexpired.other_run_id as compared_to, unexpired.other_run_id, later.suite_id,
        later.is_latest_run, later.age
    from unexpired
    join recent as later
        on later.suite_id = unexpired.suite_id and later.is_strict = unexpired.is_strict and later.age < unexpired.age
),

retested as materialized (
    select * from {comparisons(retests)} as tests
),

recoveries as materialized (
    select unexpired.run_id, unexpired.compared_to, unexpired.finding
    from retested as tests
    join unexpired on unexpired.other_run_id = tests.other_run_id and tests.age < unexpired.age
    where case
        when unexpired.finding = 'regressed'
            then tests.verdict in ('inconclusive', 'improved') and 5 * tests.paired_cases >= 4 * unexpired.tested_cases
        else not tests.is_collapsed and 5 * tests.alike_cases >= 4 * unexpired.tested_cases
    end
),

still_open as (
    select unexpired.*,
        row_number() over (
            partition by unexpired.suite_id, unexpired.finding order by unexpired.age desc, unexpired.compared_to
        ) as seniority
    from unexpired
    left join recoveries on recoveries.run_id = unexpired.run_id and recoveries.finding = unexpired.finding
        and recoveries.compared_to = unexpired.compared_to
    where recoveries.run_id is null
)

select suite_id, suite_name, cast(finding as varchar) as finding, run_id, cast(other_run_id as varchar) as other_run_id,
    run_at as since,
    cast(
        case when finding = 'regressed' then regressed else broken_cases end || ' cases broke'
        || case when finding = 'regressed' and fixed > 0 then ', against ' || fixed || ' fixed' else '' end
        || ': ' || passed_cases || ' of ' || scored_cases || ' passed, after '
        || other_passed_cases || ' of ' || other_scored_cases
        || case when compared_to = 'last' then ' in the run before.' else ' in an earlier run.' end
        || case when age = 0 then '' else ' No later run has recovered.' end
    as varchar) as message
from still_open
where seniority = 1
