"""The `dashboard` command, in headless Chromium."""

import shutil
import socket
import sys
import time
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from .support.tools import require, run_command, start_command

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
MARKUP = "**bold** [link](/linked) ![image](/fetched.png) <img src=/fetched.png> :red[red] $x^2$"

expect.set_options(timeout=90_000)


@pytest.fixture
def page(monkeypatch):
    """Fails the test if the page asks for anything but the dashboard's own files."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    require(chromium, "Chromium")
    strays = []

    def admit(route):
        url = urlsplit(route.request.url)
        if url.hostname == "127.0.0.1" and "fetched" not in url.path:
            return route.continue_()
        strays.append(route.request.url)
        return route.abort()

    monkeypatch.delenv("TMPDIR")  # too long for the path of Chromium's socket
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(viewport={"width": 1360, "height": 1500})
        page.route("**/*", admit)
        yield page
        browser.close()
    assert strays == []


@contextmanager
def dashboard(page, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    process = start_command("dashboard", "--port", port, *arguments)
    try:
        deadline = time.monotonic() + 180
        while not is_listening(port):
            assert process.poll() is None, process.stdout.read()
            assert time.monotonic() < deadline
            time.sleep(0.2)
        if sys.platform == "linux":  # this fails if the server took the port on every address
            socket.create_server(("127.0.0.2", port)).close()
        page.goto(f"http://127.0.0.1:{port}")
        yield
    finally:
        process.terminate()
        output = process.communicate(timeout=60)[0]
    assert f"http://127.0.0.1:{port}" in output
    assert (process.returncode, "Traceback" in output) == (0, False), output


def is_listening(port):
    with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def test_the_demo_is_built_and_every_part_is_drawn(page):
    with dashboard(page, "--demo"):
        expect(page.get_by_text("A regression.").first).to_be_visible()
        charts = page.get_by_test_id("stVegaLiteChart")
        expect(charts).to_have_count(3)
        for mark, count in {"New agent version": 3, "New evaluator": 1}.items():
            expect(charts.first.locator(f".mark-rule [aria-label*='{mark}']")).to_have_count(count)
        expect(charts.last).to_contain_text("tenant_school")

        page.get_by_role("combobox").click()
        page.get_by_role("option", name="Welcome e-mail").click()
        expect(page.get_by_text("This suite has never run.")).to_be_visible()


def test_a_sync_runs_while_the_page_is_open(api, account, db, page):
    suite = account.add_suite("Suite")
    account.add_case(suite, "a", "tenant")
    account.run_suite(suite)
    db.sync()
    with dashboard(page):
        expect(page.get_by_test_id("stVegaLiteChart")).to_have_count(3)

        # With no patience at all, so that it fails if the idle page holds the file.
        account.run_suite(suite, failing=["a"])
        assert run_command("sync", "--max-wait", 0).returncode == 0
        page.get_by_role("button", name="Refresh").click()
        expect(page.get_by_text("Of 1 paired case: 1 regressed")).to_be_visible()

        account.run_suite(suite)
        sync = start_command("sync")
        while sync.poll() is None:
            page.get_by_role("button", name="Refresh").click()
            page.wait_for_timeout(500)
        assert sync.returncode == 0, sync.stdout.read()
        page.get_by_role("button", name="Refresh").click()
        expect(page.get_by_text("Of 1 paired case: 1 fixed")).to_be_visible()


def test_users_text_is_shown_as_text(api, account, db, page):
    suite = account.add_suite(f"suite {MARKUP}", warnings=[{"code": MARKUP, "message": MARKUP}])
    account.add_case(suite, f"case {MARKUP}", f"tenant {MARKUP}", expected={"text": f"answer {MARKUP}"})
    account.run_suite(suite)
    account.finish_run(account.start_run(suite, MARKUP), failing=[f"case {MARKUP}"])
    db.sync(suite_ids=[suite["id"], "![missing](/fetched.png)"])
    with dashboard(page):
        page.get_by_text("Problems in the last sync").click()
        for text in (f"case {MARKUP}", f"tenant {MARKUP}", f"answer {MARKUP}", "![missing](/fetched.png)"):
            expect(page.get_by_test_id("stText").filter(has_text=text)).to_be_visible()
        page.get_by_test_id("stVegaLiteChart").last.locator(".mark-rect path").first.hover(force=True)
        expect(page.locator("#vg-tooltip-element")).to_contain_text(f"tenant {MARKUP}")
        page.get_by_role("combobox").click()
        expect(page.get_by_role("option")).to_have_text(f"suite {MARKUP}")
        expect(page.locator("a[href*='linked'], img[src*='fetched'], .katex")).to_have_count(0)
