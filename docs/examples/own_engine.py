"""Records a trace of work that another engine carries out."""

import os

from cairn_client import Client

pipeline = {
    "id": "deploy",
    "phases": [{"name": "push", "kind": "code", "command": {"builtin": "noop"}}],
}
with Client() as cairn:
    run = cairn.runs.start(root=os.getcwd(), pipeline=pipeline, request="Ship 1.4")["id"]
    cairn.phases.start(run_id=run, phase="push")
    event = {"type": "tool_call", "name": "upload", "phase": "push", "cost_micro_usd": 1200}
    cairn.events.append(run_id=run, events=[event])
    cairn.phases.finish(run_id=run, phase="push", status="success")
    print(cairn.runs.finish(id=run)["status"])  # the acceptance rule decides
