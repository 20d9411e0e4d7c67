select cases.case_id, cases.suite_id, cases.name as case_name, cases.enabled,
    graders.grader_index, graders.kind, graders.severity, graders.config,
    case when cases.has_own_graders then 'case' else 'suite' end as defined_on
from cases as cases
join graders as graders on graders.suite_id = cases.suite_id
    and coalesce(graders.case_id, '') = case when cases.has_own_graders then cases.case_id else '' end
where cases.has_own_graders is not null
