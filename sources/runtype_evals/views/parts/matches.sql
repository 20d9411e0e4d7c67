-- Matches the cases on side 1 of each comparison with those on side 0: by id, else by a name that is unique
-- on both sides. Matched rows share a `match_key`. Of a case's repeated results, only the worst is kept.
with by_id as (
    select sides.*,
        lag(side) over (
            partition by {pair}, case_id
            order by side, passed nulls last, result_index
        ) as side_before,
        case when case_id is not null
            and min(side) over (partition by {pair}, case_id) = 0
            then max(case when side = 1 then result_index end)
                over (partition by {pair}, case_id)
        end as id_key
    from {input} as sides
)

select by_id.*,
    case
        when id_key is not null then id_key
        when side = 1 then result_index
        -- The name is on one row of each side, and neither of the two has a match by id.
        when case_name is not null
            and sum(case when id_key is not null then 9 when side = 1 then 3 else 2 end)
                over (partition by {pair}, case_name) = 5
            then max(case when side = 1 then result_index end)
                over (partition by {pair}, case_name)
        else -1 - result_index
    end as match_key
from by_id
where case_id is null or side_before is null or side_before <> side
