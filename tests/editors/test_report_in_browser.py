"""The report's script and style, under its own policy, in a real browser."""

import shutil

from playwright.sync_api import expect, sync_playwright

from support.programs import needs
from support.records import record
from support.vscode import BROWSER_OPTIONS


@needs("chromium")
def test_the_page_works_by_keyboard_on_a_phone_and_makes_no_request(cli, project):
    project.record("hub.md", record("hub", title="The café <b>hub</b>"))
    for number in range(60):
        project.record(f"r{number:02}.md", record(f"r{number:02}", relations=["supports hub"]))
    cli("report", cwd=project.path)
    address = (project.path / "cairn-report.html").as_uri()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=BROWSER_OPTIONS
        )
        page = browser.new_page(viewport={"width": 360, "height": 700})
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.goto(address)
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
        browser.close()
    assert (requests, complaints) == ([address], [])
