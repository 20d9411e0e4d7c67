with in_force as (
    select cases.case_id, cases.suite_id, cases.name, cases.enabled, cases.has_own_graders,
        case when cases.has_own_graders then cases.case_id else '' end as owner_id
    from cases as cases
    where cases.has_own_graders is not null
)

select
    in_force.case_id,
    in_force.suite_id,
    in_force.name as case_name,
    in_force.enabled,
    graders.grader_index,
    graders.kind,
    graders.severity,
    graders.config,
    case when in_force.has_own_graders then 'case' else 'suite' end as defined_on
from in_force
join graders as graders
    on graders.suite_id = in_force.suite_id and coalesce(graders.case_id, '') = in_force.owner_id
