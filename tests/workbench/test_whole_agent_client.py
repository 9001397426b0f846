"""An agent client's whole day, with a crash of the daemon in the middle."""

import runpy
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cairn_client.errors import Conflict
from support.waiting import wait_until


def test_an_agent_client_carries_on_after_a_crash(daemon, project):
    agent, person = daemon.client(), daemon.client()
    deny = person.permissions.add(
        root=project.root, preset="*", tool_pattern="*", path_pattern=".env", effect="deny"
    )["id"]

    talk = agent.conversations.create(title="Flaky parser", workspace_root=project.root)["id"]
    log = agent.attachments.create(conversation_id=talk, file_path=f"{project.root}/ci.log")["id"]
    agent.messages.append(
        conversation_id=talk, role="user", content="Why Mondays?", attachment_ids=[log]
    )
    task = agent.tasks.create(title="Fix it", steps=["find", "fix", "test"], conversation_id=talk)
    held = {"id": task["id"], "token": agent.tasks.lock(id=task["id"], holder="agent")["token"]}
    run = agent.agent_runs.create(
        model="m", mode="semi_autonomous", conversation_id=talk, limit_micro_usd=1000
    )["id"]

    def request(tool, path):
        return agent.approvals.request(
            root=project.root, preset="coding", run_id=run, tool=tool, path=path
        )

    agent.tasks.start_step(**held, run_id=run)
    agent.agent_steps.append(run_id=run, kind="model_turn", cost_micro_usd=600)
    check = agent.permissions.check(
        root=project.root,
        preset="coding",
        mode="semi_autonomous",
        tool="read_file",
        path="a/../.env",
    )
    assert (check["effect"], check["rule_id"], check["decided_by"]) == ("deny", deny, "rule")
    assert request("read_file", ".env")["status"] == "denied"
    assert request("read_file", "src/week.py")["status"] == "allowed"
    agent.tasks.finish_step(**held, result="ISO weeks start on Monday")
    approval = request("edit_file", "src/week.py")["id"]

    daemon.restart(signal.SIGKILL)

    [pending] = person.approvals.list(status="pending")["items"]
    person.approvals.answer(id=pending["id"], effect="allow", scope="group")
    assert agent.approvals.wait(id=approval)["status"] == "allowed"
    assert request("edit_file", "src/day.py")["status"] == "allowed"
    with pytest.raises(Conflict, match="locked by 'agent'"):
        person.tasks.cancel(id=task["id"])
    agent.agent_steps.append(
        run_id=run, kind="tool_call", tool_name="edit_file", status="succeeded"
    )
    last = agent.agent_steps.append(run_id=run, kind="model_turn", cost_micro_usd=600)
    assert (last["run_status"], last["run_spent_micro_usd"]) == ("spend_limit_exceeded", 1200)
    with pytest.raises(Conflict, match="has ended"):
        request("edit_file", "src/week.py")
    agent.tasks.finish_step(**held, status="failed", result="out of budget")
    agent.tasks.unlock(**held)
    agent.messages.append(conversation_id=talk, role="assistant", content="See isoWeekStart.")

    steps = person.agent_steps.list(run_id=run)["items"]
    assert [(step["seq"], step["kind"], step["decided_by"]) for step in steps] == [
        (1, "model_turn", None),
        (2, "approval", "rule"),
        (3, "approval", "system"),
        (4, "approval", "user"),
        (5, "approval", "user"),
        (6, "tool_call", None),
        (7, "model_turn", None),
    ]
    plan = person.tasks.get(id=task["id"])["steps"]
    assert [step["status"] for step in plan] == ["completed", "failed", "skipped"]
    question, answer = person.messages.list(conversation_id=talk)["items"]
    assert question["attachments"][0]["file_name"] == "ci.log"
    assert person.history.search(query="week", root=project.root)["items"][0]["id"] == answer["id"]
    assert person.usage.summary()["counts"] == {"agent_run": 1, "message": 2}

    person.conversations.delete(id=talk)
    for area in ("conversations", "agent_runs", "tasks", "approvals"):
        assert person.call(f"{area}.list")["items"] == []


def test_the_manuals_example_runs(daemon, client, project):
    example = runpy.run_path(Path(__file__).parents[2] / "docs/examples/agent_client.py")
    calls = [{"tool": "read_file", "path": "a.py"}, {"tool": "execute_command", "command": "ls"}]

    def model(context):
        is_first = len(context) == 1
        return {"cost": 10, "text": " ".join(context[1:]), "calls": calls if is_first else []}

    with ThreadPoolExecutor(1) as pool:
        ending = pool.submit(example["answer"], project.root, "Why?", model, lambda call: "Read.")
        [pending] = wait_until(lambda: client.approvals.list(status="pending")["items"])
        client.approvals.answer(id=pending["id"], effect="deny")
        assert ending.result() == "completed"
    assert pending["command"] == "ls"
    assert client.agent_runs.get(id=1)["final_content"] == "Read. Not permitted."
