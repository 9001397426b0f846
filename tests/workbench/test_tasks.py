import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from cairn_client.errors import Conflict, InvalidParams, Limit
from support.waiting import wait_until


@pytest.fixture
def task(cairn):
    return cairn.tasks.create(title="Ship", steps=["build", "test", "tag"], max_steps=4)["id"]


def statuses(task):
    return task["status"], [step["status"] for step in task["steps"]]


def test_steps_advance_in_order_until_the_task_is_complete(cairn, task):
    with pytest.raises(Conflict, match="step 1 is due"):
        cairn.tasks.start_step(id=task, seq=2)
    started = cairn.tasks.start_step(id=task)
    assert statuses(started) == ("running", ["running", "pending", "pending"])
    with pytest.raises(Conflict, match="finish it first"):
        cairn.tasks.start_step(id=task)
    cairn.tasks.finish_step(id=task, result="built")
    cairn.tasks.finish_step(id=task, status="skipped")
    done = cairn.tasks.finish_step(id=task)
    assert statuses(done) == ("completed", ["completed", "skipped", "completed"])
    assert (done["current_step"], done["steps"][0]["result"]) == (3, "built")
    with pytest.raises(Conflict, match="has ended"):
        cairn.tasks.finish_step(id=task)


def test_a_failure_skips_the_rest(cairn, task):
    failed = cairn.tasks.finish_step(id=task, status="failed")
    assert statuses(failed) == ("failed", ["failed", "skipped", "skipped"])


def test_cancelling_keeps_what_was_done(cairn, task):
    cairn.tasks.finish_step(id=task)
    cancelled = cairn.tasks.cancel(id=task)
    assert statuses(cancelled) == ("cancelled", ["completed", "cancelled", "cancelled"])


def test_the_plan_can_change_within_max_steps(cairn, task):
    cairn.tasks.add_step(id=task, title="announce")
    with pytest.raises(Limit):
        cairn.tasks.add_step(id=task, title="rest")
    cairn.tasks.remove_step(id=task, seq=2)
    steps = cairn.tasks.rename_step(id=task, seq=2, title="sign")["steps"]
    assert [(one["seq"], one["title"]) for one in steps] == [
        (1, "build"),
        (2, "sign"),
        (3, "announce"),
    ]


def test_a_task_with_a_bad_step_is_not_created(cairn, project):
    for more in (
        {"steps": ["a", ""]},
        {"steps": ["a"] * 26},
        {"steps": ["a", "b"], "max_steps": 1},
    ):
        with pytest.raises(InvalidParams, match="steps"):
            cairn.tasks.create(title="Bad", root=project.root, **more)
    assert cairn.tasks.list(root=project.root)["items"] == []


def test_every_edit_of_a_locked_task_needs_the_token(cairn, task):
    token = cairn.tasks.lock(id=task, holder="editor")["token"]
    assert token not in str(cairn.tasks.get(id=task))
    edits = {
        "update": {"title": "New"},
        "add_step": {"title": "more"},
        "rename_step": {"seq": 4, "title": "less"},
        "remove_step": {"seq": 4},
        "start_step": {},
        "finish_step": {},
        "cancel": {},
        "delete": {},
    }
    with pytest.raises(Conflict, match="locked by 'editor'"):
        cairn.tasks.lock(id=task, holder="editor")
    for verb, params in edits.items():
        for wrong in ({}, {"token": "editor"}):
            with pytest.raises(Conflict, match="locked by 'editor'"):
                cairn.call(f"tasks.{verb}", {"id": task} | params | wrong)
        cairn.call(f"tasks.{verb}", {"id": task, "token": token} | params)


def test_an_expired_lock_can_be_taken_and_its_token_is_then_dead(cairn, task):
    old = cairn.tasks.lock(id=task, holder="a", ttl_seconds=600)["token"]
    cairn.tasks.renew_lock(id=task, token=old, ttl_seconds=1)
    wait_until(lambda: cairn.tasks.get(id=task)["lock"] is None)
    new = cairn.tasks.lock(id=task, holder="b")["token"]
    assert cairn.tasks.unlock(id=task, token=new)["lock"] is None
    with pytest.raises(Conflict, match="no longer holds"):
        cairn.tasks.finish_step(id=task, token=old)
    with pytest.raises(InvalidParams, match="ttl_seconds"):
        cairn.tasks.lock(id=task, holder="a", ttl_seconds=601)


def test_of_32_clients_racing_for_a_lock_one_wins(cairn, shared_daemon, task):
    start = threading.Barrier(32)

    def race(number):
        with shared_daemon.client() as client:
            client.tasks.get(id=task)
            start.wait()
            try:
                return client.tasks.lock(id=task, holder=f"client {number}")["holder"]
            except Conflict:
                return None

    with ThreadPoolExecutor(32) as pool:
        winners = list(filter(None, pool.map(race, range(32))))
    assert winners == [cairn.tasks.get(id=task)["lock"]["holder"]]


def test_a_failed_step_can_be_retried(daemon, cli):
    cairn = daemon.client()
    task = cairn.tasks.create(title="Release", steps=["Build", "Test", "Tag"])["id"]
    assert "no failed step" in cli("tasks", "retry-step", task, status=1).stderr
    cairn.tasks.finish_step(id=task)
    cairn.tasks.finish_step(id=task, status="failed", result="A flaky test")
    cli("tasks", "retry-step", task)
    assert [(step["status"], step["result"]) for step in cairn.tasks.get(id=task)["steps"]] == [
        ("completed", None),
        ("pending", "A flaky test"),
        ("pending", None),
    ]
    cairn.tasks.finish_step(id=task, seq=2)
    assert cairn.tasks.finish_step(id=task, seq=3)["status"] == "completed"
