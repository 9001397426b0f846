import json
import os
import shutil
from pathlib import Path

import pytest

from cairn_client.errors import Conflict, Refused
from support.project import Project

PRIVATE = "zanzibar"


def found(cairn, root, query=PRIVATE):
    packet = cairn.memory.search(root=str(root), query=query)
    return sorted(each["audience"] for each in packet["candidate_records"])


def test_each_audience_reaches_its_places(cairn, remember, project, worktree, talk, tmp_path, run):
    remember(f"I like {PRIVATE}", audience="personal")
    plain = tmp_path / "plain"
    plain.mkdir()
    run("remember", f"Say {PRIVATE}", "--always", "--global", cwd=plain)
    other = Project.create(tmp_path / "other")
    assert found(cairn, project.root) == found(cairn, worktree().root) == ["global", "personal"]
    assert found(cairn, other.root) == found(cairn, plain) == ["global"]
    for place in (other.root, plain):
        assert f"- Say {PRIVATE}" in talk(place).start()
    assert "only a global record" in run("remember", "x", cwd=plain, status=1).stderr
    assert "not inside a checkout" in run("check", cwd=plain, status=1).stderr
    assert [project.git("status", "--porcelain"), os.listdir(other.path)] == ["", [".git"]]
    assert os.listdir(plain) == []


def test_they_have_evidence_review_and_editing(cairn, remember, project, run, talk, tmp_path):
    mine = remember("Delays double", audience="personal", sources=["net/retry.py::delay"])
    everywhere = remember("Doubling is usual", audience="global", sources=["net/retry.py::delay"])
    remember("The delay doubles", sources=["net/retry.py::delay"])
    told = talk().read("net/retry.py")
    assert "personal ones come last, and win" in told
    assert told.index("The delay doubles") < told.index('"Delays double" (fact, personal)')
    assert "(fact, personal" in run("why", "net/retry.py").stdout
    project.write("net/retry.py", "def delay(attempt):\n    return 3**attempt\n")
    assert cairn.memory.review(root=project.root)["total"] == 3
    cairn.memory.reaffirm(root=project.root, id=mine["id"])
    run("update", mine["file"], "--title", "Delays triple")
    record = cairn.memory.get(root=mine["file"], id=mine["file"])
    assert (record["title"], record["evidence"]) == ("Delays triple", "unchanged")
    assert os.stat(mine["file"]).st_mode & 0o077 == 0
    abroad = Project.create(tmp_path / "other").root
    assert cairn.memory.get(root=abroad, id=everywhere["id"])["evidence"] == "unverifiable"
    run("forget", mine["id"], everywhere["id"], "--yes")
    assert found(cairn, project.root, "double triple") == ["team"]


def test_a_search_sees_the_last_save_also_through_dotfiles(cairn, project, own_memory, tmp_path):
    assert found(cairn, project.root) == []
    dotfiles = tmp_path / "dotfiles"
    (dotfiles / "global/deep").mkdir(parents=True)
    own_memory.mkdir()
    (own_memory / "global").symlink_to(dotfiles / "global")
    (dotfiles / "global/deep/a.md").write_text(f"# {PRIVATE}\n")
    (dotfiles / "global/deep/loop").symlink_to("..")
    (dotfiles / "b.md").write_text("# Other\n")
    (dotfiles / "global/b.md").symlink_to("../b.md")
    assert found(cairn, project.root) == ["global"]
    (dotfiles / "b.md").write_text(f"# {PRIVATE} too\n")
    assert found(cairn, project.root) == ["global", "global"]
    shutil.rmtree(dotfiles / "global/deep")
    assert found(cairn, project.root) == ["global"]
    (own_memory / "global").unlink()
    assert found(cairn, project.root) == []


