"""A working day: 8 agents in 8 worktrees of 100,000 files and 2,000 records, with everything on."""

import re
import subprocess
import time
import uuid
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import psutil

from benchmarks.hooks import OWN_SESSION, Agent, report_times
from benchmarks.monorepo import BRANCH_FUNCTIONS, RECORDS, Monorepo, Prose, cited_by
from benchmarks.rig import (
    median,
    megabytes,
    memory_samples,
    milliseconds,
    scratch,
)
from support import model
from support.daemon import DaemonProcess
from support.transcripts import claude_line, json_lines, text_block

AGENTS = 8
WORK_SECONDS = 150
# The model's time before each tool call. A user takes twice as long over a prompt.
PAUSE_SECONDS = (1, 4)
TURNS_PER_CONVERSATION = 3
REST_SECONDS = 30
NEW_FOLDERS = 20
# What ends after minutes without use does so sooner, though never between two prompts.
SHORTER_WAITS = {"MODEL_IDLE_SECONDS": 30, "RELEASE_SECONDS": 30}
SHORTFALLS = {
    "past_deadline": "Hooks that reached their deadline",
    "index_behind": "Hooks answered before the index was current",
    "sources_unchecked": "Hooks answered before every source was checked",
    "still_searching": "Hooks that left a notice to a later one",
    "without_model": "Prompts matched by words alone",
}

EXPECTED = {
    "edits": "Edits told at once of the record they made stale",
    "renames": "Edits that rename cited code, told at once",
    "turns": "Edits of either kind, told within the turn",
    "switches": "Branch switches told of stale records",
    "notices": "Records named in notices that were made stale",
    "briefs": "Starts that got a brief",
    "prompts": "Prompts that got the record they ask about",
    "reads": "Reads that got claims about the file",
}


