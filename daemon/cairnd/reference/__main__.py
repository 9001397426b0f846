"""`python -m cairnd.reference`, run at the top of the repository, rewrites the generated files."""

import subprocess
import sys
from pathlib import Path

from cairnd.app import FEATURES
from cairnd.feature.openrpc import describe
from cairnd.reference.api_pages import errors_page, feature_page
from cairnd.reference.cli_page import command_line_page
from cairnd.reference.typed_client import typed_module, writes_in_lua, writes_module

CLI_PAGE = "docs/cli.md"


def _of_the_api() -> dict[str, str]:
    api = describe(FEATURES)
    return {
        **{f"docs/api/{feature.name}.md": feature_page(api, feature) for feature in FEATURES},
        "docs/api/errors.md": errors_page(),
        "client/cairn_client/api/__init__.py": _formatted(writes_module(api)),
        "client/cairn_client/api/typed.py": _formatted(typed_module(api)),
        "client/nvim/lua/cairn/writes.lua": writes_in_lua(api),
    }


def generated_files() -> dict[str, str]:
    """The text of each, by its path in the repository."""
    return _of_the_api() | {CLI_PAGE: command_line_page()}


def _formatted(source: str) -> str:
    command = [sys.executable, "-m", "ruff", "format", "--line-length=100", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout


if __name__ == "__main__":
    for name, text in _of_the_api().items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text, "utf-8")
    # Last, because the commands import the types that were just written.
    Path(CLI_PAGE).write_text(command_line_page(), "utf-8")
