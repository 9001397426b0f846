"""The inbox: its speed, and how many turns that state a lasting rule it and the reminder catch.

LABELS is a JSON file of path, line and label, of which `lasting` counts. The paths name Claude Code
transcripts at REVISION of the git directory REPOSITORY.
`make bench PARTS=inbox` times a long history.

    PYTHONPATH=tests .venv/bin/python -m benchmarks.turns LABELS REPOSITORY REVISION
"""

import json
import random
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from benchmarks.rig import Report, cpu_seconds, median, milliseconds, running_daemon, scratch
from cairn_agents.claude import AGENT
from cairn_agents.claude.transcript import Reader
from cairnd.hooks.reminder import WHAT_TO_DO
from cairnd.transcripts.model import Skipped
from support.project import Project
from support.transcripts import claude_line, json_lines

MESSAGES = 100_000
PER_CONVERSATION = 100
IMPORT_SECONDS = 1800
OPENINGS = ("", "", "", "can you", "why does", "no, don't", "please use", "always", "let's")


def lines_of(text):
    for number, line in enumerate(text.split("\n"), 1):
        with suppress(ValueError):
            yield number, json.loads(line)


def events_of(text):
    """The hooks that Claude Code runs for such a transcript, and its user's turns, by line."""
    reader, calls, has_ended = Reader(Skipped(), "", None), {}, False
    yield 0, None, {"moment": "start"}
    for number, line in lines_of(text):
        content = (line.get("message") or {}).get("content")
        blocks = content if isinstance(content, list) and not line.get("isSidechain") else []
        for block in blocks:
            if block["type"] == "tool_use":
                telling = {k: v for k, v in block["input"].items() if k in ("command", "file_path")}
                calls[block["id"]] = {"tool": block["name"], "input": telling}
            elif block["type"] == "tool_result" and (call := calls.get(block["tool_use_id"])):
                is_refused = str(block.get("content")).startswith("The user doesn't want to")
                named = call | {"call_id": block["tool_use_id"]}
                yield number, None, named | {"moment": "before_tool"}
                end = (
                    call | {"moment": "asking"} if is_refused else named | {"moment": "after_tool"}
                )
                if is_refused or re.match(AGENT.after_tools(), call["tool"]):
                    yield number, None, end
            if line["type"] == "assistant":
                has_ended = block["type"] == "text"
        if line["type"] == "user" and "[Request interrupted by user" in str(content)[:80]:
            has_ended = False
        for part in reader.take(number, line):
            if part.role != "user":
                continue
            # What is typed in answer to a tool call reaches no hook.
            if part.id.startswith("result:") or any(b["type"] == "tool_result" for b in blocks):
                yield number, part.text, None
                continue
            if has_ended:
                yield number, None, {"moment": "stop"}
            yield number, part.text, {"moment": "prompt", "prompt": part.text[:20_000]}
            has_ended = False


def score(report, labels, repository, revision):
    def read(path):
        command = ["git", "--git-dir", repository, "show", f"{revision}:{path}"]
        return subprocess.run(command, capture_output=True, check=True).stdout.decode()

    texts = {path: read(path) for path in labels}
    lasting = {(p, int(n)) for p, own in labels.items() for n in own if own[n] == "lasting"}
    turns, said, reminded = sum(map(len, labels.values())), {}, []
    with scratch() as folder, running_daemon() as daemon:
        project, cairn = Project.create(folder / "project"), daemon.client()
        project.record("start.md", "# Start\n")
        for path in sorted(texts, key=lambda p: re.findall(r'"timestamp":"(.*?)"', texts[p])[:1]):
            turn = None
            for number, text, event in events_of(texts[path]):
                if text:
                    said[turn := (path, number)] = text
                if event:
                    place = {"agent": "claude", "conversation": path, "cwd": project.root}
                    if WHAT_TO_DO in (cairn.hooks.handle(**place, **event)["context"] or ""):
                        reminded.append(turn)
            moved = re.sub(r'"cwd":"[^"]*"', f'"cwd":"{project.root}"', texts[path])
            (folder / f"{path.replace('/', '-')}.jsonl").write_text(moved, "utf-8")
        daemon.cli("import", *folder.glob("*.jsonl"), timeout=IMPORT_SECONDS)
        inbox = cairn.inbox.list(root=project.root, limit=turns // 5)
    offered = {item["text"][:200] for item in inbox["items"]}
    high = [turn for turn in lasting if said.get(turn, "")[:200] in offered]
    hits = lasting.intersection(reminded)
    print(f"{len(labels)} transcripts, {turns} turns, {len(lasting)} lasting")
    report.figure("reminders, per 100 turns", 100 * len(reminded) / turns, "", at_most=20)
    for what, found, target in (("reminded", hits, 40), ("in the inbox's first fifth", high, 45)):
        share = 100 * len(found) / len(lasting)
        remark = f"{len(found)}; target {target}: {'met' if share >= target else 'MISSED'}"
        report.figure(f"lasting turns {what}", share, "%", remark=remark)


def measure(report):
    """Half of the messages are the user's, nearly all differ, and they have a prose's words."""
    manual = " ".join(page.read_text("utf-8") for page in Path("docs").glob("*.md"))
    words, chance = re.findall(r"[A-Za-z]+", manual), random.Random(0)

    def text():
        count = min(int(chance.lognormvariate(2.8, 0.8)) + 1, 400)
        return " ".join([chance.choice(OPENINGS), *chance.choices(words, k=count)]).strip()

    with scratch() as folder, running_daemon() as daemon:
        project, cairn = Project.create(folder / "project"), daemon.client()
        project.record("start.md", "# Start\n")
        for session in map(str, range(MESSAGES // PER_CONVERSATION)):
            roles = enumerate(["user", "assistant"] * (PER_CONVERSATION // 2))
            lines = (
                claude_line(session, f"{session}-{at}", role, text(), cwd=project.root)
                for at, role in roles
            )
            (folder / f"{session}.jsonl").write_text(json_lines(*lines), "utf-8")
        daemon.cli("import", *folder.glob("*.jsonl"), timeout=IMPORT_SECONDS)
        began = cpu_seconds(daemon)
        times = [milliseconds(daemon.cli, "inbox", "--json", cwd=project.path) for _ in range(3)]
        report.figure(f"cairn inbox on {MESSAGES:,} messages", median(times), "ms", at_most=2000)
        report.figure("  of it, the daemon's CPU", (cpu_seconds(daemon) - began) / 3 * 1000, "ms")
        place = {"agent": "claude", "conversation": "new", "cwd": project.root}
        cairn.hooks.handle(**place, moment="start")
        times = [
            milliseconds(cairn.hooks.handle, **place, moment="prompt", prompt=text())
            for _ in range(500)
        ]
        report.figure("a prompt's hook in the daemon, median", median(times), "ms")


if __name__ == "__main__":
    if sys.argv[1:]:
        score(Report(), json.loads(Path(sys.argv[1]).read_bytes()), *sys.argv[2:])
    else:
        measure(Report())
