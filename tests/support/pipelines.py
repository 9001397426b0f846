"""Short ways to write definitions, and a stand-in agent that follows a script."""

import json
import sys
from pathlib import Path

NOOP = {"builtin": "noop"}


def pipeline(*phases, **fields):
    return {"id": "trial", "name": "Trial", "phases": list(phases), **fields}


def agent_phase(name, agent="builder", **fields):
    return {"name": name, "kind": "agent", "agent": agent, **fields}


def code_phase(name, command=NOOP, **fields):
    command = {"argv": command} if isinstance(command, list) else command
    return {"name": name, "kind": "code", "command": command, **fields}


COMMIT = code_phase("commit", {"builtin": "git_commit"})


def engineer_phase(name, question="Ship it?", **fields):
    return {"name": name, "kind": "engineer", "question": question, **fields}


def shell(script):
    return ["sh", "-c", script]


def envelope(**fields):
    return "Done.\n```json\n" + json.dumps({"status": "success", **fields}) + "\n```"


def turn(run="", **fields):
    """One turn of the stand-in: a shell script, then a reply that ends in these fields."""
    return {"run": run, "reply": envelope(**fields)}


class StandIn:
    """An executable that plays the given turns in order, and keeps what it was called with."""

    def __init__(self, folder, name, turns):
        folder.mkdir(exist_ok=True)
        self.path = folder / name
        source = Path(__file__).with_name("stand_in_agent.py").read_text()
        self.path.write_text(f"#!{sys.executable} -S\n{source}")
        self.path.chmod(0o700)
        self.path.with_suffix(".turns").write_text(json.dumps(turns))
        self.path.with_suffix(".calls").write_text("")

    @property
    def calls(self):
        lines = self.path.with_suffix(".calls").read_text().splitlines()
        return [json.loads(line) for line in lines]


def attempts(detail):
    """Each phase's attempts, as statuses."""
    return {
        phase["name"]: [each["status"] for each in phase["attempts"]] for phase in detail["phases"]
    }
