"""The CLI, hooks, MCP and LSP, on a small and a large memory, beside Python's start.

A branch has edited one line in each of a tenth of the cited files.
"""

import json
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from itertools import count

from benchmarks.corpus import LINES, MODULES, Corpus
from benchmarks.hooks import Agent
from benchmarks.rig import PYTHON, median, milliseconds, running_daemon, scratch
from support.daemon import SCRIPTS, request

SIZES = (100, 10_000)
REPEATS = 5
EDITED = "src/module_0.py"
# Each `{}` becomes a new number, so that no record repeats another.
COMMANDS = {
    "search": ["search", "retry delay {}"],
    "why": ["why", EDITED],
    "brief": ["brief"],
    "remember": ["remember", "Step {} is cached", "--source", "src/module_1.py:10-30"],
    "remember --always": ["remember", "--always", "Never skip check {}"],
    "remember --personal": ["remember", "--personal", "I keep port {} free"],
    "inbox": ["inbox"],
    "review": ["review", "--limit", "10"],
    "review --since": ["review", "--since", "main"],
    "check": ["check"],
    "status": ["status"],
}
TOOLS = {
    "search_memory": {"query": "retry delay {}"},
    "memory_for_file": {"path": EDITED},
    "remember": {"title": "Stage {} is slow"},
    "review_memory": {},
    "review_inbox": {},
}

_numbers = count()


class McpSession:
    """A JSON text on each line."""

    def __init__(self, process):
        self.input, self.output = process.stdin, process.stdout

    def ask(self, method, **params):
        self.send(request(method, **params))
        while "method" in (reply := self.receive()):
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def tell(self, method, **params):
        self.send({"jsonrpc": "2.0", "method": method, "params": params})

    def send(self, message):
        self.input.write(json.dumps(message).encode() + b"\n")
        self.input.flush()

    def receive(self):
        return json.loads(self.output.readline())


class LspSession(McpSession):
    """Headers before each JSON text."""

    def send(self, message):
        body = json.dumps(message).encode()
        self.input.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self.input.flush()

    def receive(self):
        headers = dict(line.split(b":", 1) for line in iter(self.output.readline, b"\r\n"))
        return json.loads(self.output.read(int(headers[b"Content-Length"])))


def measure(report):
    for size in SIZES:
        print(f"\n{size:,} records")
        with scratch() as folder, running_daemon() as daemon:
            project = _on_a_branch(folder / "project", size)
            daemon.client(timeout=None).memory.sync(root=project.root)
            _commands(report, daemon, project)
            _hooks(report, daemon, project)
            _mcp(report, daemon, project)
            _lsp(report, daemon, project)


def _on_a_branch(folder, size):
    project = Corpus(folder, size).project
    project.git("config", "gc.auto", "0")  # Or git packs the records while the calls are timed.
    project.commit()
    project.git("switch", "--create", "work")
    for module in range(0, MODULES, 10):
        file = project.path / f"src/module_{module}.py"
        lines = file.read_text().splitlines(keepends=True)
        lines[LINES // 2] = "edited = True\n"
        file.write_text("".join(lines))
    project.commit()
    return project


def _beside_python(report, what, call, repeats=REPEATS):
    own, python = [], []
    for _ in range(repeats):
        own.append(milliseconds(call))
        python.append(milliseconds(subprocess.run, PYTHON, check=True))
    remark = f"{median(own) / median(python):.1f} times Python's start"
    report.figure(what, median(own), "ms", remark=f"{remark}; the first {own[0]:,.0f} ms")


def _commands(report, daemon, project):
    for what, words in COMMANDS.items():

        def run(words=words):
            daemon.cli(*(word.format(next(_numbers)) for word in words), cwd=project.path)

        _beside_python(report, f"cairn {what}", run)


def _hooks(report, daemon, project):
    """By now the memory has standing instructions and personal records."""
    agent = Agent(daemon, project.root, 1)

    def correct():
        agent.hook("prompt", "UserPromptSubmit", prompt=f"No, never use port {next(_numbers)}")

    _beside_python(report, "Hook: a start, with the brief", agent.start)
    _beside_python(report, "Hook: a prompt that corrects the agent", correct)


@contextmanager
def _server(name, daemon, project):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [SCRIPTS / "cairn", name], cwd=project.path, env=daemon.environment, **pipes
    ) as process:
        yield process


def _mcp(report, daemon, project):
    @contextmanager
    def started():
        with _server("mcp", daemon, project) as process:
            session, client = McpSession(process), {"name": "benchmark", "version": "1"}
            session.ask(
                "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client
            )
            session.tell("notifications/initialized")
            session.ask("tools/list")
            yield session

    _start_up(report, "cairn mcp", started, "mcp.server")
    with started() as session:
        for tool, arguments in TOOLS.items():

            def call(tool=tool, arguments=arguments):
                filled = {name: text.format(next(_numbers)) for name, text in arguments.items()}
                assert not session.ask("tools/call", name=tool, arguments=filled)["isError"]

            _beside_python(report, f"MCP {tool}", call)


def _lsp(report, daemon, project):
    @contextmanager
    def started():
        with _server("lsp", daemon, project) as process:
            session = LspSession(process)
            session.ask("initialize", capabilities={}, rootUri=project.path.as_uri())
            session.tell("initialized")
            yield session

    _start_up(report, "cairn lsp", started, "pygls.lsp.server")
    edited = (project.path / f"src/module_{module}.py" for module in range(0, MODULES, 10))
    with started() as session:

        def open_file():
            file = next(edited)
            name = {"uri": file.as_uri()}
            text = {"languageId": "python", "version": 1, "text": file.read_text()}
            session.tell("textDocument/didOpen", textDocument=name | text)
            session.ask("textDocument/codeLens", textDocument=name)

        _beside_python(report, "LSP: open an edited file, to its lenses", open_file)


def _start_up(report, what, started, library):
    own, bare = [], []
    for _ in range(3):
        with ExitStack() as stack:
            own.append(milliseconds(stack.enter_context, started()))
        command = [sys.executable, "-c", f"import os, {library}; os._exit(0)"]
        bare.append(milliseconds(subprocess.run, command, check=True))
    remark = f"{median(own) / median(bare):.2f} times a bare `import {library}`"
    report.figure(f"{what}, until it serves", median(own), "ms", remark=remark)
