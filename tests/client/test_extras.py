"""An optional part that is not installed says how to get it."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("extra", "module", "command"),
    [
        ("mcp", "mcp", ["mcp"]),
        ("lsp", "pygls", ["lsp"]),
        ("lsp", "pygls", ["lsp", "--check"]),  # VS Code shows this, and starts no server.
        ("semantic", "onnxruntime", ["setup", "semantic", "--yes"]),
    ],
)
def test_the_advice_is_one_line_and_names_no_index_package(daemon, extra, module, command):
    hidden = f"import sys; sys.modules['{module}'] = None; from cairn_client.cli import main"
    done = subprocess.run(
        [sys.executable, "-c", f"{hidden}; sys.exit(main())", *command],
        env=daemon.environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    [advice] = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert advice.endswith(f"`pip install '.[{extra}]'`")
