"""Plays the next turn of its script, in the output format of the agent CLI it is named for."""

import json
import os
import subprocess
import sys
from pathlib import Path

me, *argv = sys.argv
me = Path(me)
version = os.getenv("STAND_IN_VERSION", "2.1.276")
if argv == ["--version"]:
    print(f"{version} (Claude Code)")
    sys.exit()
prompt = Path(argv[argv.index("-f") + 1]).read_text() if "-f" in argv else sys.stdin.read()
number = len(me.with_suffix(".calls").read_text().splitlines())
variables = {name: value for name, value in os.environ.items() if name.startswith("CAIRN_")}
with me.with_suffix(".calls").open("a") as calls:
    print(json.dumps({"argv": argv, "prompt": prompt, "env": variables}), file=calls)

turn = json.loads(me.with_suffix(".turns").read_text())[number]
subprocess.run(["sh", "-c", turn.get("run", "")], check=True, stdout=sys.stderr)
reply = turn["reply"]
if me.name in ("claude", "droid"):
    result = {"type": "result", "subtype": "success", "is_error": turn.get("error", False)}
    result |= {"result": reply, "session_id": f"session-{number}"}
    result |= {"usage": {"input_tokens": 1000, "output_tokens": 200}}
    # Newer versions count the turns that they resumed too.
    costs = me.with_suffix(".costs")
    totals = json.loads(costs.read_text()) if costs.exists() else {}
    is_running = "--resume" in argv and version != "2.1.276"
    cost = 0.25 + (totals[argv[argv.index("--resume") + 1]] if is_running else 0)
    costs.write_text(json.dumps(totals | {result["session_id"]: cost}))
    print(json.dumps(result | ({"total_cost_usd": cost} if me.name == "claude" else {})))
elif me.name == "codex":
    usage = {"input_tokens": 1000 * (number + 1), "output_tokens": 200 * (number + 1)}
    for line in (
        {"type": "thread.started", "thread_id": "thread-0"},
        {"type": "item.completed", "item": {"type": "command_execution", "command": "ls"}},
        {"type": "item.completed", "item": {"type": "agent_message", "text": reply}},
        {"type": "turn.completed", "usage": usage},
    ):
        print(json.dumps(line))
else:
    print(reply)
sys.exit(turn.get("exit", 0))