def test_nothing_personal_is_in_a_check_a_report_or_ci(remember, project, run, shared_daemon):
    team = remember("Delays double", sources=["net/retry.py::delay"])["id"]
    commands = [
        *(["check", "--all"], ["check", "--json"], ["check", "--since", "HEAD", "--json"]),
        ["report", "--output", "-"],
    ]
    in_ci = [
        *(["search", "zanziba delays", "--json"], ["search", "nothing", "--json"], ["brief"]),
        *(["records"], ["review", "--json"], ["why", "net/retry.py"], ["instructions"]),
        *(["show", team], ["graph", team], ["status"]),
    ]
    cited = {"sources": ["net/retry.py::delay"]}
    mine = remember(f"{PRIVATE} rule", audience="personal", always=True, tags=[PRIVATE], **cited)
    remember(f"{PRIVATE} plan", audience="global", kind="handoff", **cited)
    run("supersede", team, f"{PRIVATE} delays", "--personal")
    folder = Path(mine["file"]).parent
    (folder / f"{PRIVATE}.md").write_bytes(b"\0\1\2")
    (folder / "twin.md").write_text(f"---\nid: {team}\n---\n# {PRIVATE}\n")
    project.write("net/retry.py", "def delay(attempt):\n    return 3**attempt\n")
    ci = shared_daemon.environment | {"CI": "true"}
    outputs = [run(*each, status=None) for each in commands]
    outputs += [run(*each, status=None, env=ci) for each in in_ci]
    for done in outputs:
        assert done.returncode in (0, 1), done.stderr
        assert PRIVATE not in done.stdout + done.stderr, done.args
        assert "/memory/" not in done.stdout + done.stderr, done.args
    report = json.loads(outputs[1].stdout)
    assert (report["records"], report["stale"], report["problems"]) == (2, 1, [])
    assert "It holds 2 records; 1 is stale" in outputs[6].stdout
    assert PRIVATE in run("check", "--personal", status=1).stdout
    project.commit()
    assert PRIVATE not in project.git("log", "--patch")


def test_nor_in_the_hooks_or_the_inbox_in_ci(cairn, remember, project, run, talk, shared_daemon):
    cited = {"sources": ["net/retry.py::delay"]}
    remember("Sign commits", always=True)
    remember("Delays double", **cited)
    remember(f"{PRIVATE} delays double", audience="personal", **cited)
    remember(f"{PRIVATE} rule", audience="global", always=True)
    talk().keep(f"{PRIVATE} proposal")
    ci = shared_daemon.environment | {"CI": "true"}
    assert PRIVATE in run("inbox").stdout
    assert PRIVATE not in run("inbox", env=ci).stdout
    similar = run("remember", "Delays double again", "--json", env=ci).stdout
    assert [each["title"] for each in json.loads(similar)["similar"]] == ["Delays double"]

    def hook(event, **fields):
        cairn.memory.check(root=project.root)
        payload = {"session_id": project.root, "cwd": project.root, "hook_event_name": event}
        return run("hook", "claude", input=json.dumps(payload | fields), env=ci).stdout

    edit = {"tool_name": "Edit", "tool_input": {"file_path": f"{project.root}/net/retry.py"}}
    told = [hook("SessionStart"), hook("PostToolUse", **edit | {"tool_name": "Read"})]
    told += [hook("UserPromptSubmit", prompt=f"{PRIVATE} delays"), hook("PreToolUse", **edit)]
    project.write("net/retry.py", "def delay(attempt):\n    return 3**attempt\n")
    told += [hook("PostToolUse", **edit), hook("Stop")]
    assert PRIVATE not in "".join(told)
    for expected in (
        "- Sign commits",
        "About net/retry.py",
        "made 1 record stale",
        "left 1 record",
    ):
        assert expected in "".join(told)


