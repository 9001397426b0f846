"""Transcripts that release 7d2a697 read only in part, and the database that it made of them.

Usage, with that release's Python: python -m support.release_transcripts FOLDER
"""

import gzip
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from support.transcripts import claude_line, codex_line, codex_message, json_lines, text_block

DATABASE = "imported.db.gz"
REFUSAL = "The user doesn't want to proceed. To tell you how to proceed, the user said:\n"


def write_transcripts(folder):
    def exchange(call, tool, arguments, result, **more):
        use = {"type": "tool_use", "id": call, "name": tool, "input": arguments}
        answer = {"type": "tool_result", "tool_use_id": call, "content": result, **more}
        return (
            claude_line("c", call, "assistant", [use]),
            claude_line("c", f"{call}-result", "user", [answer]),
        )

    claude = [
        claude_line("c", "1", "user", "Tidy up"),
        claude_line("c", "2", "assistant", text_block("Looking."), "r"),
        claude_line("c", "3", "assistant", text_block("It is messy."), "r"),
        {"type": "queue-operation", "operation": "enqueue", "content": "Spare the docs"},
        {"type": "queue-operation", "operation": "remove"},
        *exchange("4", "Bash", {"command": "make ocelot"}, f"{REFUSAL}Ask first", is_error=True),
        claude_line("c", "5", "assistant", text_block("I will.")),
        *exchange("6", "ExitPlanMode", {"plan": "Rename two"}, "User has approved your plan."),
        claude_line("c", "7", "user", "Go on\n<cairn-memory>A record</cairn-memory>"),
        claude_line("c", "8", "assistant", text_block("Done.")),
    ]
    codex = [
        codex_line("session_meta", id="x"),
        codex_message("user", "# Files mentioned by the user:\na\n## My request for Codex:\nTrim"),
        codex_message("assistant", "Trimmed."),
    ]
    folder.mkdir()
    for name, lines in {"claude.jsonl": claude, "codex.jsonl": codex}.items():
        timed = (one | {"timestamp": f"2025-06-02T09:00:{n:02}Z"} for n, one in enumerate(lines))
        (folder / name).write_text(json_lines(*timed))
    return folder


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(HOME=scratch, CAIRN_HOME=f"{scratch}/data")
        cairn = Path(sys.executable).with_name("cairn")
        try:
            subprocess.run([cairn, "import", write_transcripts(Path(scratch, "in"))], check=True)
        finally:
            subprocess.run([cairn, "stop"], check=True)
        database = Path(scratch, "data/cairn.db").read_bytes()
        assert sys.prefix.encode() not in database and scratch.encode() not in database
        Path(sys.argv[1], DATABASE).write_bytes(gzip.compress(database, mtime=0))
