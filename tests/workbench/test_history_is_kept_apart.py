"""What the rest of Cairn does to the workbench's rows, and what it must not."""

import shutil
import sqlite3
from contextlib import closing

from support.project import Project

TABLES = (
    *("conversations", "messages", "prompts", "agent_runs", "agent_steps", "permission_rules"),
    *("agent_tasks", "agent_task_steps", "debt_items", "usage_ledger"),
)


def files_holding(home, word):
    return [file.name for file in home.glob("cairn.db*") if word.encode() in file.read_bytes()]


def test_deleted_text_is_nowhere_after_compacting(client, home, project):
    word = "zyxwvolatil"
    text = f"{word} {word}Camel"
    kept = client.conversations.create(title="Kept")["id"]
    client.messages.append(conversation_id=kept, role="user", content="remains")
    talk = client.conversations.create(title=text)["id"]
    draft = client.attachments.create(conversation_id=talk, file_path=f"/{word}")["id"]
    client.messages.append(
        conversation_id=talk, role="user", content=f"{text} " * 2000, attachment_ids=[draft]
    )
    run = client.agent_runs.create(model="m", conversation_id=talk)["id"]
    client.agent_steps.append(run_id=run, kind="tool_call", arguments=text, observation=text)
    call = {
        "root": project.root,
        "preset": "p",
        "tool": "execute_command",
        "command": text,
        "run_id": run,
    }
    client.permissions.check(**call)
    client.approvals.answer(id=client.approvals.request(**call)["id"], effect="allow")
    client.agent_runs.finish(id=run, final_content=text)
    task = client.tasks.create(title=text, steps=[text], conversation_id=talk)["id"]
    client.tasks.lock(id=task, holder=word)
    copy = client.conversations.import_(document=client.conversations.export(id=talk))["id"]
    for one in (talk, copy):
        client.conversations.delete(id=one)
    # The index stores a word without the start that it shares with the word before it.
    assert files_holding(home, word[2:])

    client.db.compact()
    assert files_holding(home, word[2:]) == []
    assert len(client.history.search(query="remains")["items"]) == 1


def test_memory_neither_shows_history_nor_changes_it_by_rebuilding(client, home, project):
    root = project.root
    client.memory.init(root=root)
    project.record("backoff.md", "---\nid: backoff\n---\n# Retry backoff\n\nThe delay doubles.\n")
    text = "retry backoff marmoset"
    talk = client.conversations.create(title=text, root=root)["id"]
    client.messages.append(conversation_id=talk, role="user", content=text)
    client.prompts.create(title=text, content=text)
    run = client.agent_runs.create(model="m", conversation_id=talk)["id"]
    client.agent_steps.append(run_id=run, kind="tool_call", observation=text)
    client.tasks.create(title=text, steps=[text], root=root)
    client.debt.create(title=text, root=root)

    def stored():
        with closing(sqlite3.connect(f"file:{home}/cairn.db?mode=ro", uri=True)) as sql:
            return {table: sql.execute(f"SELECT * FROM {table}").fetchall() for table in TABLES}

    before = stored()
    client.memory.sync(root=root, rebuild=True)
    assert stored() == before and all(before.values())
    packet = client.memory.search(root=root, query="retry backoff")
    assert packet["record_ids"] == ["backoff"] and "marmoset" not in str(packet)
    assert len(client.history.search(query="marmoset")["items"]) == 3


def test_history_follows_a_moved_project(client, project, tmp_path):
    root = project.root
    client.conversations.create(title="Talk", root=root)
    client.agent_runs.create(model="m", root=root)
    client.tasks.create(title="Task", steps=[], root=root)
    client.permissions.add(root=root, preset="*", tool_pattern="*", effect="deny")
    client.debt.import_(root=root, findings=[{"message": "Too long"}])
    client.debt.update(id=1, status="wontfix")
    neighbour = Project.create(tmp_path / "project-two").root
    client.conversations.create(title="Other", root=neighbour)

    new = shutil.move(root, root + "é moved")
    client.debt.import_(root=new, findings=[{"message": "Too long"}])
    client.project.move(old=root, new=new)

    for area in ("conversations", "agent_runs", "tasks", "debt"):
        assert len(client.call(f"{area}.list", {"root": new})["items"]) == 1
    assert client.debt.list()["items"][0]["status"] == "wontfix"
    check = client.permissions.check(root=new, preset="p", mode="supervised", tool="read_file")
    assert check["effect"] == "deny"
    assert len(client.conversations.list(root=neighbour)["items"]) == 1


def test_a_moved_projects_inner_repository_leaves_no_finding_behind(client, tmp_path):
    Project.create(tmp_path / "new")
    old, new = (Project.create(tmp_path / name / "app").root for name in ("old", "new"))
    for root in (old, new):
        client.debt.import_(root=root, findings=[{"message": "Too long"}, {"message": root}])
    client.project.move(old=str(tmp_path / "old"), new=str(tmp_path / "new"))
    items = client.debt.list()["items"]
    assert sorted(item["title"] for item in items) == [new, old, "Too long"]
    assert {item["project"] for item in items} == {new}
