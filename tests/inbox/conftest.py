import json
import uuid

import pytest

from support.transcripts import claude_line, json_lines, text_block


class Talk:
    """One conversation's hooks."""

    def __init__(self, cairn, project, agent="claude"):
        self.cairn = cairn
        self.place = {"agent": agent, "conversation": str(uuid.uuid4()), "cwd": project.root}
        self.brief = self.send("start")

    def send(self, moment, **fields):
        return self.cairn.hooks.handle(**self.place, moment=moment, **fields)["context"] or ""

    def turn(self, prompt):
        context = self.send("prompt", prompt=prompt)
        self.send("stop")
        return context

    def tool(self, tool, effect=lambda: None, **arguments):
        call = {"tool": tool, "input": arguments, "call_id": str(uuid.uuid4())}
        self.send("before_tool", **call)
        effect()
        return self.send("after_tool", **call)


@pytest.fixture
def talk(cairn, project):
    project.record("start.md", "# Start\n")
    cairn.memory.sync(root=project.root)
    return lambda agent="claude": Talk(cairn, project, agent)


@pytest.fixture
def transcript(project, tmp_path):
    """Writes a conversation. A pair is a command, and what the user said on refusing it."""

    def write(*turns):
        session, spoken = str(uuid.uuid4()), []
        for turn in ("Hello there", *turns):
            if isinstance(turn, tuple):
                call = {"type": "tool_use", "id": str(uuid.uuid4()), "name": "Bash"}
                refusal = f"The user doesn't want to proceed. Instead, the user said:\n{turn[1]}"
                result = {"type": "tool_result", "tool_use_id": call["id"], "is_error": True}
                spoken += [("assistant", [call | {"input": {"command": turn[0]}}])]
                turn = [result | {"content": refusal}]
            spoken += [("user", turn), ("assistant", text_block("Done."))]
        lines = [
            claude_line(session, f"{session}-{at}", *each, cwd=project.root)
            | {"timestamp": f"2026-03-01T09:00:{at:02}.000Z"}
            for at, each in enumerate(spoken)
        ]
        (file := tmp_path / f"{session}.jsonl").write_text(json_lines(*lines), "utf-8")
        return str(file)

    return write


@pytest.fixture
def run(shared_daemon, project):
    return lambda *words, **options: shared_daemon.cli(*words, cwd=project.path, **options)


@pytest.fixture
def items(run):
    return lambda *words: json.loads(run("inbox", "--json", *words).stdout)["items"]
