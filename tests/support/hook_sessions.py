"""An agent's conversation, as its hook sees it."""

import json
import subprocess
import time
import uuid

FILE = "net/retry.py"


class Session:
    """One conversation, through the real command."""

    def __init__(self, daemon, project, agent="claude"):
        self.daemon, self.project, self.agent = daemon, project, agent
        self.id = str(uuid.uuid4())

    def send(self, event, **fields):
        payload = {"hook_event_name": event, "session_id": self.id, "cwd": self.project.root}
        done = self.daemon.cli("hook", self.agent, input=json.dumps(payload | fields))
        assert done.stderr == ""
        return json.loads(done.stdout or "{}")

    def context(self, event, **fields):
        output = self.send(event, **fields)
        if output:
            assert output.keys() == {"hookSpecificOutput"}
            assert output["hookSpecificOutput"].keys() == {"hookEventName", "additionalContext"}
            assert output["hookSpecificOutput"]["hookEventName"] == event
        return output.get("hookSpecificOutput", {}).get("additionalContext", "")

    def too_late(self, moment, **fields):
        """An event that reaches the daemon after its hook has given up."""
        answer = self.daemon.client().hooks.handle(
            agent=self.agent,
            conversation=self.id,
            cwd=self.project.root,
            moment=moment,
            sent_at=time.time() - 5,
            **fields,
        )
        assert answer["context"] is None

    def start(self, source="startup"):
        self.daemon.cli("brief", cwd=self.project.path)  # So that no test depends on the clock.
        return self.context("SessionStart", source=source)

    def tool(self, name, arguments, effect=lambda: None, **more):
        call = {"tool_name": name, "tool_input": arguments, "tool_use_id": str(uuid.uuid4())} | more
        assert self.send("PreToolUse", **call) == {}
        effect()
        return self.context("PostToolUse", **call)

    def read(self, path=FILE, **more):
        return self.tool("Read", {"file_path": f"{self.project.root}/{path}"}, **more)

    def shell(self, command):
        def run():
            subprocess.run(command, shell=True, cwd=self.project.path, check=True)

        return self.tool("Bash", {"command": command}, run)

    def edit(self, old, new, path=FILE):
        file = self.project.path / path
        arguments = {"file_path": str(file), "old_string": old, "new_string": new}
        return self.tool("Edit", arguments, lambda: replace(file, old, new))


def replace(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))
