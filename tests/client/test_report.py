"""`cairn report`: what the page holds, and what it must never hold."""

import json
import os
import re
import shlex
from datetime import UTC, datetime
from html import escape
from html.parser import HTMLParser

import pytest

from support.records import record
from support.transcripts import claude_line, json_lines, text_block

MARKUP = "\"'><img src=x onerror=alert(1)></script>{{ 7 * 7 }}"
PRIVATE = "between-us"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self.elements, self._texts = html, [], []
        self.feed(re.sub(r"(?s)(<(style|script)>).*?(</\2>)", r"\1\3", html, count=2))
        self.text = " ".join("".join(self._texts).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self._texts.append(data)

    def values(self, name):
        return [attributes[name] for _, attributes in self.elements if name in attributes]


@pytest.fixture
def report(shared_daemon, project):
    def written(*options, **more):
        done = shared_daemon.cli("report", "-o", "-", *options, cwd=project.path, **more)
        return Page(done.stdout)

    return written


def test_an_empty_project_is_told_how_to_begin(report):
    text = report("--activity").text
    for advice in ("cairn init", "Nothing to review", "cairn run PIPELINE", "cairn import"):
        assert advice in text


def test_the_page_shows_health_diffs_findings_and_folders(report, cairn, project):
    project.write("src/retry.py", "import time\nLIMIT = 30\n")
    project.write("tools/gone.sh", "true\n")
    project.write("web/app.js", "run()\n")
    project.commit()
    cairn.memory.create(root=project.root, id="cap", title="It is 30", sources=["src/retry.py:2"])
    project.record("rival.md", record("rival", relations=["contradicts cap"]))
    project.record("note.md", "# Releasing\n\nRun `tools/gone.sh`.\n")
    project.record("broken.md", record("broken").replace("confidence: 90\n", "confidence: x\n"))
    project.commit()
    project.write("src/retry.py", "import time\nLIMIT = 60\n")
    project.git("rm", "tools/gone.sh")
    project.commit("Wait longer")
    page = report()
    assert "1 of 4 current records needs review" in page.text
    assert '"removed bears"><td>2</td><td></td><td>−</td><td>LIMIT = <mark>30</mark><' in page.html
    assert '"added bears"><td></td><td>2</td><td>+</td><td>LIMIT = <mark>60</mark><' in page.html
    for part in (
        "Test: Wait longer",
        "It is 30 contradicted: 30 is now 60",
        "Releasing: tools/gone.sh deleted in",
        "About rival contradicts It is 30",
        "contradicted by About rival",
        ".agent-memory/records/broken.md:7",
        "src/ 1 of 1 file 1 record, 1 stale",
        "web/ 0 of 1 file not cited",
    ):
        assert part in page.text
    assert {link[1:] for link in page.values("href") if link[0] == "#"} <= {*page.values("id")}
    assert "Pipeline runs" not in page.text


def test_users_text_stays_text_and_only_web_addresses_are_links(report, cairn, project):
    project.write("<b>/a.py", "x = 1\n")
    revision = project.commit()
    addresses = ["javascript:alert(1)", " JavaScript://https://a", "data:text/html,x"]
    sources = [(each, "N/A", "url") for each in (*addresses, "https://example.invalid/?a&b")]
    project.record("a.md", record("a", ("<b>/a.py", revision), *sources, title=f"A {MARKUP}"))
    project.record('"><i> é.md', f"# `{MARKUP}`\n\n[x](javascript:alert(1)) \u202e {MARKUP}\n")
    project.write("<b>/a.py", f"x = 2 # {MARKUP}\n")
    project.commit(MARKUP)
    page = report()
    assert f"x = 2 # {MARKUP}" in page.text and f"Test: {MARKUP}" in page.text
    assert "<img" not in page.html and "<i>" not in page.html and "\u202e" not in page.html
    assert f"{escape('<b>')}/</span>" in page.html
    assert [tag for tag, _ in page.elements].count("script") == 1
    assert page.values("src") == []
    outward = [link for link in page.values("href") if not link.startswith("#")]
    assert outward == ["data:,", "https://example.invalid/?a&b"]
    assert any(each.startswith("default-src 'none';") for each in page.values("content"))


def test_no_path_tells_where_the_project_or_the_home_is(report, shared_daemon, project):
    home = os.environ["HOME"]
    command = (f"cd {project.root} && {home}/bin/lint {project.root}/src", "N/A", "command")
    project.record("a.md", record("a", command, title=f"See {home}-other/x"))
    project.record("b.md", record("a"))
    page = report(env=shared_daemon.environment | {"HOME": home})
    assert "cd . && ~/bin/lint src" in page.text
    assert f"{home}-other/x" in page.text
    assert project.root not in page.html and f"{home}/" not in page.html


def test_activity_has_times_and_amounts_and_no_conversation(
    report, cairn, shared_daemon, project, tmp_path
):
    phases = [{"name": n, "kind": "code", "command": {"builtin": "noop"}} for n in ("try", "ship")]
    pipeline = {"id": "deploy", "phases": phases}
    run = cairn.runs.start(root=project.root, pipeline=pipeline, request=PRIVATE)["id"]
    at = {"run_id": run, "phase": "try"}
    spent = {"type": "log", "name": PRIVATE, "phase": "try", "tokens": 700}
    for _ in range(2):
        cairn.phases.start(**at)
        cairn.events.append(run_id=run, events=[spent | {"cost_micro_usd": 250_000}])
        cairn.gates.record(**at, gate="lint", checks=[{"item": PRIVATE, "ok": False}])
        cairn.phases.finish(**at, status="fail", error=PRIVATE)
    cairn.runs.finish(id=run)
    here = {"cwd": project.root, "timestamp": datetime.now(UTC).isoformat()}
    reply = claude_line("s", "2", "assistant", text_block(PRIVATE), **here)
    reply["message"]["usage"] = {"input_tokens": 5000, "output_tokens": 21}
    transcript = tmp_path / "s.jsonl"
    transcript.write_text(json_lines(claude_line("s", "1", "user", PRIVATE, **here), reply))
    shared_daemon.cli("import", transcript)
    page = report("--activity")
    for part in (
        "try #2",
        "700 tokens · $0.25",
        "gate lint failed",
        "Not run: ship",
        "5,021 in conversations",
        "1,400 in pipelines, for $0.50",
    ):
        assert part in page.text
    assert PRIVATE not in page.html and project.root not in page.html


def test_the_file_is_written_and_opened(shared_daemon, project, tmp_path):
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/opened\n')
    browser.chmod(0o755)
    options = {"cwd": project.path, "env": shared_daemon.environment | {"BROWSER": str(browser)}}
    done = shared_daemon.cli("report", "--open", "--json", **options)
    file = project.path / "cairn-report.html"
    assert json.loads(done.stdout) == {"file": str(file), "records": 0, "stale": 0}
    assert file.read_text("utf-8").startswith("<!doctype html>")
    assert (tmp_path / "opened").read_text().strip() == file.as_uri()
    failed = shared_daemon.cli("report", "-o", "none/a.html", status=1, **options)
    assert "there is no folder" in failed.stderr
    shared_daemon.cli("report", "-o", "-", "--open", status=2, **options)


def test_a_rejected_adr_is_called_what_a_search_calls_it(report, project):
    project.record("adr/0001-queue.md", "# Use a queue\n\nStatus: rejected\n\nIt was too slow.\n")

    assert "Use a queue ADR rejected" in report().text


def test_the_suggested_commands_work_as_printed(report, cairn, shared_daemon, project):
    for name in ("gone", "cap", "other", "retired"):
        project.write(f"{name}.py", f"{name.upper()} = 30\n")
    project.commit()
    for name in ("gone", "cap", "other", "retired"):
        title = "It is 30" if name == "cap" else "It is set"
        cairn.memory.create(root=project.root, id=name, title=title, sources=[f"{name}.py"])
    project.git("rm", "gone.py", "retired.py")
    project.write("cap.py", "CAP = 60\n")
    project.write("other.py", "OTHER = 60\n")
    commands = re.findall(r"<code>(cairn (?:reaffirm|update) .*?)</code>", report().html)
    blanks = {"PLACE": "cap.py", "TEXT": "It is 60", "ONE": "cap", "OTHER": "other", "&#34;": '"'}
    unwanted = ("cairn update gone", "cairn reaffirm retired")
    for command in commands:
        for blank, value in blanks.items():
            command = command.replace(blank, value)
        if not command.startswith(unwanted):
            shared_daemon.cli(*shlex.split(command)[1:], cwd=project.path)
    assert len(commands) == 7 and "No record is stale" in report().text


def test_one_suggested_command_has_all_that_a_record_needs(report, cairn, shared_daemon, project):
    project.write("job.py", "start()\nrun(fast, twice)\nstop()\n")
    project.write("cap.py", "CAP = 30\n")
    project.commit()
    cairn.memory.create(root=project.root, id="job", title="It runs", sources=["job.py:2"])
    both = ["job.py:2", "cap.py"]
    cairn.memory.create(root=project.root, id="cap", title="`CAP` is 30", sources=both)
    project.write("job.py", "start()\nrun(slow, once)\nstop()\n")
    project.write("cap.py", "CAP = 60\n")
    commands = re.findall(r"<code>cairn (reaffirm .*?)</code>", report().html)

    at = ["--at", "source-1=job.py:2"]
    refusal = shared_daemon.cli("reaffirm", "cap", *at, cwd=project.path, status=1).stderr
    assert "cairn reaffirm cap --at source-1=job.py:2 --correct 1=..." in refusal
    for command in commands:
        filled = command.replace("PLACE", "job.py:2").replace("TEXT", "It is 60")
        shared_daemon.cli(*shlex.split(filled.replace("&#34;", '"')), cwd=project.path)
    assert "No record is stale" in report().text


def test_a_project_with_only_notes_is_told_what_is_next(report, shared_daemon, project):
    project.write("AGENTS.md", "# Agents\n\nRun ``a `b` c`` first.\n")
    shared_daemon.cli("init", cwd=project.path)
    page = report()
    assert "cairn setup connects your agent" in page.text
    assert "``" not in page.text


def test_the_teams_instructions_are_shown_and_no_personal_one(report, shared_daemon, project):
    shared_daemon.cli("remember", "Write the `test` first", "--always", cwd=project.path)
    shared_daemon.cli("remember", PRIVATE, "--always", "--personal", cwd=project.path)
    page = report()
    assert "Standing instructions Write the test first" in page.text
    assert PRIVATE not in page.html


def test_nothing_counts_twice_and_the_report_does_not_count(report, shared_daemon, project):
    project.write("setup.py", "x = 1\n")
    revision = project.commit()
    project.record("a.md", record("a", ("setup.py", revision), relations=["contradicts b"]))
    project.record("b.md", record("b", relations=["contradicts a"]))
    shared_daemon.cli("report", cwd=project.path)
    text = report().text
    assert "1 conflict " in text and "Files at the top 1 of 1 file 1 record" in text


def test_since_shows_what_a_branch_does(report, cairn, project):
    project.write("retry.py", "LIMIT = 30\n")
    project.write("tools/gone.sh", "true\n")
    project.commit()
    cairn.memory.create(root=project.root, id="cap", title="It is 30", sources=["retry.py:1"])
    project.record("note.md", "# Releasing\n\nRun `tools/gone.sh`.\n")
    base = project.commit()
    assert "This change touches no claim" in report("--since", base).text
    project.write("retry.py", "LIMIT = 60\n")
    project.git("rm", "tools/gone.sh")
    project.commit()
    change = report("--since", base).text.partition("Review queue")[0]
    assert "left It is 30 contradicted: 30 is now 60" in change
    assert "tools/gone.sh deleted" in change
