"""Every link in the manual leads somewhere, and the README lists every page."""

import re
import runpy
from pathlib import Path

import pytest

TOP = Path(__file__).parent.parent
PAGES = [TOP / "README.md", *sorted((TOP / "docs").rglob("*.md"))]


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(TOP)))
def test_links_lead_to_a_file_and_a_heading(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_in(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in (TOP / "docs").glob("*.md") if page.name not in readme] == []


def test_the_example_of_another_engine_records_an_accepted_run(client, project, monkeypatch):
    monkeypatch.chdir(project.path)
    runpy.run_path(TOP / "docs/examples/own_engine.py")
    [run] = client.runs.list()["items"]
    assert (run["status"], run["total_cost_micro_usd"]) == ("accepted", 1200)
