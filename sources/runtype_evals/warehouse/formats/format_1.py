"""The migration from format 1, which kept its knowledge in dlt's state. It may be repeated."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from ...api.json_text import parse
from ...api.run_models import Results
from ...reconcile.facts import UNDISCLOSED, Run, State, with_mark
from ...reconcile.ledger import Ledger
from ...reconcile.receipts import ADOPTED
from ...tables.columns import Row
from ...tables.counts import count_mismatch
from ...tables.current import CASES
from ...tables.history import FROM_SCORES, GRADER_RESULTS, REVIEWS, RUN_STEPS, RUN_TABLES, RUNS
from ...tables.run_rows import setup_facts
from ..adapters.dialect import SqlClient
from ..dataset import Dataset, require_known_format

SEAL = "_sync_seal"

_RESULT_KINDS = """
    select run_id, passed, is_scored, case when error is null then 0 else 1 end, count(*)
    from {case_results} group by run_id, passed, is_scored, case when error is null then 0 else 1 end
"""
_GRADED_CASES = "select run_id, count(distinct result_index) from {grader_results} group by run_id"
_TALLIES = """
    select run_id, count(case when human_verdict = 'agree' then 1 end), count(*)
    from {reviews} group by run_id
"""
_MODELS = "select distinct run_id, model from {run_steps} where model <> ''"
_WITHOUT_TENANTS = """
    select distinct run_id from {case_results} as results
    join {cases} as cases on cases.case_id = results.case_id
    where results.tenant_id is null and cases.tenant_id is not null
"""


def migrate(ledger: Ledger, dataset: Dataset, sql: SqlClient, state: Mapping[str, Any]) -> bool:
    """Comes after the audit, which has made a receipt for all rows. Returns False while history is left."""
    require_known_format(state.get("format", 1))
    inventory, memory = ledger.inventory, state.get("memory", {})
    if inventory.account.organization is None and "account" in memory:
        inventory.account = inventory.account._replace(organization=memory["account"] or UNDISCLOSED)
    for suite_id, known in memory.get("suites", {}).items():
        if not (suite := inventory.suite(suite_id)).tried:
            targets = {name: known.get(name) for name in ("agent_id", "flow_id")}
            inventory.put(suite._replace(tried=known.get("fetched_at", 0), **targets))
    if RUNS not in ledger.tables:
        return not memory.get("ledgers")
    finished = []
    for suite_id, old in memory.get("ledgers", {}).items():
        if not (suite := inventory.suite(suite_id)).checked:
            agree, reviewed = old.get("gap", (0, 0))
            suite = suite._replace(unexplained_agree=agree, unexplained_reviewed=reviewed)
            inventory.put(suite._replace(state=State.NOT_FOUND) if old.get("is_gone") else suite)
        for run_id, run in old.get("runs", {}).items():
            is_foreign = not run  # format 1 kept an empty entry for a run of another suite
            if not is_foreign and run_id not in inventory.runs:
                inventory.put(Run(run_id, suite_id, seen=ledger.now, started=run.get("started_at", 0)))
            if not is_foreign and {*run.get("missing", ()), *run.get("abandoned", ())} <= {REVIEWS.name}:
                finished.append(inventory.runs[run_id]._replace(scores_read=old.get("reviews_read_at", 0)))
    if memory:
        _adopt(ledger, dataset, sql, {run.run_id: run for run in finished})
    return True


def _adopt(ledger: Ledger, dataset: Dataset, sql: SqlClient, finished: dict[str, Run]) -> None:
    """Fills the new columns of `runs`, and settles each finished run whose rows add up."""
    tables = {table.name: dataset.name(sql, table) for table in (*RUN_TABLES, CASES)}

    def by_run(query: str) -> dict[str, list[Any]]:
        found = defaultdict(list)
        if all(name in dataset.layout for name in tables if f"{{{name}}}" in query):
            for run_id, *values in sql.execute_sql(query.format(**tables)) or ():
                found[run_id].append(values)
        return found

    kinds, graded, tallies, models, without_tenants = map(
        by_run, (_RESULT_KINDS, _GRADED_CASES, _TALLIES, _MODELS, _WITHOUT_TENANTS)
    )
    is_intact = not _has_lost_outcomes(dataset, sql)
    unread = [run for run in ledger.inventory.runs.values() if not run.tried]
    for run_id, row in ledger.run_rows(unread).items():
        new = facts_from_extra(row["extra"]) | {"models": ", ".join(sorted(one for [one] in models[run_id]))}
        row |= {name: value for name, value in new.items() if row[name] is None and value != ""}
        results: list[Row] = []
        for passed, is_scored, has_error, count in kinds[run_id]:
            results += [{"passed": passed, "is_scored": is_scored, "has_error": has_error}] * count
        run = ledger.inventory.runs[run_id]
        scored = sum(bool(result["is_scored"]) for result in results)
        adds_up = results and not count_mismatch(row, results) and [scored] in (graded[run_id] or [[0]])
        if run_id in finished and is_intact and adds_up and run_id not in without_tenants:
            [(agree, reviewed)] = tallies[run_id] or [(0, 0)]
            run = _settled(finished[run_id])._replace(agree=agree, reviewed=reviewed)
        ledger.inventory.put(ledger.write_run_row(run, row))


def facts_from_extra(extra: str | None) -> Row:
    """The columns of `runs` that format 1 kept only inside `extra`. None where it doesn't say."""
    fields = parse(extra.encode()) if extra else None
    known = fields if isinstance(fields, dict) else {}
    facts = setup_facts(Results.model_validate({**known, "resultsByRecord": {}}))
    return facts if "evalConfig" in known else facts | {"has_overrides": None}


def _settled(run: Run) -> Run:
    results = State.NEW_FIELDS if run.receipts.of(RUN_STEPS).rows else State.UNREAD
    return with_mark(run._replace(scores=State.DONE, results=results), FROM_SCORES, ADOPTED)


def _has_lost_outcomes(dataset: Dataset, sql: SqlClient) -> bool:
    """Only the row count that format 1 kept in its seal can show that a single outcome was deleted."""
    if GRADER_RESULTS.name not in dataset.layout or not dataset.warehouse.existing_tables([SEAL]):
        return False
    return bool(
        sql.execute_sql(
            f"select 1 from {sql.make_qualified_table_name(SEAL)} "
            f"where table_name = '{GRADER_RESULTS.name}' and (row_count is null "
            f"or row_count > (select count(*) from {dataset.name(sql, GRADER_RESULTS)}))"
        )
    )
