"""One run of an agent client. You supply `model(messages)` and `execute(call)`."""

import json
import os

from cairn_client import Client


def permitted(cairn, root, run_id, call):
    approval = cairn.approvals.request(
        root=root,
        preset="coding",
        run_id=run_id,
        tool=call["tool"],
        path=call.get("path"),
        command=call.get("command"),
    )
    while approval["status"] == "pending":
        approval = cairn.approvals.wait(id=approval["id"])
    return approval["status"] == "allowed"


def answer(root, question, model, execute):
    with Client() as cairn:
        talk = cairn.conversations.create(title=question[:80], workspace_root=root)["id"]
        cairn.messages.append(conversation_id=talk, role="user", content=question)
        run_id = cairn.agent_runs.create(
            model="my-model",
            mode="semi_autonomous",
            conversation_id=talk,
            limit_micro_usd=500_000,
            owner_pid=os.getpid(),
        )["id"]
        context = [question]
        while True:
            turn = model(context)
            step = cairn.agent_steps.append(
                run_id=run_id, kind="model_turn", cost_micro_usd=turn["cost"]
            )
            if turn["text"]:
                cairn.messages.append(conversation_id=talk, role="assistant", content=turn["text"])
            if step["run_status"] != "running":
                return step["run_status"]
            if not turn["calls"]:
                return cairn.agent_runs.finish(id=run_id, final_content=turn["text"])["status"]
            for call in turn["calls"]:
                allowed = permitted(cairn, root, run_id, call)
                context.append(execute(call) if allowed else "Not permitted.")
                cairn.agent_steps.append(
                    run_id=run_id,
                    kind="tool_call",
                    tool_name=call["tool"],
                    arguments=json.dumps(call),
                    observation=context[-1],
                    status="succeeded" if allowed else "denied",
                )
