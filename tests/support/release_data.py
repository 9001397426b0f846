"""Has the Cairn that is installed beside this Python write a sample of all that it stores.

Usage: python -m support.release_data FOLDER. test_released_data.py reads what FOLDER gets:

    cairn.db.gz     the database, with rows in every table
    project.export  a repository with records, as `git fast-export` writes it
    personal.json   the files of the personal and global memory, by their paths in the data folder
    export.json     an exported conversation
    answers.json    what the release answered when it was asked for all of this
"""

import gzip
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from cairn_client import Client
from support import model
from support.pipelines import StandIn, agent_phase, code_phase, pipeline, turn
from support.project import GIT_ENVIRONMENT, Project
from support.transcripts import claude_line, codex_line, codex_message, json_lines
from support.waiting import wait_until

# The database holds paths, so they lie in a place that says nothing about the machine.
SCRATCH = Path("/tmp/cairn-release")
ROOT = str(SCRATCH / "project")
DATA = str(SCRATCH / "data")
RETRIED_WRITE = {"title": "Review", "content": "Review this diff.", "idempotency_key": "once"}
LIST_METHODS = {
    "settings": {},
    "providers": {},
    "conversations": {},
    "messages": {"conversation_id": 1},
    "attachments": {"conversation_id": 1},
    "prompts": {},
    "permissions": {"root": ROOT},
    "agent_runs": {},
    "agent_steps": {"run_id": 1},
    "approvals": {},
    "tasks": {"root": ROOT},
    "debt": {"root": ROOT},
    "usage": {},
    "project_commands": {"root": ROOT},
    "runs": {"root": ROOT},
    "events": {"run_id": 1},
    "memory": {"root": ROOT},
}
# The rows that the release did not write, since only a crash or an upgrade leaves them.
RARE_ROWS = """
    INSERT INTO remaskings (finished_at) VALUES ('2026-01-02T03:04:05.000Z');
    INSERT INTO pending_deletions VALUES ('conversation', 3);
    INSERT INTO record_saves (checkout_id, steps, result) VALUES (1, '[]', 'null');
"""


def write_records(cairn, project):
    """One record for each verdict, named for it, and one that has been superseded."""
    code = "def delay(attempt):\n    return min(2**attempt, 30)  # café\n"
    cited = {state: f"src/{state}.py:1-2" for state in ("unchanged", "moved", "changed", "missing")}
    for state in cited:
        project.write(f"src/{state}.py", code.replace("delay", f"{state}_delay"))
    project.commit()
    cited |= {"symbol": "src/unchanged.py::unchanged_delay", "unverifiable": "https://example.com/"}
    for name, reference in cited.items():
        cairn.memory.create(
            root=ROOT,
            id=name,
            title=f"Retries back off: {name}",
            claims=[{"text": "The delay doubles, up to 30 s. Größe, 再試行."}],
            sources=[{"reference": reference}],
            tags=["http"],
            confidence=90,
            relations=[{"predicate": "supports", "target": "unchanged"}] * (name == "moved"),
        )
    cairn.memory.create(root=ROOT, id="old", title="Fixed delay", claims=[{"text": "It is 1 s."}])
    cairn.memory.supersede(root=ROOT, id="old", by="unchanged")
    project.record("broken.md", "---\nid: [\n---\n")
    project.record("note.md", "# Layout\n\nStart at `src/unchanged.py`.\n")
    project.write("src/moved.py", "import time\n\n" + code.replace("delay", "moved_delay"))
    project.write("src/changed.py", code.replace("delay", "changed_delay").replace("30", "60"))
    (project.path / "src/missing.py").unlink()
    project.commit()


def write_claims_and_instructions(cairn, project):
    """Each key that a record may have, and a record for each audience."""
    project.write("limits.py", "CAP = 30\n\ndef wait(n):\n    if n:\n        return min(n, CAP)\n")
    project.write("package.json", '{"scripts": {"build": "tsc"}}')
    project.commit()
    claim = {"text": "The wait is capped at 30 s.", "quotes": ["return min(n, CAP)"]}
    cited = ["limits.py::wait", "package.json::scripts.build"]
    cairn.memory.create(root=ROOT, id="quoted", title="Cap", claims=[claim], sources=cited)
    project.write("limits.py", (project.path / "limits.py").read_text().replace("30", "60"))
    cairn.memory.reaffirm(root=ROOT, id="quoted", overrule="The caller halves it.")
    rules = {"team": "Use pnpm", "personal": "Answer in German", "global": "Write tests first"}
    for audience, title in rules.items():
        cairn.memory.create(root=ROOT, id=audience, title=title, audience=audience, always=True)
    cairn.memory.create(root=ROOT, id="typed", title="Add types", always=True, paths=["*.py"])
    project.commit()


