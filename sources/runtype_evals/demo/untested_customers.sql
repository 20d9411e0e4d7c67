-- One row per large customer that has no eval case.
select customers.customer, customers.plan, customers.annual_revenue
from {sample_customers} as customers
left join {cases} as cases on cases.tenant_id = customers.tenant_id
where cases.case_id is null and customers.annual_revenue >= 100000
order by customers.annual_revenue desc
