"""`python -m cairnd.reference`, run at the top of the repository, rewrites the generated files."""

import asyncio
import subprocess
import sys
from pathlib import Path

from cairnd.app import FEATURES
from cairnd.feature.openrpc import describe
from cairnd.reference.api_pages import errors_page, feature_page, tools_page
from cairnd.reference.cli_page import command_line_page
from cairnd.reference.typed_client import typed_module, writes_in_lua, writes_module


def _of_the_api() -> dict[str, str]:
    api = describe(FEATURES)
    return {
        **{f"docs/api/{feature.name}.md": feature_page(api, feature) for feature in FEATURES},
        "docs/api/errors.md": errors_page(),
        "client/cairn_client/api/__init__.py": _formatted(writes_module(api)),
        "client/cairn_client/api/typed.py": _formatted(typed_module(api)),
        "client/nvim/lua/cairn/writes.lua": writes_in_lua(api),
    }


def _of_the_client() -> dict[str, str]:
    """Call it once the client's types are written, since the commands and the tools import them."""
    from cairn_client.mcp_bridge.server import bridge_for

    return {
        "docs/cli.md": command_line_page(),
        "docs/api/mcp.md": tools_page(asyncio.run(bridge_for(".").list_tools())),
    }


def generated_files() -> dict[str, str]:
    """The text of each, by its path in the repository."""
    return _of_the_api() | _of_the_client()


def _formatted(source: str) -> str:
    command = [sys.executable, "-m", "ruff", "format", "--line-length=100", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout


if __name__ == "__main__":
    for files in (_of_the_api, _of_the_client):
        for name, text in files().items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(text, "utf-8")