class Developer(Agent):
    """An agent in a worktree of its own, which writes a transcript as Claude Code does."""

    def __init__(self, daemon, tree, number, transcripts):
        super().__init__(daemon, tree.root, number)
        self.tree, self.words, self.transcripts = tree, Prose(number), transcripts
        self.branches = [f"work-{number}", f"feature-{number}"]
        # Each record is made stale once, so it is known which notice is due.
        self.untouched = [*range(BRANCH_FUNCTIONS, RECORDS)]
        self.chance.shuffle(self.untouched)
        self.moved, self.noticed = set(), set()
        self.edited = {cited_by(number).record_id for number in range(BRANCH_FUNCTIONS)}
        self.due, self.told = Counter(), Counter()
        self.turns, self.prompts = number, 0

    def work(self, seconds):
        """Returns for how long, since the last turn is finished."""
        began = time.monotonic()
        time.sleep(self.chance.uniform(0, 10))
        while time.monotonic() < began + seconds:
            if not self.prompts % TURNS_PER_CONVERSATION:
                self._expect("briefs", "Decisions:" in self.start())
            self._turn()
        return time.monotonic() - began

    def hook(self, label, event, **fields):
        text = super().hook(label, event, **fields)
        for notice in re.findall("This change made.*?</cairn-memory>", text, re.DOTALL):
            for record_id in re.findall(r"^- (\S+)", notice, re.MULTILINE):
                self._expect("notices", record_id in self.edited)
                self.noticed.add(record_id)
        return text

    def _turn(self):
        self.turns += 1
        self.prompts += 1
        first, second = self._next_function(), self._next_function()
        self._pause(2)
        record = (self.tree.records / f"{first.record_id}.md").read_text()
        prompt = f"Is it still true that {record.split('**: ')[1].split('. (')[0]}?"
        self._log("user", prompt)
        self._expect(
            "prompts", first.record_id in self.hook("prompt", "UserPromptSubmit", prompt=prompt)
        )
        self._command("grep -rn weigh_ packages/p1 | head")
        self._read(first)
        if self.turns % 2:
            self._edit(first, first.line, "    total = sum(items)\n")
        else:  # Now the cited code could be in any other file.
            self._edit(first, f"def {first.name}(", f"def renamed_{self.turns}(", "renames")
        self._read(second)
        self._edit(second, second.line, "    total = max(items)\n")
        self._command("make test", self._build)
        if self.turns % 4 == 0:
            self._move(self._next_function().path)
        elif self.turns % 2:
            self._switch()
        for cited in (first, second):
            self._expect("turns", cited.record_id in self.noticed)
        self._log("assistant", text_block(self.words(80)))
        self.hook("stop", "Stop")

    def _next_function(self):
        while (cited := cited_by(self.untouched.pop())).path in self.moved:
            pass
        return cited

    def _read(self, cited):
        told = self._tool("a read", "Read", {"file_path": f"{self.root}/{cited.path}"})
        self._expect("reads", f"About {cited.path}" in told)

    def _edit(self, cited, old, new, kind="edits"):
        file = self.tree.path / cited.path
        code = file.read_text()
        assert old in code
        arguments = {"file_path": str(file), "old_string": old, "new_string": new}
        self.edited.add(cited.record_id)
        self._tool("an edit", "Edit", arguments, lambda: file.write_text(code.replace(old, new)))
        self._expect(kind, cited.record_id in self.noticed)

    def _command(self, command, effect=lambda: None, label="a command"):
        self._tool(label, "Bash", {"command": command}, effect)

    def _build(self):
        for part in range(20):
            self.tree.write(f"build/run{self.turns}/part{part}/report.md", self.words(50))

    def _move(self, path):
        """Its records stay true, as the code is only elsewhere."""
        self.moved.add(path)
        command = ("mv", path, path.replace("module_", "moved_"))
        self._command(
            " ".join(["git", *command]), lambda: self.tree.git(*command, **OWN_SESSION), "a git mv"
        )

    def _switch(self):
        def switch():
            self.tree.git("commit", "--all", "--message", "Work", **OWN_SESSION)
            self.tree.git("switch", self.branches[0], **OWN_SESSION)

        self.branches.reverse()
        command = f"git commit -am Work && git switch {self.branches[0]}"
        told = self._tool("a branch switch", "Bash", {"command": command}, switch)
        # On either branch, code differs that is intact on the other.
        self._expect("switches", "This change made" in told)

    def _tool(self, label, name, arguments, effect=lambda: None):
        self._pause()
        call = str(uuid.uuid4())
        self._log("assistant", [{"type": "tool_use", "id": call, "name": name, "input": arguments}])
        told = self.tool(label, name, arguments, effect)
        self._log(
            "user", [{"type": "tool_result", "tool_use_id": call, "content": self.words(300)}]
        )
        return told

    def _pause(self, times=1):
        half = times * self.chance.uniform(*PAUSE_SECONDS) / 2
        time.sleep(half)
        self.python()
        time.sleep(half)

    def _expect(self, what, has_happened):
        self.due[what] += 1
        self.told[what] += has_happened

    def _log(self, role, content):
        line = claude_line(self.session, str(uuid.uuid4()), role, content, cwd=self.root)
        with open(self.transcripts / f"{self.session}.jsonl", "a") as transcript:
            transcript.write(json_lines(line))


def measure(report):
    if not model.FOLDER.is_dir():
        print(f"Not measured: {model.ABSENT}.")
        return
    with scratch() as folder, closing(DaemonProcess(folder / "home")) as daemon:
        daemon.start_probed(SHORTER_WAITS, stderr=subprocess.DEVNULL, **OWN_SESSION)
        repository = Monorepo(folder / "main")
        client = set_up(daemon, repository.project.root, folder / "transcripts")
        with ThreadPoolExecutor(1) as thread:  # The model reads the records meanwhile.
            vectors = thread.submit(client.memory.sync, root=repository.project.root, vectors=True)
            trees = [repository.worktree(folder / f"tree{n}", n) for n in range(AGENTS)]
            vectors.result()
        agents = [
            Developer(daemon, tree, n, folder / "transcripts") for n, tree in enumerate(trees)
        ]
        arrive(report, daemon, trees)
        work(report, daemon, agents)
        rest(report, daemon, trees[0])


def set_up(daemon, root, transcripts):
    client = daemon.client(timeout=None)
    model.turn_on(daemon)
    transcripts.mkdir()
    client.imports.follow(path=str(transcripts))
    rule = {"effect": "deny", "tool_pattern": "*", "path_pattern": ".env"}
    client.permissions.add(root=root, preset="coding", **rule)
    return client


