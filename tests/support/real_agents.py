"""The real coding agents, offline.

An agent runs in a network namespace that has loopback alone, with an empty environment and a HOME
of its own, against a scripted model. Start Cairn's daemon first: the agent can reach its socket.

    agent = Codex(tmp_path / "agent")
    agent.script(agent.read("retry.py"), agent.say("Done."))
    agent.run("Look at retry.py", cwd=project.path)
    assert "def retry" in agent.requests[-1]
"""

import json
import os
import platform
import shlex
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from support import scripted_model
from support.skips import UNPRIVILEGED

PACKAGES = Path(__file__).parents[1] / "agents/node_modules"
PLATFORM = "linux-arm64" if platform.machine() == "aarch64" else "linux-x64"
MODEL_URL = f"http://127.0.0.1:{scripted_model.PORT}"


class RealAgent:
    name = ""
    # Always the tests' own copy, under PACKAGES.
    program = ""
    variables = ()
    subagent_options = ()

    def __init__(self, folder, variables=None):
        """Skips the test on a machine that cannot run the agent in this way."""
        if not ((PACKAGES / self.program).exists() and all(map(shutil.which, ("node", "ip")))):
            pytest.skip("needs node, ip, and `npm install --prefix tests/agents --ignore-scripts`")
        if not shutil.which("unshare") or subprocess.run(["unshare", "-n", "true"]).returncode:
            pytest.skip(f"{UNPRIVILEGED} make a network namespace")
        self.folder = folder
        self.home = folder / "home"
        (self.home / f".{self.name}").mkdir(parents=True)
        self.write_settings()
        self.script()
        # Put this folder first on a PATH, and the agent's name starts it in the same way.
        self.bin = folder / "bin"
        self.bin.mkdir()
        command = [
            *("unshare", "-n", "env", "-i", f"PATH={os.environ['PATH']}", f"HOME={self.home}"),
            *self.variables,
            *map("=".join, (variables or {}).items()),
            *(sys.executable, "-P", scripted_model.__file__, folder, PACKAGES / self.program),
        ]
        (self.bin / self.name).write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
        (self.bin / self.name).chmod(0o755)

    def script(self, *replies):
        """The model's next replies, one to a request, over any number of runs."""
        (self.folder / "script.json").write_text(json.dumps(replies))

    @property
    def requests(self):
        """What the model was sent so far, as one JSON text to a request."""
        return (self.folder / "requests.jsonl").read_text().splitlines()

    def run(self, prompt, cwd, *options):
        done = subprocess.run(
            [self.bin / self.name, *self.arguments(prompt, options)],
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=170,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done


class Codex(RealAgent):
    name, program = "codex", ".bin/codex"
    subagent_options = ("-c", "features.multi_agent_v2=true")

    def write_settings(self):
        (self.home / ".codex/config.toml").write_text(
            'model = "gpt-5.5"\nmodel_provider = "scripted"\ncheck_for_update_on_startup = false\n'
            "\n[analytics]\nenabled = false\n"
            '\n[model_providers.scripted]\nname = "scripted"\nwire_api = "responses"\n'
            f'base_url = "{MODEL_URL}/v1"\n'
        )

    def arguments(self, prompt, options):
        trust = "--dangerously-bypass-hook-trust"
        return ["exec", "--json", "--sandbox", "workspace-write", trust, *options, prompt]

    def say(self, text):
        content = [{"type": "output_text", "text": text}]
        return {"type": "message", "role": "assistant", "content": content}

    def call(self, tool, **arguments):
        return self._item("function_call", tool, arguments=json.dumps(arguments))

    def shell(self, command):
        return self.call("exec_command", cmd=command)

    def read(self, path):
        return self.shell(f"cat {shlex.quote(path)}")

    def write(self, path, text):
        return self._patch(f"*** Add File: {path}", *(f"+{line}" for line in text.splitlines()))

    def edit(self, path, old_line, new_line):
        return self._patch(f"*** Update File: {path}", "@@", f"-{old_line}", f"+{new_line}")

    def mcp(self, server, tool, **arguments):
        return [self.call(tool, **arguments) | {"namespace": f"mcp__{server}"}]

    def delegate(self, task, *replies):
        """The parent's replies that have a subagent give these."""
        (self.folder / "subagent").mkdir()
        (self.folder / "subagent/script.json").write_text(json.dumps(replies))
        calls = [
            self.call("spawn_agent", message=task, task_name="helper", fork_turns="all"),
            self.call("wait_agent", timeout_ms=120_000),
        ]
        return [call | {"namespace": "collaboration"} for call in calls]

    @property
    def subagent_requests(self):
        return (self.folder / "subagent/requests.jsonl").read_text().splitlines()

    def _patch(self, *lines):
        patch = "\n".join(["*** Begin Patch", *lines, "*** End Patch\n"])
        return self._item("custom_tool_call", "apply_patch", input=patch)

    def _item(self, kind, name, **fields):
        return {"type": kind, "name": name, "call_id": f"call_{uuid.uuid4().hex}", **fields}


class Gemini(RealAgent):
    name, program = "gemini", ".bin/gemini"
    variables = (f"GOOGLE_GEMINI_BASE_URL={MODEL_URL}", "GEMINI_API_KEY=scripted")

    def write_settings(self):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
        }
        (self.home / ".gemini/settings.json").write_text(json.dumps(settings, indent=2))

    def arguments(self, prompt, options):
        mode = ("--approval-mode", "auto_edit")
        return ["--skip-trust", *mode, "-m", "gemini-2.5-flash", *options, "-p", prompt]

    def say(self, text):
        return {"text": text}

    def call(self, tool, **arguments):
        return {"functionCall": {"name": tool, "args": arguments}}

    def shell(self, command):
        """It runs only with the options `--allowed-tools run_shell_command`."""
        return self.call("run_shell_command", command=command)

    def read(self, path):
        return self.call("read_file", file_path=path)

    def write(self, path, text):
        return self.call("write_file", file_path=path, content=text)

    def edit(self, path, old_line, new_line):
        change = {"old_string": old_line, "new_string": new_line, "instruction": "Change it."}
        return self.call("replace", file_path=path, **change)

    def mcp(self, server, tool, **arguments):
        return [self.call(f"mcp_{server}_{tool}", **arguments)]