def write_instruction_files(cairn, project):
    """Without a memory, an agent is told of a dead line once. Then `init` adopts the file."""
    project.write("AGENTS.md", "Start at `src/start.py`.\n")
    project.write("src/start.py", "import os\n")
    project.commit()
    (project.path / "src/start.py").unlink()
    project.commit()
    start = {"agent": "codex", "conversation": "first", "moment": "start", "cwd": project.root}
    wait_until(lambda: "src/start.py" in str(cairn.hooks.handle(**start)))
    cairn.memory.init(root=project.root, find_notes=True)
    cairn.memory.unwatch(root=project.root)  # The tests restore only the other project.


def write_history(cairn):
    cairn.settings.set(key="editor.theme", value={"name": "Nuit d'été", "size": 1.5})
    cairn.providers.create(name="local", display_name="Local model")
    cairn.prompts.create(**RETRIED_WRITE)
    cairn.conversations.create(title="Why do retries back off?", root=ROOT)
    cairn.attachments.create(conversation_id=1, file_path="/notes/sent.txt", size=12)
    cairn.attachments.create(conversation_id=1, file_path="/notes/draft.txt")
    question = 'What does retryDelay do?\r\n\tIt\'s "slow" 🐢 再試行'
    cairn.messages.append(conversation_id=1, role="user", content=question, attachment_ids=[1])
    cairn.messages.append(
        conversation_id=1, role="assistant", content="It doubles.", provider_id=1, model_name="m-1"
    )
    cairn.conversations.create(title="An archived talk")
    cairn.conversations.update(id=2, status="archived")
    cairn.conversations.create(title="Half deleted")
    cairn.messages.append(conversation_id=3, role="user", content="Forget the okapi.")
    cairn.imports.begin(source="tool", source_id="session-1")
    staged = {"role": "user", "content": "Half imported", "created_at": "2026-01-02T03:04:05Z"}
    cairn.imports.append(id=1, offset=0, messages=[staged | {"source_id": "message-1"}])


def write_agent_work(cairn):
    rule = {"preset": "coding", "root": ROOT}
    cairn.permissions.add(**rule, tool_pattern="write_*", path_pattern="src/**", effect="ask")
    cairn.agent_runs.create(model="m-1", conversation_id=1, root=ROOT, limit_micro_usd=900_000)
    cairn.agent_steps.append(run_id=1, kind="model_turn", input_tokens=70, cost_micro_usd=1234)
    cairn.approvals.request(**rule, tool="write_file", path="src/moved.py", run_id=1)
    cairn.approvals.answer(id=1, effect="allow", scope="group")
    step = {"tool_name": "write_file", "arguments": "{}", "observation": "Written", "rule_id": 2}
    cairn.agent_steps.append(run_id=1, kind="tool_call", status="succeeded", **step)
    cairn.agent_runs.finish(id=1, final_content="Done.")
    cairn.tasks.create(title="Cap the delay", steps=["Read", "Edit"], root=ROOT, run_id=1)
    cairn.tasks.finish_step(id=1, result="Read it.")
    cairn.tasks.lock(id=1, holder="editor")
    cairn.debt.create(title="No jitter", location="src/moved.py:4", note="Later", root=ROOT)
    cairn.debt.import_(root=ROOT, findings=[{"message": "Too long", "rule": "E501"}])


def write_pipeline_run(cairn):
    cairn.project_commands.set(root=ROOT, name="test", argv=["true"])
    agent = {"name": "reader", "userPrompt": "{{request}} {{memory}}"}
    assert cairn.agents.save(agent=agent)["ok"]
    read = agent_phase("read", "reader", inputs=["request", "memory"], gates=["artifacts_exist"])
    assert cairn.pipelines.save(pipeline=pipeline(read, code_phase("test", ["true"])))["ok"]
    stand_in = StandIn(SCRATCH / "bin", "claude", [turn(summary="The delay doubles.")])
    # Through a link, since the run keeps the runner's command line.
    (SCRATCH / "venv").symlink_to(sys.prefix)
    command("run", "trial", "retries delay", "--agent-command", stand_in.path)
    assert cairn.pipelines.save(pipeline=pipeline(code_phase("test", ["true"]), id="short"))["ok"]
    command("run", "short", "twice")
    command("runs", "resume", "2", "--from", "test")
    runs = (1, 2)
    wait_until(lambda: all(p["ended_at"] for n in runs for p in cairn.runs.get(id=n)["processes"]))


def write_hooks(cairn):
    rule = {"preset": "coding", "root": ROOT, "effect": "deny", "tool_pattern": "execute_command"}
    cairn.permissions.add(**rule, command_pattern="git push *")
    command("setup", "semantic", "--model", model.FOLDER)
    cairn.memory.sync(root=ROOT, vectors=True)
    talk = {"agent": "claude", "conversation": "talk", "cwd": ROOT}
    cairn.hooks.handle(
        **talk, moment="after_tool", tool="Read", input={"file_path": "src/moved.py"}
    )
    cairn.hooks.handle(**talk, moment="before_tool", tool="Bash", input={"command": "git push -f"})
    wait_until(lambda: cairn.hooks.uses(root=ROOT, record_id="moved")["times_given"])
    cairn.agent_runs.finish(id=2)  # The hook's, which would otherwise end in a later test.


