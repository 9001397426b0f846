import json
import re
from pathlib import Path

import pytest

from cairn_agents import AGENTS
from cairn_client.errors import Refused
from support.transcripts import claude_line, json_lines

FEEDBACK = """\
---
name: real-database
description: Tests use a real database
metadata:
  type: feedback
---

Never mock the database in tests.

**Why:** a mock hid a broken migration in `db/old_schema.py`.
"""


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, "utf-8")
    return file


@pytest.fixture
def run(shared_daemon, project):
    environment = shared_daemon.environment | {"HOME": str(Path.home())}
    return lambda *words: shared_daemon.cli(*words, cwd=project.path, env=environment)


@pytest.fixture
def note(project, cairn):
    project.write("db/old_schema.py", "VERSION = 1\n")
    project.commit()
    folder = Path.home() / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", project.root)
    write(
        folder / "memory/ports.md", "---\ntype: project\n---\nThe gateway listens on port 8443.\n"
    )
    yield write(folder / "memory/real-database.md", FEEDBACK)
    for agent in ("claude", "gemini"):
        cairn.call("inbox.read_own_notes", {"agent": agent, "transcripts": None})


def found(cairn, project, words):
    packet = cairn.memory.search(root=project.root, query=words)
    return [(each["owner"], Path(each["file"]).name) for each in packet["candidate_records"]]


def test_they_are_read_only_with_consent_and_until_it_ends(note, run, cairn, project, items):
    assert "--own-notes" in run("setup", "claude", "--yes").stdout
    assert found(cairn, project, "gateway") == [] == items()
    assert "1 item waits in the inbox" in run("setup", "claude", "--yes", "--own-notes").stderr
    assert found(cairn, project, "gateway") == [("claude", "ports.md")]
    write(note.with_name("queue.md"), "Mail goes through a queue.")
    assert found(cairn, project, "mail queue") == [("claude", "queue.md")]
    with pytest.raises(Refused):
        cairn.memory.delete(root=project.root, id=str(note))
    run("setup", "claude", "--yes", "--remove")
    assert found(cairn, project, "gateway") == [] and note.read_text() == FEEDBACK


def test_other_agents_are_given_them_and_their_owner_hears_what_is_dead(note, run, project, talk):
    run("setup", "claude", "--yes", "--own-notes")
    prompt = "which port does the gateway listen on, 8443?"
    assert "8443" in talk("codex").turn(prompt)
    own = talk()
    assert own.turn(prompt) == "" == own.tool("Read", file_path=str(note))
    project.git("mv", "db/old_schema.py", "db/schema.py")
    project.commit()
    told = own.tool("Read", file_path=str(note))
    assert "db/old_schema.py" in told and "db/schema.py" in told and "mock" not in told
    assert own.tool("Bash", command=f"cat {note}") == ""


def test_feedback_is_offered_in_the_inbox(note, run, items, talk):
    note.with_name("broken.md").write_bytes(b"---\ntype: [\xff\x00")
    run("setup", "claude", "--yes", "--own-notes")
    [item] = items()
    assert (item["kind"], item["wording"]) == ("note", "Never mock the database in tests.")
    assert "Never mock" not in talk("codex").brief
    run("inbox", "keep", item["id"])
    assert "Never mock the database" in talk("codex").brief and items() == []


def test_geminis_folders_of_every_worktree_count(note, run, cairn, project, tmp_path):
    project.git("worktree", "add", tmp_path / "second")
    home = Path.home() / ".gemini"
    write(
        home / "projects.json", json.dumps({"projects": {project.root: "main", "/other": "other"}})
    )
    write(home / "tmp/second/.project_root", f"{tmp_path}/second")
    for name in ("main", "second", "other"):
        write(home / f"tmp/{name}/memory/{name}.md", "Invoices are numbered by year.")
    write(home / "tmp/main/memory/.inbox/draft.md", "Invoices may be drafts.")
    run("setup", "gemini", "--yes", "--own-notes")
    names = sorted(found(cairn, project, "invoices"))
    assert names == [("gemini", "main.md"), ("gemini", "second.md")]


def test_claudes_lossy_long_and_moved_folders(tmp_path):
    def folders(project):
        found = AGENTS["claude"].own_notes(f"{tmp_path}/projects", project, lambda _: False)
        return [str(Path(each).relative_to(tmp_path)) for each in found]

    long = "/" + "x" * 220
    for name, cwd in (("-a-b-c", "/a/b/c"), ("-" + "x" * 199 + "-hash", long)):
        line = claude_line("s", "u", "user", "Hello", cwd=cwd)
        write(tmp_path / "projects" / name / "s.jsonl", "broken\n" + json_lines(line))
    assert folders("/a/b/c") == ["projects/-a-b-c/memory"] and folders("/a/b-c") == []
    assert folders(long)[0].endswith("-hash/memory") and folders(long + "y") == []
    write(tmp_path / "settings.json", json.dumps({"autoMemoryDirectory": f"{tmp_path}/mine/"}))
    assert folders("/a/b/c") == ["mine"]
