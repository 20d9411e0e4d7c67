"""The `dashboard` command, in headless Chromium."""

import shutil
import socket
import sys
import time
from contextlib import contextmanager, suppress
from urllib.parse import urlencode, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from .support.tools import require, run_command, start_command

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
MARKUP = (
    f"**bold** [link](/linked) \"'><img src=/fetched.png> <!-- findings --> {{{{ 7 * 7 }}}} {'long' * 30}"
)
DESKTOP, PHONE = {"width": 1360, "height": 900}, {"width": 390, "height": 800}

# The page's luminance, and the texts whose contrast is below WCAG's 4.5:1.
FAINT_TEXTS = """() => {
    const luminance = color => color.match(/[\\d.]+/g).slice(0, 3).map(part => part / 255)
        .map(part => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
        .reduce((sum, part, index) => sum + part * [0.2126, 0.7152, 0.0722][index], 0)
    const behind = element => {
        const color = getComputedStyle(element).backgroundColor
        return color === "rgba(0, 0, 0, 0)" ? behind(element.parentElement) : luminance(color)
    }
    const faint = [...document.querySelectorAll("body :not(title)")].filter(element => {
        if (![...element.childNodes].some(node => node.nodeType === 3 && node.data.trim())) return false
        const front = luminance(getComputedStyle(element)[element instanceof SVGElement ? "fill" : "color"])
        const ratio = (front + 0.05) / (behind(element) + 0.05)
        return Math.max(ratio, 1 / ratio) < 4.5
    })
    return [behind(document.body), faint.map(element => element.outerHTML)]
}"""
# What is off the screen, or squeezed into a thin column.
MISFITS = """() => [...document.querySelectorAll("body :not(svg, svg *)")].filter(element => {
    const box = element.getBoundingClientRect()
    return box.right > innerWidth || (box.width < 50 && box.height > 100)
}).map(element => element.outerHTML)"""

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)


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
        page = browser.new_page(viewport=DESKTOP)
        page.route("**/*", admit)
        yield page
        browser.close()
    assert strays == []


@contextmanager
def dashboard(page, *arguments, path=""):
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
        page.goto(f"http://127.0.0.1:{port}{path}", timeout=180_000)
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


def assert_readable(page):
    """In both schemes every text has enough contrast, and on a phone everything fits."""
    for details in page.locator("details").all():
        details.evaluate("element => element.open = true")
    for scheme, is_dark in (("light", False), ("dark", True)):
        page.emulate_media(color_scheme=scheme)
        background, faint = page.evaluate(FAINT_TEXTS)
        assert (background < 0.1, faint) == (is_dark, [])
    page.set_viewport_size(PHONE)
    assert page.evaluate(MISFITS) == []
    page.set_viewport_size(DESKTOP)


def test_the_demo_leads_from_a_red_suite_to_a_failing_case(page):
    with dashboard(page, "--demo"):
        heading = page.get_by_role("heading", level=1)
        expect(page.locator(".pending")).to_be_hidden()
        assert_readable(page)
        page.get_by_role("searchbox").fill("refunds")
        page.keyboard.press("Enter")
        expect(page.locator("#suites .suite")).to_have_count(1)

        row = page.locator("#suites .suite")
        row.click(position={"x": 400, "y": row.bounding_box()["height"] - 4})  # far from the name
        expect(heading).to_have_text("Refunds and cancellations")
        expect(page.locator("#verdict")).to_contain_text("A regression.")
        assert_readable(page)
        page.get_by_label("Against").select_option(index=0)
        page.get_by_role("button", name="Compare").click()
        expect(page.locator("#compare")).to_contain_text("Choose two different runs")
        page.go_back()

        name = page.locator("#failing a").first.inner_text()
        page.locator("#failing li").first.click()
        expect(heading).to_have_text(name)
        page.reload()
        expect(page.locator("#verdicts")).to_contain_text("It should have said")
        assert_readable(page)
        another = page.context.browser.new_page()
        another.goto(page.url)
        expect(another.get_by_role("heading", level=1)).to_have_text(name)

        page.go_back()
        expect(heading).to_have_text("Refunds and cancellations")
        page.go_back()
        expect(page.get_by_role("searchbox")).to_have_value("refunds")


def test_a_sync_runs_while_the_page_is_open(api, account, db, page):
    suite = account.add_suite("Suite")
    account.add_case(suite, "a", "tenant")
    account.run_suite(suite)
    db.sync()
    with dashboard(page, path=f"/suite?id={suite['id']}"):
        # The findings came last, and still stand above the charts.
        assert page.locator("#findings").bounding_box()["y"] < page.locator("#score").bounding_box()["y"]
        expect(page.locator(".pending")).to_be_hidden()

        # With no patience at all, so that it fails if the idle page holds the file.
        account.run_suite(suite, failing=["a"])
        suite["name"] = "Renamed"
        assert run_command("sync", "--max-wait", 0).returncode == 0
        page.reload()
        expect(page.get_by_role("heading", level=1)).to_have_text("Renamed")
        expect(page.locator("#verdict")).to_contain_text("1 regressed and 0 were fixed")

        account.run_suite(suite)
        sync = start_command("sync")
        while sync.poll() is None:
            page.get_by_role("button", name="Refresh").click()
            page.wait_for_timeout(500)
        assert sync.returncode == 0, sync.stdout.read()
        page.get_by_role("button", name="Refresh").click()
        expect(page.locator("#verdict")).to_contain_text("0 regressed and 1 was fixed")


def test_users_text_is_shown_as_text(api, account, db, page):
    warnings, graders = [{"code": MARKUP, "message": MARKUP}], [{"kind": "ai", "criteria": MARKUP}]
    suite = account.add_suite(f"suite {MARKUP}", targetName=MARKUP, warnings=warnings, graders=graders)
    case = account.add_case(
        suite, f"case {MARKUP}", f"tenant {MARKUP}", expected={"text": f"answer {MARKUP}"}
    )
    case["input"] |= {"messages": [{"role": MARKUP, "content": MARKUP}], MARKUP: {MARKUP: MARKUP}}
    account.run_suite(suite)
    account.run_suite(suite, alias=MARKUP)
    account.run_suite(suite, failing=[case["name"]], version=MARKUP)
    db.sync(suite_ids=[suite["id"], "<img/src=/fetched.png>"])
    with dashboard(page, path=f"/?{urlencode({'q': MARKUP})}"):
        expect(page.get_by_role("searchbox")).to_have_value(MARKUP)
        for shown, row in (("tenant", "#suites .row-link"), ("suite", "#failing a"), ("answer", None)):
            page.wait_for_load_state()
            assert_readable(page)
            expect(page.locator("main")).to_contain_text(f"{shown} {MARKUP}")
            expect(page.locator("#sync-problems")).to_contain_text("<img/src=/fetched.png>")
            expect(page.locator("a[href^='/linked'], main img, script")).to_have_count(0)
            if row:
                with page.expect_navigation():
                    page.locator(row).click()
