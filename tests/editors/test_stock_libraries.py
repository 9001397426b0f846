"""Runs the manual's examples for plugin authors."""

import subprocess
from pathlib import Path

import pytest

from support.programs import needs, with_cairn_on_path

HERE = Path(__file__).parent
EXAMPLES = HERE.parent.parent / "docs" / "examples"
ANSWERS = [
    "claim: The retry delay doubles — up to 30 s, café 😀.",
    "claim: Jitter spreads the herd.",
    "error: -32001 not_found",
]
EVENT = ["subscribed", "added: records/größe.md"]


@pytest.fixture
def run_example(daemon, project, record):
    def run(name, *command):
        extras = {"NODE_PATH": str(HERE / "node_modules"), "LC_ALL": "C.UTF-8"}
        process = subprocess.Popen(
            [*command, EXAMPLES / name],
            cwd=project.path,
            env=with_cairn_on_path(daemon.environment) | extras,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        lines = []
        try:
            for line in process.stdout:
                lines.append(line.rstrip("\n"))
                if line == "subscribed\n":
                    project.record("größe.md", "# Sizes\n")
            assert process.wait(30) == 0, lines
        finally:
            process.kill()
            process.communicate()
        return lines

    return run


@needs("node")
@pytest.mark.skipif(
    not (HERE / "node_modules" / "vscode-jsonrpc").is_dir(),
    reason="needs `npm install --prefix tests/editors --no-package-lock`",
)
def test_vscode_jsonrpc_asks_fails_cancels_and_is_notified(run_example, ask_approval):
    ask_approval()
    assert run_example("plugin.js", "node") == [*ANSWERS, "error: -32800 cancelled", *EVENT]


@needs("emacs")
def test_emacs_jsonrpc_asks_fails_and_is_notified(run_example):
    assert run_example("plugin.el", "emacs", "-Q", "--batch", "-l") == [*ANSWERS, *EVENT]


@needs("socat", "jq")
def test_a_shell_asks_and_fails(run_example):
    assert run_example("plugin.sh", "sh") == ANSWERS
