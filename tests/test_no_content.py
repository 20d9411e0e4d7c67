"""With content off, the withheld text is nowhere."""

import pytest

from .support.commands import answer_of
from .support.oracle import CURRENT, HISTORY, snapshot
from .support.people import SECRET, fill_with_secrets


def test_no_table_state_or_file_holds_withheld_text(api, account, warehouse, tmp_path):
    fill_with_secrets(api, account)

    report = warehouse.sync(content=False)

    assert report.status == "ok"
    assert SECRET not in str(snapshot(warehouse, (*CURRENT, *HISTORY, "sync_problems")))
    assert "_dlt_pipeline_state" not in warehouse.table_names()
    assert [
        file for file in tmp_path.rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()
    ] == []
    joined = "select tenant_id, end_user_id, passed from case_results where case_name = 'named'"
    assert warehouse.query(joined) == [("tenant_a", "user_1", False)]


@pytest.mark.slow
def test_switching_content_off_blanks_every_suite_and_names_what_history_keeps(api, account, warehouse):
    fill_with_secrets(api, account)
    selected = account.add_suite("Selected")
    warehouse.sync()
    history = snapshot(warehouse, ("case_versions", "case_results"))

    report = warehouse.sync(content=False, suite_ids=selected["id"])

    assert SECRET not in str(snapshot(warehouse, CURRENT))
    assert snapshot(warehouse, history) == history
    assert ["forget --content" in problem.message for problem in report.problems] == [True]
    warehouse.sync(recheck_after="1d")
    assert SECRET in str(snapshot(warehouse, ["cases"]))

    answer_of(warehouse, "forget", "--content", "--yes")
    assert "forget --content" not in str(warehouse.sync(content=False).problems)
    assert SECRET not in str(snapshot(warehouse))


@pytest.mark.slow
def test_an_agents_notes_are_forgotten_and_come_back_on_undo(api, account, db, tables_only):
    account.deploy("agentver_1", notes=SECRET)
    fill_with_secrets(api, account)
    db.sync()

    answer_of(db, "forget", "--content", "--yes")
    db.sync(full_refresh=True)
    assert SECRET.encode() not in db.file.read_bytes()

    answer_of(db, "forget", "--content", "--undo", "--yes")
    db.sync()
    assert db.query("select notes from agent_versions") == [(SECRET,)]


def test_an_edit_to_withheld_text_still_makes_a_version(api, account, db):
    suite = fill_with_secrets(api, account)
    db.sync(content=False)
    suite["cases"][0]["expected"] = "other"

    assert db.sync(content=False).rows["case_versions"] == 1
