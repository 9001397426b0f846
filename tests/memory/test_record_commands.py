"""A record's life on the command line."""

import json

from support.code import CODE, LINES, PATH
from support.records import TOKEN, record


def test_remember_show_reaffirm_supersede_forget(run, project):
    project.write(PATH, CODE)
    project.commit()
    made = run("remember", "Retries back off", "-s", "retry.py:8-10", cwd=project.path / "src")
    name = made.stdout.split()[1]
    assert f"{LINES}  unchanged" in run("show", name).stdout

    project.write(PATH, CODE.replace("2**", "3**"))
    shown = run("show", f".agent-memory/records/{name}.md").stdout
    assert shown.startswith("Retries back off (fact, 80%) [STALE]\n")
    assert "-    seconds = 2**attempt\n      +    seconds = 3**attempt\n" in shown
    assert f"source {LINES}  unchanged" in run("reaffirm", name).stdout
    run("check", "--strict")
    run("reaffirm", name, "--at", f"source-1={PATH}::delay")

    run("update", name, "--status=disputed", "--tag=a,b", "-c", "It is capped.", "-s", f"{PATH}:5")
    found = json.loads(run("show", name, "--json").stdout)
    assert (found["status"], found["tags"]) == ("disputed", ["a", "b"])
    assert [claim["primary_source_id"] for claim in found["claims"]] == ["source-1", "source-2"]
    assert found["sources"][0]["reference"] == f"{PATH}::delay"

    successor = json.loads(run("supersede", name, "Retries use jitter", "--json").stdout)["id"]
    listed = run("records", "--status=superseded").stdout
    assert name in listed and successor not in listed

    assert "--yes" in run("forget", name, status=2).stderr
    assert successor in run("forget", name, "--yes").stderr
    assert [file.stem for file in project.records.iterdir()] == [successor]
    assert "there is no record" in run("show", name, status=1).stderr


def test_mistakes_are_explained(run, project):
    project.record("a.md", before := record("a"))
    for status, cause, *arguments in [
        (1, "secret", "remember", f"Use {TOKEN}"),
        (1, "no file absent.py", "remember", "A", "--source", "absent.py:3"),
        (2, "PREDICATE:ID", "remember", "A", "--relation", "likes:a"),
        (2, "say what to change", "update", "a"),
        (2, "--claim", "update", "a", "--title=B", "--replace-claims"),
        (2, "--by", "supersede", "a"),
        (2, "SOURCE=REF", "reaffirm", "a", "--at", "a.py"),
    ]:
        assert cause in run(*arguments, status=status).stderr
    assert [file.read_text() for file in project.records.iterdir()] == [before]


def test_a_path_with_brackets_is_found_from_its_folder(run, project):
    project.write("docs/a (copy).txt", "one\n")
    made = run("remember", "A", "-s", "a (copy).txt:1", "--json", cwd=project.path / "docs")
    assert json.loads(made.stdout)["sources"][0]["reference"] == "docs/a (copy).txt:1"


def test_control_characters_never_reach_the_terminal(run, project):
    project.write("a.txt", "\x1b[2J one\n")
    text = record("a", ("a.txt", project.commit()), ("\x1b[2J", "N/A"), title="\x1b[2J")
    project.record("a.md", text + "\n\x1b]0;title\x07\n")
    project.write("a.txt", "\x1b[2J two\n")
    for arguments in (
        "show a",
        "why a.txt",
        "graph a",
        "graph a --mermaid",
        "records",
        "check --all",
    ):
        shown = run(*arguments.split()).stdout
        assert "2J" in shown and "\x1b" not in shown and "\x07" not in shown


def test_unwatching_keeps_the_files(run, memory, project):
    file = project.record("a.md", record("a"))
    memory.sync()
    assert run("unwatch").stdout == f"No longer watching {project.root}\n"
    assert run("unwatch").stdout.startswith("Was not watching") and file.exists()
