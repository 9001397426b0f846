"""`cairn lsp` ends quietly when the editor goes away."""

import json
import socket
import subprocess

import pytest

from support.daemon import SCRIPTS


def frame(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


INITIALIZE = frame(id=1, method="initialize", params={"capabilities": {}})


@pytest.mark.parametrize("when", ["before an answer", "with an answer unread", "during a request"])
def test_it_ends_quietly(stopped_daemon, project, when):
    project.record("a.md", "# A\n")
    file = {"uri": (project.records / "a.md").as_uri()}
    editor, stdio = socket.socketpair()  # As Neovim and VS Code connect a program.
    with subprocess.Popen(
        [SCRIPTS / "cairn", "lsp"],
        env=stopped_daemon.environment,
        stdin=stdio,
        stdout=stdio,
        stderr=subprocess.PIPE,
    ) as server:
        with editor, stdio:
            editor.sendall(INITIALIZE)
            if when != "before an answer":
                editor.recv(1)
            if when == "during a request":
                opened = file | {"languageId": "markdown", "version": 1, "text": "# A\n"}
                editor.sendall(
                    frame(method="textDocument/didOpen", params={"textDocument": opened})
                    + frame(id=2, method="textDocument/codeLens", params={"textDocument": file})
                )
        assert (server.communicate(timeout=60)[1].decode(), server.returncode) == ("", 0)
