import json
import shutil
import subprocess
from pathlib import Path
from uuid import uuid4

import pytest

from cairn_agents import AGENTS
from cairnd.transcripts.files import zstd
from support.project import Project
from support.real_agents import Claude, Codex, Copilot, Gemini, OpenCode
from support.transcripts import claude_line, json_lines, text_block
from support.waiting import wait_until

ALWAYS = 36_500


def texts(cairn, session):
    for conversation in cairn.conversations.list()["items"]:
        if conversation["source_id"] == session:
            messages = cairn.messages.list(conversation_id=conversation["id"])["items"]
            return [message["content"] for message in messages]
    return None


def append(file, text):
    with file.open("a") as opened:
        opened.write(text)


def prompts(session, *said, **more):
    return json_lines(*(claude_line(session, text, "user", text, **more) for text in said))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "sessions").mkdir()
    return tmp_path / "sessions"


def catch_up(cairn, folder):
    """The second file is noticed only after all that changed before the first was read."""
    for _ in range(2):
        session = str(uuid4())
        (folder / f"{session}.jsonl").write_text(prompts(session, "marker"))
        wait_until(lambda session=session: texts(cairn, session))


def test_a_file_is_followed_through_every_change_and_a_restart(daemon, folder):
    cairn, file = daemon.client(), folder / "s.jsonl"
    halves = [claude_line("s", half, "assistant", text_block(half), "r") for half in "ab"]
    whole, torn = prompts("s", "one") + json_lines(*halves), prompts("s", "two")
    file.write_text(whole + torn[:50])
    daemon.cli("import", "--follow", folder)
    wait_until(lambda: texts(cairn, "s") == ["one", "a\n\nb"])
    append(file, torn[50:])
    wait_until(lambda: texts(cairn, "s") == ["one", "a\n\nb", "two"])

    file.write_text(prompts("s", "one") + json_lines(halves[0]) + prompts("s", "three"))
    wait_until(lambda: "three" in texts(cairn, "s"))
    daemon.cli("stop")
    packed = zstd.compress((whole + prompts("s", "four")).encode())
    file.with_suffix(".jsonl.zst").write_bytes(packed)
    file.unlink()
    daemon.start()
    cairn = daemon.client()
    wait_until(lambda: texts(cairn, "s") == ["one", "a\n\nb", "two", "three", "four"])
    status = daemon.cli("status").stdout
    assert str(folder) in status and "problem" not in status
    daemon.cli("import", "--unfollow", folder)
    assert cairn.imports.following()["items"] == []


def test_a_torn_first_line_and_a_deleted_file_are_no_problem(client, folder):
    def status():
        [followed] = client.imports.following()["items"]
        return followed["files"], [Path(each["path"]).name for each in followed["problems"]]

    line = prompts("s", "one")
    (folder / "s.jsonl").write_text(line[:50])
    (folder / "other.jsonl").write_text('{"no": "transcript"}\n')
    client.imports.follow(path=str(folder))
    wait_until(lambda: status() == (2, ["other.jsonl"]))
    (folder / "other.jsonl").unlink()
    append(folder / "s.jsonl", line[50:])
    wait_until(lambda: texts(client, "s") == ["one"] and status() == (1, []))


def test_only_new_bytes_are_read(cairn, folder):
    file = folder / "s.jsonl"
    padding = json_lines({"type": "progress", "data": "x" * 10_000})
    file.write_text(padding + prompts("grows", "one") + padding)
    cairn.imports.follow(path=str(folder))
    catch_up(cairn, folder)
    with file.open("r+") as opened:
        opened.write(padding + prompts("grows", "ONE") + padding + prompts("grows", "two"))
    wait_until(lambda: texts(cairn, "grows") == ["one", "two"])


def test_what_was_deleted_or_excluded_stays_out(client, folder, project):
    (folder / "a.jsonl").write_text(prompts("a", "regret", "kept"))
    (folder / "b.jsonl").write_text(prompts("b", "unwanted"))
    (folder / "c.jsonl").write_text(prompts("c", "private", cwd=f"{project.root}/src"))
    client.imports.follow(path=str(folder), exclude=[project.root])
    catch_up(client, folder)
    client.messages.delete(id=client.history.search(query="regret")["items"][-1]["id"])
    [hit, *_] = client.history.search(query="unwanted")["items"]
    client.conversations.delete(id=hit["conversation_id"])
    (folder / "a-copy.jsonl").write_text(prompts("a", "regret", "kept", "new"))
    append(folder / "b.jsonl", prompts("b", "more"))
    catch_up(client, folder)
    assert [texts(client, session) for session in "abc"] == [["kept", "new"], None, None]