class AnthropicAgent(RealAgent):
    """One that talks to its model by Anthropic's Messages API."""

    def write_settings(self):
        pass

    def say(self, text):
        return {"type": "text", "text": text}

    def call(self, tool, **arguments):
        call_id = f"toolu_{uuid.uuid4().hex}"
        return {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}

    def delegate(self, task, *replies):
        tool, arguments = self.subagent_call
        arguments = arguments | {"description": task, "prompt": task}
        self._delegation = self.call(tool) | {"input": arguments}
        return [self._delegation, *replies]

    @property
    def subagent_requests(self):
        task, call_id = self._delegation["input"]["prompt"], self._delegation["id"]
        return [each for each in self.requests if task in each and call_id not in each]


class Claude(AnthropicAgent):
    name, program = "claude", f"@anthropic-ai/claude-code-{PLATFORM}/claude"
    subagent_call = "Agent", {"subagent_type": "general-purpose", "run_in_background": False}
    variables = (
        *(f"ANTHROPIC_BASE_URL={MODEL_URL}", "ANTHROPIC_API_KEY=scripted"),
        *("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1"),
        "ENABLE_TOOL_SEARCH=true",  # As with its maker's own address.
        "CLAUDE_CODE_MCP_STARTUP_WAIT_MS=60000",  # A busy machine is slow to start a server.
    )

    def arguments(self, prompt, options):
        return ["--permission-mode", "acceptEdits", *options, "-p", prompt]

    def shell(self, command):
        return self.call("Bash", command=command)

    def read(self, path):
        return self.call("Read", file_path=path)

    def edit(self, path, old_line, new_line):
        return self.call("Edit", file_path=path, old_string=old_line, new_string=new_line)

    def mcp(self, server, tool, **arguments):
        return [self.call(f"mcp__{server}__{tool}", **arguments)]


class Copilot(AnthropicAgent):
    name, program = "copilot", f"@github/copilot-{PLATFORM}/copilot"
    subagent_call = "task", {"agent_type": "general-purpose", "name": "helper", "mode": "sync"}
    variables = (
        *(f"COPILOT_PROVIDER_BASE_URL={MODEL_URL}", "COPILOT_PROVIDER_TYPE=anthropic"),
        *("COPILOT_PROVIDER_API_KEY=scripted", "COPILOT_MODEL=claude-sonnet-4"),
        "COPILOT_OFFLINE=true",
    )

    def arguments(self, prompt, options):
        return ["--allow-tool", "write", "--no-auto-update", *options, "-p", prompt]

    def shell(self, command):
        return self.call("bash", command=command, description="Run it.")

    def read(self, path):
        return self.call("view", path=path)

    def edit(self, path, old_line, new_line):
        return self.call("edit", path=path, old_str=old_line, new_str=new_line)

    def mcp(self, server, tool, **arguments):
        return [self.call(f"{server}-{tool}", **arguments)]


class OpenCode(AnthropicAgent):
    name, program = "opencode", f"@opencode/cli-{PLATFORM}/bin/opencode"
    subagent_call = "subagent", {"agent": "general"}
    variables = (
        *("OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_AUTOUPDATE=1"),
        "npm_config_offline=true",
    )

    def write_settings(self):
        options = {"baseURL": f"{MODEL_URL}/v1", "apiKey": "scripted"}
        settings = {"model": "anthropic/claude-sonnet-4-5"}
        settings["provider"] = {"anthropic": {"options": options}}
        (self.home / ".config/opencode").mkdir(parents=True)
        (self.home / ".config/opencode/opencode.json").write_text(json.dumps(settings, indent=2))

    def arguments(self, prompt, options):
        return ["run", "--standalone", *options, prompt]

    def shell(self, command):
        return self.call("shell", command=command)

    def read(self, path):
        return self.call("read", path=path)

    def edit(self, path, old_line, new_line):
        return self.call("edit", path=path, oldString=old_line, newString=new_line)

    def mcp(self, server, tool, **arguments):
        return [self.call(f"{server}_{tool}", **arguments)]


each_real_agent = pytest.mark.parametrize("real_agent", [Codex, Gemini], ids=["codex", "gemini"])
