-- One row per customer with a failing case in the last scored run of any suite.
-- Suites are added up before the join, or a customer's revenue would count once per suite.
with tenants as (
    select tenant_id, sum(failed_cases) as failed_cases, sum(total_cases) as total_cases,
        count(case when failed_cases > 0 then 1 end) as failing_suites
    from {tenant_scores}
    group by tenant_id
)

select customers.customer, customers.plan, customers.annual_revenue,
    tenants.failed_cases, tenants.total_cases, tenants.failing_suites
from {sample_customers} as customers
join tenants on tenants.tenant_id = customers.tenant_id
where tenants.failed_cases > 0
order by customers.annual_revenue desc