def test_many_small_files_are_stored_together_with_their_copies_and_work(client, folder):
    for n in range(120):
        reply = claude_line(f"s{n}", f"a{n}", "assistant", text_block("Hello"))
        reply["message"]["usage"] = {"input_tokens": 1, "output_tokens": 2}
        (folder / f"{n}.jsonl").write_text(prompts(f"s{n}", "Hi") + json_lines(reply))
    (folder / "0~copy.jsonl").write_text(prompts("s0", "Hi", "More"))
    (folder / "1~two.jsonl").write_text(prompts("one", "First") + prompts("two", "Second"))
    client.imports.follow(path=str(folder))
    wait_until(lambda: client.imports.following()["items"][0]["files"] == 122)
    listed = client.conversations.list(limit=200)["items"]
    said = {
        one["source_id"]: [
            message["content"]
            for message in client.messages.list(conversation_id=one["id"])["items"]
        ]
        for one in listed
    }
    assert said == {f"s{n}": ["Hi", "Hello"] for n in range(120)} | {
        "s0": ["Hi", "Hello", "More"],
        "one": ["First"],
        "two": ["Second"],
    }
    assert [use["replies"] for use in client.usage.tokens(days=ALWAYS)["items"]] == [120]


def test_new_folders_and_linked_ones_are_read_but_no_loop(daemon, client, folder, tmp_path):
    for name in ("early", "late"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "s.jsonl").write_text(prompts(name, "one"))
        (tmp_path / name / "back").symlink_to(folder)
    (folder / "up").symlink_to(tmp_path)
    (folder / "early").symlink_to(tmp_path / "early")
    assert json.loads(daemon.cli("import", "--json", "--dry-run", folder).stdout)["files"] == 1
    client.imports.follow(path=str(folder))
    wait_until(lambda: texts(client, "early"))
    (folder / "late").symlink_to(tmp_path / "late")
    append(tmp_path / "early/s.jsonl", prompts("early", "two"))
    wait_until(lambda: texts(client, "late") and texts(client, "early") == ["one", "two"])
    (deep := folder / "2025" / "06").mkdir(parents=True)
    catch_up(client, deep)
    catch_up(client, deep)


def test_a_folder_may_come_later_and_be_replaced(client, tmp_path):
    folder = tmp_path / "agent/sessions"
    client.imports.follow(path=str(folder))
    for session in ("first", "second"):
        shutil.rmtree(folder.parent, ignore_errors=True)
        folder.mkdir(parents=True)
        (folder / "s.jsonl").write_text(prompts(session, "hello"))
        wait_until(lambda session=session: texts(client, session))


def test_a_moved_project_stays_excluded_at_both_places(client, folder, project, tmp_path):
    old = str(tmp_path / "before")
    client.imports.follow(path=str(folder), exclude=[old])
    client.project.move(old=old, new=project.root)
    (folder / "a.jsonl").write_text(prompts("a", "private", cwd=old))
    (folder / "b.jsonl").write_text(prompts("b", "private", cwd=project.root))
    catch_up(client, folder)
    assert [texts(client, session) for session in "ab"] == [None, None]


def test_a_rewritten_gemini_message_keeps_its_place_and_its_last_text(daemon, folder):
    def line(n, text):
        return {"id": str(n), "timestamp": 1e9 + n, "type": "gemini", "content": text}

    cairn, file = daemon.client(), folder / "g.jsonl"
    header = {"sessionId": "g", "projectHash": "0"}
    file.write_text(json_lines(header, line(1, "draft"), line(2, "two"), line(1, "better")))
    cairn.imports.follow(path=str(folder))
    wait_until(lambda: texts(cairn, "g") == ["better", "two"])
    append(file, json_lines(line(3, "three"), {"$set": {"messages": [line(1, "best")]}}))
    wait_until(lambda: texts(cairn, "g") == ["best", "two", "three"])
    assert json.loads(daemon.cli("import", "--json", file).stdout)["messages_added"] == 0
    cairn.messages.delete(id=cairn.history.search(query="two")["items"][0]["id"])
    append(file, json_lines(line(2, "two again"), line(4, "four")))
    wait_until(lambda: texts(cairn, "g") == ["best", "three", "four"])


