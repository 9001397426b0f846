"""Hooks as whole processes, on 10,000 records, beside Python's own start."""

import json
import random
import subprocess
import sys
import time
import uuid
from collections import defaultdict

from benchmarks.corpus import MODULES, Corpus
from benchmarks.rig import median, megabytes, milliseconds, percentile, running_daemon, scratch
from cairn_agents import HOOKED
from cairn_client.agents.connecting import AgentSettings

RECORDS = 10_000
CONVERSATIONS = 25
TURNS = 4
PYTHON = [sys.executable, "-IS", "-c", "pass"]
# How many times that start a hook may cost, at the median.
MOST = {"before a tool": 1.5, "prompt": 2.2}
# Linux shares the cores between sessions, and each agent's terminal is one, as is the daemon.
OWN_SESSION = {"start_new_session": True}


class Agent:
    """Runs the command that `cairn setup claude` installs, in a shell, and keeps its times."""

    def __init__(self, daemon, root, seed):
        self.daemon, self.root, self.chance = daemon, root, random.Random(seed)
        self.times = defaultdict(list)
        self.injected_bytes = 0
        self.session = None
        self._hook_command = AgentSettings(HOOKED["claude"], daemon.places).hook_command
        self._options = {"env": daemon.environment, "capture_output": True, "check": True}
        self._options |= OWN_SESSION

    def hook(self, label, event, **fields):
        payload = {"hook_event_name": event, "session_id": self.session, "cwd": self.root} | fields
        began = time.perf_counter()
        done = subprocess.run(
            self._hook_command, shell=True, input=json.dumps(payload).encode(), **self._options
        )
        self.times[label].append((time.perf_counter() - began) * 1000)
        output = json.loads(done.stdout or "{}").get("hookSpecificOutput", {})
        text = output.get("additionalContext", "")
        self.injected_bytes += len(text.encode())
        return text

    def python(self):
        self.times["Python"].append(milliseconds(subprocess.run, PYTHON, **self._options))

    def start(self):
        self.session = str(uuid.uuid4())
        return self.hook("start", "SessionStart", source="startup")

    def tool(self, label, name, arguments, effect=lambda: None):
        call = {"tool_name": name, "tool_input": arguments, "tool_use_id": str(uuid.uuid4())}
        self.hook("before a tool", "PreToolUse", **call)
        effect()
        return self.hook(f"after {label}", "PostToolUse", **call)

    def turn(self, prompt, file, pause=lambda: None):
        """Returns what it was told of its edit."""

        def edit():
            with open(file, "r+") as code:
                lines = code.readlines()
                lines[self.chance.randrange(len(lines))] = f"edited = {self.chance.random()}\n"
                code.seek(0)
                code.writelines(lines)
                code.truncate()

        self.python()
        self.hook("prompt", "UserPromptSubmit", prompt=prompt)
        pause()
        self.tool("a read", "Read", {"file_path": file})
        pause()
        told = self.tool("an edit", "Edit", {"file_path": file}, edit)
        pause()
        self.tool("a command", "Bash", {"command": "pytest -q tests | tail"})
        self.hook("stop", "Stop")
        self.python()
        return told


def report_times(report, times, most_at_p99=None, most_starts_at_p99=None):
    """The limits are in milliseconds, and in times Python's start."""
    python = times.pop("Python")
    every = [each for own in times.values() for each in own]
    for label, own in (*times.items(), ("Python's start", python)):
        remark = f"p99 {percentile(own, 0.99):.0f} ms, of {len(own)}"
        report.figure(f"{label.capitalize()}, p50", median(own), "ms", remark=remark)
    for label, most in MOST.items():
        own = median(times[label])
        report.compare(f"Hook, {label}, p50", own, "Python", median(python), "ms", 1 / most)
    report.figure("Any hook, p50", median(every), "ms")
    report.figure("Any hook, p99", percentile(every, 0.99), "ms", at_most=most_at_p99)
    starts = percentile(every, 0.99) / median(python)
    report.figure("The same against Python's start", starts, "times", at_most=most_starts_at_p99)
    report.figure("The slowest hook", max(every), "ms", at_most=1800)


def measure(report):
    with scratch() as folder, running_daemon() as daemon:
        corpus = Corpus(folder / "project", RECORDS)
        client = daemon.client(timeout=None)
        rule = {"effect": "deny", "tool_pattern": "*", "path_pattern": ".env"}
        client.permissions.add(root=corpus.root, preset="coding", **rule)
        client.memory.sync(root=corpus.root)
        first = milliseconds(client.hooks.brief, root=corpus.root)
        report.figure("The first check of every source", first, "ms")
        agent, notices = Agent(daemon, corpus.root, 1), 0
        for _ in range(CONVERSATIONS):
            assert "Decisions:" in agent.start()
            for _ in range(TURNS):
                file = f"{corpus.root}/src/module_{agent.chance.randrange(MODULES)}.py"
                notices += "This change made" in agent.turn(corpus.queries.pop(), file)
        assert notices > CONVERSATIONS * TURNS / 2
        report_times(report, agent.times, most_at_p99=150)
        report.figure("The daemon's memory afterwards", megabytes(daemon.process.pid), "MB")
