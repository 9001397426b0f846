"""The report's script and style, under its own policy, in a real browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support.programs import needs
from support.records import record
from support.vscode import BROWSER_OPTIONS

pytestmark = needs("chromium")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=BROWSER_OPTIONS
        )


@pytest.fixture
def open_report(browser, shared_daemon, project):
    """The page may make no request and no complaint."""
    address = (project.path / "cairn-report.html").as_uri()
    requests, complaints = [], []

    def opened(width=1200):
        shared_daemon.cli("report", cwd=project.path)
        page = browser.new_page(viewport={"width": width, "height": 700})
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.goto(address)
        return page

    yield opened
    assert (requests, complaints) == ([address], [])


@pytest.fixture
def hub(project):
    project.record("hub.md", record("hub", title="The café <b>hub</b>"))
    for number in range(60):
        project.record(f"r{number:02}.md", record(f"r{number:02}", relations=["supports hub"]))


@pytest.fixture
def change(cairn, project):
    def cited_and_changed(claim, before, after):
        project.write("app.py", before)
        project.commit()
        cairn.memory.create(root=project.root, id="app", title=claim, sources=["app.py"])
        project.write("app.py", after)

    return cited_and_changed


def test_the_page_works_by_keyboard_on_a_phone(hub, open_report):
    page = open_report(width=360)
    shown = page.locator(".record:visible")
    expect(shown).to_have_count(25)
    assert page.evaluate("() => document.documentElement.scrollWidth") == 360

    page.keyboard.press("/")
    page.keyboard.type("hub CAFE")
    expect(shown).to_have_count(1)

    # The graph leads to a record that the filter hides, and back.
    expect(page.locator(".node")).to_have_count(13)
    expect(page.locator(".node span").first).to_have_text("The café <b>hub</b>")
    page.get_by_role("button", name="48 more related").press("Enter")
    page.locator('.node[href="#record-r23"]').press("Enter")
    expect(page.locator("#record-r23 summary")).to_be_focused()
    page.get_by_role("button", name="Show in the graph").press("Enter")
    expect(page.locator('.node[href="#record-r23"]')).to_be_focused()
    page.get_by_role("button", name="Show more", exact=True).press("Enter")
    expect(shown).to_have_count(61)


def test_back_returns_to_the_filter_the_place_and_the_focus(hub, open_report):
    page = open_report()
    words, shown = page.get_by_label("Filter records"), page.locator(".record:visible")
    words.fill("r4")
    page.locator("#record-r45 summary").click()
    link = page.locator("#record-r45 .link a")
    link.scroll_into_view_if_needed()
    place = link.bounding_box()["y"]
    link.click()
    expect(page.locator("#record-hub summary")).to_be_focused()
    button = page.locator("#record-hub").get_by_role("button", name="Show in the graph")
    button.click()
    expect(page.locator('.node[href="#record-hub"]')).to_be_focused()

    page.go_back()
    expect(button).to_be_focused()
    page.go_back()
    expect(link).to_be_focused()
    expect(words).to_have_value("r4")
    expect(shown).to_have_count(10)
    assert link.bounding_box()["y"] == pytest.approx(place, abs=2)
    page.go_forward()
    expect(button).to_be_in_viewport()


def test_a_path_that_became_relative_shows_as_a_change(change, project, open_report):
    change("It reads the data", f'DATA = "{project.root}/data"\n', 'DATA = "data"\n')
    code = open_report().locator(".diff td:last-child")
    expect(code).to_have_text(['DATA = "‹project›/data"', 'DATA = "data"'])


def test_a_long_diff_does_not_hide_the_claims_line(change, open_report):
    def module(value, limit):
        return "".join(f"item_{n} = 'text {value}'\n" for n in range(500)) + f"LIMIT = {limit}\n"

    change("`LIMIT` is 30", module("a", 30), module("b", 60))
    page = open_report()
    page.locator("#record-app summary").click()
    page.get_by_role("link", name="See what changed").click()
    expect(page.locator("#review-app tr", has_text="LIMIT = 60").first).to_be_in_viewport()


def test_the_filter_matches_only_what_records_say(change, project, open_report):
    change("It is set", "a = 1\n", "a = 1\n")
    project.record("long.md", "# Long\n\n" + "Some words. " * 100 + "\n\nA zebra.\n")
    project.record("adr/0001-queue.md", "# Use a queue\n\nStatus: rejected\n\nToo slow.\n")
    project.record("adr/0002-pool.md", "# Use a pool\n\nStatus: proposed\n\nFaster.\n")
    page = open_report()
    shown = page.locator(".record:visible")
    for words, count in {"agent": 0, "changed": 0, "zebra": 1, "app.py": 1, "": 4}.items():
        page.get_by_label("Filter records").fill(words)
        expect(shown).to_have_count(count)
    for kind, count in {"ADR": 2, "ADR rejected": 1, "ADR proposed": 1}.items():
        page.get_by_label("Kind").select_option(kind)
        expect(shown).to_have_count(count)
