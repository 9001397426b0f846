"""What each agent needs in order to start the bridge. This module works without the SDK."""

import json
import os
import shlex
import shutil
import sys
from importlib.util import find_spec
from typing import Any

from cairn_common.extras import needs_extra
from cairn_common.places import locate

SDK_ADVICE = needs_extra("MCP", "mcp")
FOR_AGENTS_MD = """\
## Memory
- Before you start, call `search_memory`; before you edit a file, `memory_for_file`.
- A STALE record cites code that has changed: read that code before you rely on it.
- `remember` decisions and hard-won facts, with sources. `supersede_memory` what is wrong."""


def has_sdk() -> bool:
    return find_spec("mcp") is not None


def configurations() -> dict[str, Any]:
    command = [*_launcher(), "mcp"]
    # An editor's own working directory need not be the project's.
    arguments = [*command[1:], "--root", "${workspaceFolder}"]
    server = {"cairn": {"type": "stdio", "command": command[0], "args": arguments}}
    return {
        "claude_code": f"claude mcp add cairn -- {shlex.join(command)}",
        "codex": f"codex mcp add cairn -- {shlex.join(command)}",
        "cursor": {"mcpServers": server},
        "vscode": {"servers": server},
        "agents_md": FOR_AGENTS_MD,
    }


def instructions() -> str:
    found = configurations()
    lines = [
        *([] if has_sdk() else [f"{SDK_ADVICE}."]),
        "`cairn setup claude` (or codex, gemini, cursor) installs this server, and hooks that",
        "bring memory to the agent unasked. To connect the server alone:",
        "",
        f"  Claude Code  {found['claude_code']}",
        f"  Codex        {found['codex']}",
        "  Cursor       in .cursor/mcp.json:",
        f"    {json.dumps(found['cursor'], ensure_ascii=False)}",
        "  VS Code      in .vscode/mcp.json:",
        f"    {json.dumps(found['vscode'], ensure_ascii=False)}",
        "",
        "And add to AGENTS.md or CLAUDE.md:",
        "",
        *(f"  {line}" for line in FOR_AGENTS_MD.splitlines()),
    ]
    return "\n".join(lines)


def program() -> list[str]:
    """This installation's `cairn`, without the help of PATH."""
    script = os.path.join(os.path.dirname(sys.executable), "cairn")
    return [script] if os.path.isfile(script) else [sys.executable, "-P", "-m", "cairn_client"]


def _launcher() -> list[str]:
    """A command for this installation and daemon that needs no inherited environment."""
    command = program()
    on_path = shutil.which("cairn")
    is_on_path = on_path is not None and os.path.realpath(on_path) == os.path.realpath(sys.argv[0])
    # An agent may be started where this virtual environment is not active.
    if is_on_path and not (sys.prefix != sys.base_prefix and [on_path] == command):
        command = ["cairn"]
    if os.environ.get("CAIRN_HOME") or os.environ.get("XDG_DATA_HOME"):
        return ["env", f"CAIRN_HOME={locate().home}", *command]
    return command