def arrive(report, daemon, trees):
    """The first hook in each new worktree, which has to be indexed and checked."""
    client, first, ready = daemon.client(timeout=None), [], []
    for tree in trees:
        began, agent = time.perf_counter(), Agent(daemon, tree.root, 0)
        told = agent.start()
        first += agent.times["start"]
        assert "none is stale" in client.hooks.brief(root=tree.root)["text"]
        ready.append(time.perf_counter() - began)
        told += agent.hook("prompt", "UserPromptSubmit", prompt="Hello")
        assert "Decisions:" in told
        client.memory.sync(root=tree.root, vectors=True)
    report.figure("The first hook in a new worktree, at most", max(first), "ms", at_most=1800)
    report.figure("Until it is indexed and checked, p50", median(ready), "s")


def work(report, daemon, agents):
    client = daemon.client()
    counts, spent, began = (
        client.daemon.status()["hooks"],
        _cpu_with_children(daemon),
        time.monotonic(),
    )
    own = _own_cpu(daemon)
    with memory_samples(daemon.process.pid, 1) as samples, ThreadPoolExecutor(AGENTS) as threads:
        hours = sum(threads.map(lambda agent: agent.work(WORK_SECONDS), agents)) / 3600
    seconds = time.monotonic() - began
    spent, own = _cpu_with_children(daemon) - spent, _own_cpu(daemon) - own
    counts = Counter(client.daemon.status()["hooks"]) - Counter(counts)
    times = defaultdict(list)
    for agent in agents:
        for label, its in agent.times.items():
            times[label] += its
    report_times(report, times, most_starts_at_p99=12)
    hooks = sum(map(len, times.values()))
    report.figure(
        "Hooks that the daemon did not answer", hooks - counts["answered"], f"of {hooks}", 0
    )
    for key, what in SHORTFALLS.items():
        report.figure(what, counts[key], "", at_most=0 if key == "past_deadline" else None)
    for kind, what in EXPECTED.items():
        told, due = (sum(getattr(a, side)[kind] for a in agents) for side in ("told", "due"))
        report.figure(what, 100 * told / max(due, 1), "%", remark=f"{told} of {due}")
    tokens = sum(agent.injected_bytes for agent in agents) / 4 / hours
    pace = (
        f"at {sum(len(a.times['before a tool']) for a in agents) / hours:,.0f} tool calls an hour"
    )
    report.figure("Tokens given to one agent", tokens, "an hour", remark=pace)
    alone = f"of a core; the daemon alone {100 * own / seconds:.1f}"
    report.figure("CPU at work, with children", 100 * spent / seconds, "%", remark=alone)
    peak = f"at most {max(samples):.0f}"
    report.figure("Memory at work, with children, p50", median(samples), "MB", remark=peak)
    followed = client.imports.following()["items"][0]
    assert (
        followed["files"] == len([*Path(followed["path"]).iterdir()]) and not followed["problems"]
    )


def rest(report, daemon, tree):
    time.sleep(max(SHORTER_WAITS.values()) + 5)
    children = psutil.Process(daemon.process.pid).children()
    report.figure("Child processes at rest", len(children), "", at_most=0)
    report.figure("CPU at rest", _percent_of_a_core(daemon, time.sleep, REST_SECONDS), "%", 0.2)
    report.figure("Memory at rest", megabytes(daemon.process.pid), "MB", at_most=85)

    def make_folders():
        for _ in range(NEW_FOLDERS):
            (tree.path / "build" / str(uuid.uuid4())).mkdir()
            time.sleep(1)

    busy = _percent_of_a_core(daemon, make_folders)
    report.figure("CPU with a mkdir a second in an ignored folder", busy, "%", at_most=0.2)


def _percent_of_a_core(daemon, meanwhile, *arguments):
    before = _cpu_with_children(daemon)
    seconds = milliseconds(meanwhile, *arguments) / 1000
    return 100 * (_cpu_with_children(daemon) - before) / seconds


def _own_cpu(daemon):
    """From Linux's clock for the process, since ticks are too coarse for an idle one."""
    return time.clock_gettime(~daemon.process.pid << 3 | 2)


def _cpu_with_children(daemon):
    """Also those that have ended."""
    process = psutil.Process(daemon.process.pid)
    seconds = _own_cpu(daemon) + sum(process.cpu_times()[2:4])
    for child in process.children():
        with suppress(psutil.Error):
            seconds += sum(child.cpu_times()[:4])
    return seconds