def test_a_teams_record_cannot_name_or_hide_a_personal_one(cairn, remember, project, run):
    mine = remember("Use uv", audience="personal", always=True)["id"]
    team = remember("A fact")["id"]
    relations = [{"predicate": "supports", "target": mine}]
    for method, params in [
        ("create", {"title": "Other", "relations": relations}),
        ("update", {"id": team, "add_relations": relations}),
        ("supersede", {"id": mine, "by": team}),
        ("supersede", {"id": mine, "title": "Other", "audience": "team"}),
    ]:
        with pytest.raises(Refused, match="cannot name"):
            cairn.call(f"memory.{method}", {"root": project.root} | params)
    file = project.records / f"{team}.md"
    hiding = f"relations: [{{id: r, predicate: supersedes, target: {mine}}}]"
    file.write_text(file.read_text().replace("relations: []", hiding))
    assert "- Use uv\n" in run("brief").stdout


def test_one_command_moves_a_record(cairn, remember, project, run):
    first = remember(f"{PRIVATE} draft", audience="personal")["id"]
    record = cairn.memory.supersede(root=project.root, id=first, title="Use SQLite")
    for audience in ("global", "team", "personal", "team"):
        moved = json.loads(run("move", record["id"], f"--{audience}", "--json").stdout)
        assert found(cairn, project.root, "SQLite") == [audience]
    assert PRIVATE not in Path(moved["file"]).read_text()
    (Path(record["file"]).parent / "short.md").write_text("---\nalways: Use uv\n---\n")
    run("move", "short", "--team")
    shared = cairn.memory.get(root=project.root, id="short")
    assert (shared["kind"], shared["instruction"]["text"]) == ("decision", "Use uv")
    remember("Back it up", relations=[{"predicate": "supports", "target": record["id"]}])
    with pytest.raises(Conflict, match="has a relation to it"):
        cairn.memory.move(root=project.root, id=record["id"], audience="personal")
    run("check", "--pedantic")


def test_they_follow_a_project_that_moved(cairn, remember, project, run, tmp_path):
    remember(f"I like {PRIVATE}", audience="personal")
    project.path.rename(new := tmp_path / "renamed")
    remember(f"More {PRIVATE}", audience="personal", root=str(new))
    assert "1 personal record" in run("project", "move", project.root, str(new), cwd=new).stderr
    assert found(cairn, new) == ["personal", "personal"]


@pytest.mark.parametrize(
    ("make", "problem"),
    [
        (lambda file: file.write_bytes(b"\0\1\2"), "the file is binary"),
        (lambda file: file.write_text("---\nalways: [a\n---\n"), "YAML"),
        (lambda file: file.write_text("---\nalways: true\n---\n"), "has no text"),
        (lambda file: file.symlink_to("gone"), "a link to nothing"),
        (lambda file: file.symlink_to(file.name), "cannot read it"),
        (os.mkfifo, "FIFO"),
    ],
)
def test_a_broken_file_is_named_and_stops_no_brief(remember, talk, make, problem):
    file = Path(remember("Use uv", audience="personal", always=True)["file"]).with_name("bad.md")
    make(file)
    agent = talk()
    agent.cairn.memory.sync(root=agent.root)
    answer = agent.hook("start")
    assert "- Use uv\n" in answer["context"]
    assert str(file) in answer["notice"]
    assert problem in answer["notice"]


def test_so_is_a_folder_that_cannot_be_read(remember, run, own_memory):
    remember("Use uv", always=True)
    own_memory.mkdir()
    (own_memory / "global").write_text("Use pip\n")
    done = run("brief")
    assert "- Use uv\n" in done.stdout
    assert "global: it is not a folder" in done.stderr
    assert "cannot make the folder" in run("remember", "x", "--global", status=1).stderr


def test_nor_in_the_choice_of_a_handoff_in_ci(remember, run, shared_daemon):
    remember(f"{PRIVATE} work", kind="handoff", audience="personal")
    for title in ("First work", "Second work"):
        remember(title, kind="handoff")
    assert PRIVATE.lower() in run("finish", status=1).stderr
    said = run("finish", status=1, env=shared_daemon.environment | {"CI": "true"}).stderr
    assert "first-work" in said and PRIVATE.lower() not in said