def write_followed_transcripts(cairn):
    edit = {"type": "tool_use", "id": "t", "name": "Edit", "input": {"file_path": f"{ROOT}/a.py"}}
    done = {"type": "tool_result", "tool_use_id": "t", "content": "Edited."}
    turns = [("user", "Add jitter"), ("assistant", [edit]), ("user", [done])]
    files = {
        "edit": [claude_line("edit", str(n), *each, cwd=ROOT) for n, each in enumerate(turns)],
        "rewound": [
            claude_line("rewound", "0", "user", "Never push to main, please.", cwd=ROOT),
            *(claude_line("rewound", n, "user", f"Try {n}", parentUuid="0") for n in "ab"),
        ],
        "deleted": [claude_line("deleted", "0", "user", "Forget the tapir")],
        "fork": [
            codex_line("session_meta", id="fork", forked_from_id="parent"),
            codex_message("user", "Try another way"),
        ],
    }
    (folder := SCRATCH / "transcripts").mkdir()
    for name, lines in files.items():
        (folder / f"{name}.jsonl").write_text(json_lines(*lines))
    cairn.imports.follow(path=str(folder), exclude=[str(SCRATCH / "private")])
    wait_until(lambda: cairn.imports.following()["items"][0]["files"] == len(files))
    [hit] = cairn.history.search(query="tapir", kind="message")["items"]
    cairn.conversations.delete(id=hit["conversation_id"])
    [said] = cairn.inbox.list(root=ROOT, kinds=["said"])["items"]
    cairn.inbox.decide(root=ROOT, id=said["id"], action="dismiss")


def command(*arguments):
    python = [SCRATCH / "venv/bin/python", "-m", "cairn_client"]
    subprocess.run([*python, *arguments], cwd=ROOT, stdin=subprocess.DEVNULL, check=True)


def questions(cairn):
    yield from ((f"{area}.list", params) for area, params in LIST_METHODS.items())
    for area in ("conversations", "agent_runs", "tasks", "runs"):
        yield f"{area}.get", {"id": 1}
    yield "runs.get", {"id": 2}
    yield "hooks.uses", {"root": ROOT, "record_id": "moved"}
    yield "history.search", {"query": "a.py", "activity": True}
    yield "memory.instructions", {"root": ROOT}
    yield "inbox.list", {"root": ROOT, "kinds": ["said"]}
    yield "pipelines.get", {"id": "trial"}
    yield "agents.get", {"name": "reader"}
    yield "runs.for_record", {"root": ROOT, "record_id": "unchanged"}
    for record in cairn.memory.list(root=ROOT)["items"]:
        yield "memory.get", {"root": ROOT, "id": record["id"]}


def main(folder):
    project = Project.create(Path(ROOT))
    with Client() as cairn:
        try:
            write_records(cairn, project)
            write_claims_and_instructions(cairn, project)
            write_history(cairn)
            write_agent_work(cairn)
            write_pipeline_run(cairn)
            write_hooks(cairn)
            write_followed_transcripts(cairn)
            write_instruction_files(cairn, Project.create(SCRATCH / "plain"))
            export = cairn.conversations.export(id=1)
            answers = [[*asked, cairn.call(*asked)] for asked in questions(cairn)]
        finally:
            cairn.daemon.shutdown()
        wait_until(lambda: not cairn.places.is_locked())
    database = Path(DATA, "cairn.db")
    with closing(sqlite3.connect(database, isolation_level=None)) as db:
        db.executescript(RARE_ROWS)
    for method, _, answer in answers:
        if method == "conversations.list":
            answer["items"] = [item for item in answer["items"] if item["id"] != 3]
    assert sys.prefix.encode() not in database.read_bytes()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "cairn.db.gz").write_bytes(gzip.compress(database.read_bytes(), mtime=0))
    history = subprocess.check_output(["git", "fast-export", "main"], cwd=ROOT)
    (folder / "project.export").write_bytes(history)
    records = sorted(Path(DATA, "memory").rglob("*.md"))
    personal = {str(path.relative_to(DATA)): path.read_text() for path in records}
    (folder / "personal.json").write_text(json.dumps(personal, indent=1) + "\n")
    (folder / "export.json").write_text(json.dumps(export, indent=1) + "\n")
    (folder / "answers.json").write_text("[\n" + ",\n".join(map(json.dumps, answers)) + "\n]\n")


if __name__ == "__main__":
    SCRATCH.mkdir()
    places = {"HOME": str(SCRATCH), "TMPDIR": str(SCRATCH), "CAIRN_HOME": DATA}
    os.environ.update(GIT_ENVIRONMENT | places)
    try:
        main(Path(sys.argv[1]).resolve())
    finally:
        shutil.rmtree(SCRATCH)