def test_activity_is_found_counted_once_and_erased(daemon, folder, tmp_path, token):
    cairn, app = daemon.client(), Project.create(tmp_path / "app")

    def work(session):
        def call(uuid, tool, output_tokens, **arguments):
            use = {"type": "tool_use", "id": uuid, "name": tool, "input": arguments}
            line = claude_line(session, uuid, "assistant", [use], "r", cwd=str(tmp_path))
            line["message"]["usage"] = {"input_tokens": 7, "output_tokens": output_tokens}
            return line

        def result(uuid, content, **more):
            block = {"type": "tool_result", "tool_use_id": uuid, "content": content, **more}
            return claude_line(session, f"{uuid}-result", "user", [block], cwd=str(tmp_path))

        return prompts(session, "Mend the kettle", cwd=str(tmp_path)) + json_lines(
            call("1", "Bash", 1, command=f"cat > x <<EOF\nwombat\nEOF\nmake KEY={token}"),
            result("1", "ocelot: no such target" + "\nnoise" * 9000, is_error=True),
            call("2", "Write", 30, file_path=f"{app.root}/a.py", content="wombat"),
            result("2", "wombat"),
        )

    for session in ("parent", "z-fork"):
        (folder / f"{session}.jsonl").write_text(work(session))
    for _ in range(2):
        daemon.cli("import", folder)
    assert cairn.history.search(query="ocelot")["activity"] == []
    [hit] = cairn.history.search(query="ocelot", activity=True)["activity"]
    step = cairn.agent_steps.get(id=hit["id"])
    assert step["status"] == "failed" and len(step["observation"]) < 2100
    assert "make" in step["arguments"] and token not in step["arguments"]
    assert cairn.history.search(query="wombat", activity=True)["activity"] == []
    assert len(cairn.history.search(query="kettle", kind="message")["items"]) == 1
    assert cairn.history.search(query="kettle", root=app.root)["items"]
    assert "Bash failed" in daemon.cli("history", "ocelot").stdout
    app.write("a.py", "")
    (link := tmp_path / "link").symlink_to(app.root)
    for place, root in [("a.py", app.root), ("a.py", link), (".", app.root)]:
        assert "Mend the kettle (1 edit" in daemon.cli("why", place, "--root", root).stdout
    [use] = json.loads(daemon.cli("usage", "--days", str(ALWAYS), "--json").stdout)["tokens"]
    assert (use["replies"], use["input_tokens"], use["output_tokens"]) == (1, 7, 30)
    assert cairn.agent_runs.list()["items"] == []

    cairn.conversations.delete(id=hit["conversation_id"])
    cairn.db.compact()
    assert subprocess.run(["grep", "-q", "ocelot", daemon.places.database]).returncode == 1


class ScriptingCodex(Codex):
    """Its newer models call every tool from JavaScript."""

    def shell(self, command):
        return self._script("exec_command", {"cmd": command})

    def _patch(self, *lines):
        return self._script("apply_patch", super()._patch(*lines)["input"])

    def _script(self, tool, argument):
        source = f"text(await tools.{tool}({json.dumps(argument)}))"
        return self._item("custom_tool_call", "exec", input=source)


REAL_AGENTS = {
    Codex: [],
    ScriptingCodex: ["-m", "gpt-5.6-sol", "--enable", "code_mode"],
    Gemini: ["--allowed-tools", "run_shell_command"],
    Claude: ["--allowedTools=Bash"],
    Copilot: ["--allow-tool", "shell"],
    OpenCode: [],
}


@pytest.mark.parametrize("real_agent", REAL_AGENTS)
def test_a_real_agent_is_followed_live(real_agent, daemon, project, tmp_path):
    cairn, agent = daemon.client(), real_agent(tmp_path / "agent")
    sessions = agent.home / AGENTS[agent.name].transcripts
    cairn.imports.follow(path=str(sessions))
    (file := Path(project.root, "retry.py")).write_text("WAIT = 1\n")
    agent.script(
        agent.shell("echo ocelot | rev >&2; exit 3"),
        agent.read(str(file)),
        agent.edit(str(file), "WAIT = 1", "WAIT = 2"),
        agent.say("Done."),
    )
    agent.run("Wait", project.root, *REAL_AGENTS[real_agent])
    wait_until(lambda: [use["replies"] for use in cairn.usage.tokens()["items"]] == [4])

    [conversation] = cairn.conversations.list(root=project.root)["items"]
    assert texts(cairn, conversation["source_id"]) == ["Wait", "Done."]
    [failure] = cairn.history.search(query="toleco", activity=True)["activity"]
    assert failure["status"] == "failed"
    assert cairn.history.edits(root=project.root, path="retry.py")["items"][0]["edits"] == 1
    [use] = cairn.usage.tokens()["items"]
    assert (use["input_tokens"], use["output_tokens"], use["project"]) == (4000, 200, project.root)
    assert cairn.imports.following()["items"][0]["problems"] == []
    report = json.loads(daemon.cli("import", "--json", sessions).stdout)
    assert (report["lines_not_understood"], report["messages_added"]) == (0, 0)
