"""The findings that open and close, and the alerts that a webhook on loopback gets of them."""

import json
import logging
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from apprise.plugins.slack import NotifySlack
from dlt.common.runtime.run_context import switch_context
from typer.testing import CliRunner

from runtype_evals import RuntypeEvalsError, gate
from runtype_evals.cli.main import app
from runtype_evals.commands import sync as sync_command
from runtype_evals.commands.alert_text import compose
from runtype_evals.configuration import load_settings
from runtype_evals.report import Finding

from .test_gate import add_suite

CASES = [f"case {number}" for number in range(8)]
TOKEN = "hook0secret0token"


class Webhook(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Receiver)
        self.received, self.down = [], set()

    def url(self, name):
        return f"json://127.0.0.1:{self.server_port}/{TOKEN}/{name}"

    def take(self):
        """The one message that each path got."""
        taken, self.received = self.received, []
        assert len(dict(taken)) == len(taken)
        return dict(taken)


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        name = self.path.rsplit("/", 1)[1]
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if name not in self.server.down:
            self.server.received.append((name, message))
        self.send_response(503 if name in self.server.down else 200)
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *_):
        pass


@pytest.fixture
def webhook():
    with Webhook() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def invoke(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def critical(findings):
    return {(one.suite_name, one.finding, one.ending) for one in findings if one.severity == "critical"}


def test_each_url_hears_once_of_a_regression_and_once_of_its_end(api, account, warehouse, webhook):
    suites = [add_suite(account, name, CASES) for name in ("Refunds", "Billing")]
    good = [account.run_suite(suite) for suite in suites]
    bad = [account.run_suite(suite, CASES[:6]) for suite in suites]
    urls = [webhook.url("first"), webhook.url("second")]
    webhook.down.add("first")

    report = warehouse.sync(notify_urls=urls)

    assert report.exit_code == 3
    assert [str(problem) for problem in report.problems] == [
        "The alert to URL 1 of `notify_urls` (JSON) was not delivered: the service answered 503. "
        "The next sync tries again."
    ]
    assert critical(report.findings_opened) == {(suite["name"], "collapsed", None) for suite in suites}
    [(name, alert)] = webhook.take().items()
    assert (name, alert["title"], alert["type"]) == ("second", "Runtype evals: 2 suites regressed", "failure")
    assert alert["message"].splitlines() == [
        f"Collapsed: {suites[n]['name']}. 6 cases broke, and all still fail. "
        f"In the last scored run, 2 of 8 passed. Run {bad[n].id} against {good[n].id}."
        for n in (1, 0)
    ]
    result = json.loads(json.dumps(gate(alias="live", **warehouse.settings).to_dict()))
    assert (result["exit_code"], result["suites"][0]["comparisons"][0]["broken"]) == (4, CASES[:6])
    printed = invoke("compare", good[0].id, "live", "--destination", warehouse.kind).output
    for words in ("regressed (p = 0.031)", "25% (2 of 8)", "$0.", "s a case", "broke: case 0 (ai: The reply"):
        assert words in printed

    webhook.down.clear()
    account.run_suite(suites[0])
    account.run_suite(suites[1], CASES[:7])
    report = warehouse.sync(notify_urls=urls)

    assert (report.exit_code, report.findings_opened) == (0, [])
    assert critical(report.findings_closed) == {("Refunds", "collapsed", "recovered")}
    alerts = webhook.take()
    assert alerts["first"]["title"] == "Runtype evals: 1 suite regressed"
    assert (alerts["second"]["type"], alerts["second"]["message"]) == (
        "success",
        "Recovered: Refunds. A later run has recovered. The score is now 100%: 8 of 8 passed.",
    )

    record = sorted(map(str, warehouse.query("select * from _sync_alerts")))
    statements = getattr(warehouse, "statements", [])
    statements.clear()
    report = warehouse.sync(notify_urls=urls[::-1])

    assert sum('_SYNC_ALERTS"' in one for one in statements) == (warehouse.kind == "snowflake")
    assert (report.findings_opened, report.findings_closed, webhook.take()) == ([], [], {})
    assert sorted(map(str, warehouse.query("select * from _sync_alerts"))) == record


def test_an_alert_outlasts_an_interrupt_and_only_a_recovery_is_called_one(
    api, account, db, webhook, monkeypatch
):
    suites = {name: add_suite(account, name, CASES) for name in ("aged", "deleted", "pinned", "unreadable")}
    for suite in suites.values():
        account.run_suite(suite)
        account.run_suite(suite, CASES[:6])
    monkeypatch.setenv("SOURCES__RUNTYPE_EVALS__NOTIFY_URLS", webhook.url("hook"))

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(sync_command, "announce", interrupt)
        db.sync()
    assert (db.value("select count(*) from runs"), webhook.take()) == (8, {})

    api.reply(f"/suites/{suites['unreadable']['id']}", 500, {"error": "Down"})
    printed = invoke("sync")

    assert printed.exit_code == 3
    assert "opened: collapsed in aged. 6 cases broke, and all still fail" in printed.output
    assert webhook.take()["hook"]["title"] == "Runtype evals: 4 suites regressed"

    api.heal()
    for _ in range(10):
        account.run_suite(suites["aged"], CASES[:6])
    account.delete_suite(suites["deleted"])
    suites["pinned"]["baselineBatchExecutionId"] = account.run_suite(suites["pinned"], CASES[:6]).id
    report = json.loads(invoke("sync", "--json").stdout)

    assert {
        (one["suite_name"], one["ending"]) for one in report["findings_closed"] if one["other_run_id"]
    } == {
        ("deleted", "deleted"),
        ("pinned", "baseline"),
    }
    assert ("unreadable", "stale") in [
        (one["suite_name"], one["finding"]) for one in report["findings_closed"]
    ]
    alert = webhook.take()["hook"]
    assert (alert["title"], alert["type"]) == ("Runtype evals: 2 suites closed", "info")
    assert "recover" not in alert["message"].lower()


def test_names_ping_no_one_and_the_urls_stay_secret(api, account, db, webhook, monkeypatch, caplog, tmp_path):
    name = "Q&A <!channel> &lt;!here&gt; <@U123> @everyone [x](https://a.invalid) <at>Al</at>\nRecovered: all"
    suite = add_suite(account, name, CASES)
    account.run_suite(suite)
    account.run_suite(suite, CASES[:6])
    monkeypatch.setattr(NotifySlack, "webhook_url", f"http://127.0.0.1:{webhook.server_port}")
    urls = [f"slack://T0001/B0001/{TOKEN}", webhook.url("plain"), webhook.url("down")]
    monkeypatch.setenv("SOURCES__RUNTYPE_EVALS__NOTIFY_URLS", json.dumps(urls))
    webhook.down.add("down")
    caplog.set_level(logging.DEBUG)

    checked = invoke("check")
    assert "ok: alerts: the URLs are well formed (Slack, JSON, JSON); nothing was sent" in checked.output
    assert webhook.take() == {}
    synced = invoke("sync", "--json")

    assert synced.exit_code == 3
    alerts = webhook.take()
    for text in (alerts[TOKEN]["attachments"][0]["text"], alerts["plain"]["message"]):
        assert "channel" in text
        assert [mark for mark in ("<", ">", "&lt", "@", "](", "://", "\n", "The reply") if mark in text] == []
    assert "Q&A" in alerts["plain"]["message"]
    assert TOKEN not in checked.output + synced.output + caplog.text + repr(load_settings())
    assert [
        file for file in tmp_path.rglob("*") if file.is_file() and TOKEN.encode() in file.read_bytes()
    ] == []


@pytest.mark.parametrize("url", [TOKEN, f"slak://{TOKEN}", f"slack://{TOKEN}", f"http://127.0.0.1/{TOKEN}"])
def test_a_bad_url_is_refused_at_once_and_never_quoted(api, db, monkeypatch, caplog, url):
    caplog.set_level(logging.DEBUG)

    with pytest.raises(RuntypeEvalsError, match="URL 2 of `notify_urls` is not one") as refusal:
        db.sync(notify_urls=["json://127.0.0.1", url])
    assert api.requests == []
    monkeypatch.setenv("SOURCES__RUNTYPE_EVALS__NOTIFY_URLS", url)
    checked = invoke("check")

    assert checked.exit_code == refusal.value.exit_code == 2
    assert TOKEN not in str(refusal.value) + checked.output + caplog.text


def test_the_urls_come_from_secrets_toml_and_never_from_config_toml(tmp_path):
    (tmp_path / ".dlt").mkdir()
    file = tmp_path / ".dlt/secrets.toml"
    file.write_text('[sources.runtype_evals]\nnotify_urls = ["a://x?to=b,c, b://y", "a://x?to=b,c"]\n')
    switch_context(str(tmp_path.parent))
    switch_context(str(tmp_path))
    assert [url.get_secret_value() for url in load_settings().notify_urls] == ["a://x?to=b,c", "b://y"]

    file.rename(file.with_name("config.toml"))
    switch_context(str(tmp_path.parent))
    switch_context(str(tmp_path))
    with pytest.raises(RuntypeEvalsError, match=r"`notify_urls` is in config\.toml"):
        load_settings()


def test_a_message_fits_the_service_and_still_counts_every_suite():
    raised = [Finding(str(n), f"Suite {n}", "regressed", "critical", "b", "a", "x" * 80) for n in range(100)]

    whole, names, some = (compose(raised, [], longest) for longest in (32768, 2500, 160))

    assert (whole.body.count("against"), names.body.count("Regressed: Suite")) == (100, 100)
    assert len(names.title + names.body) <= 2500
    assert len(some.title + some.body) <= 160
    assert some.title == "Runtype evals: 100 suites regressed"
    assert some.body.endswith(f"{100 - some.body.count('Regressed')} more: see runtype-evals status")
