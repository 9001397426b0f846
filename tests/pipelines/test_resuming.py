"""A run goes on after a setback: `runs diff` and `runs resume`."""

import json
import sqlite3
from pathlib import Path

import pytest

from support.daemon import SCRIPTS
from support.pipelines import (
    COMMIT,
    agent_phase,
    attempts,
    code_phase,
    engineer_phase,
    pipeline,
    shell,
    turn,
)
from support.waiting import wait_until

TOKEN = "ghp_" + "a1B2c3D4e5" * 4
PLAN = agent_phase("plan", "planner")
BUILD = agent_phase(
    "build", gates=["diff_matches_claims"], prompt={"inputs": ["request", "envelope:plan"]}
)


def resume(bench, agent, *arguments, **options):
    command = ["--agent-command", agent.path] if agent else []
    return bench.cli("runs", "resume", 1, *command, *arguments, **options)


def detail_of(bench):
    return bench.client.runs.get(id=1)


def test_a_rejected_change_is_resumed_kept_true_to_the_memory_and_merged(bench, monkeypatch):
    monkeypatch.setenv("STAND_IN_VERSION", "2.1.277")
    project, cairn = bench.project, SCRIPTS / "cairn"
    bench.cli("remember", "The count is one", "--id", "count", "--source", "app.txt:1")
    project.commit()
    bench.cli("pipelines", "set-command", "test", "--", "test", "-e", "extra.txt")
    claude = bench.agent(
        turn(notes_for_next_agent="Count on."),
        turn("echo x > extra.txt", changed_files=["extra.txt"], commit_message="Add extra"),
        turn(approved=False, blocking=["The count is still one"]),
        turn("echo two > app.txt", changed_files=["app.txt"]),
        turn(
            f"{cairn} supersede count 'The count is two' --source app.txt:1",
            changed_files=["app.txt"],
            commit_message="Count to two",
        ),
        turn(f"{cairn} remember 'Reviews read app.txt' --id reviews", approved=True),
        name="claude",
    )
    report = bench.cli(*bench.arguments("plan-build-test-review", claude, "Count"), status=1).stdout
    assert "cairn runs diff 1, then cairn runs resume 1" in report
    assert "discard" not in report
    assert "+++ b/extra.txt" in bench.cli("runs", "diff", 1).stdout

    report = resume(bench, claude, "--note", "Make it two").stdout
    detail = detail_of(bench)
    assert attempts(detail) == {
        "plan": ["success"],
        "build": ["success", "fail", "success"],
        **{name: ["success"] * 2 for name in ("test", "commit", "review")},
    }
    resumed, corrected = (call["prompt"] for call in claude.calls[3:5])
    for text in ("Count on.", "The count is still one", "Make it two", "The count is one"):
        assert text in resumed
    assert "memory_holds: count: cites app.txt:1" in corrected
    assert "rejected: review did not approve" in report
    assert "superseded .agent-memory/records/count.md" in report
    assert sorted(detail["record_changes"].values()) == ["added", "added", "superseded"]
    assert detail["stale_records"] == []
    assert (detail["run"]["status"], detail["run"]["total_cost_micro_usd"]) == (
        "accepted",
        1_500_000,
    )
    assert bench.client.usage.summary()["spent_micro_usd"] == 1_500_000

    assert "stale" not in bench.cli("runs", "merge", 1).stderr
    assert (project.path / "app.txt").read_text() == "two\n"
    assert project.git("status", "--porcelain") == ""
    assert "reviews.md" in project.git("ls-files")
    assert "already merged" in resume(bench, claude, status=1).stderr


@pytest.mark.parametrize("ending", ["killed", "failed"])
def test_a_turn_that_was_cut_short_goes_on_with_its_files(bench, ending):
    began = bench.folder / "began"
    agent = bench.agent(
        turn(summary="The plan."),
        turn(f"echo half > half.txt; touch {began}; sleep 60"),
        turn(changed_files=["half.txt"]),
    )
    runner = bench.spawn(*bench.arguments(pipeline(PLAN, BUILD, COMMIT), agent))
    wait_until(began.exists)
    assert "still running" in resume(bench, agent, status=1).stderr
    bench.client.runs.kill(id=1) if ending == "killed" else runner.kill()

    resume(bench, agent)
    detail = detail_of(bench)
    assert attempts(detail)["plan"] == ["success"]
    assert [(each["status"], each["phase"]) for each in detail["resumptions"]] == [
        (ending, "build")
    ]
    assert "The plan." in agent.calls[2]["prompt"]
    assert "half.txt" in bench.project.git("ls-tree", "cairn/1")


@pytest.mark.parametrize(
    ("ending", "choice"), [("killed", "revert"), ("failed", "revert"), ("killed", "keep")]
)
def test_a_turn_that_was_cut_short_is_held_to_its_boundary(bench, ending, choice):
    began = bench.folder / "began"
    bench.save_agent("limited", writes=["notes.txt"])
    agent = bench.agent(
        turn("echo built > app.txt", changed_files=["app.txt"]),
        turn(
            f"echo spoiled > app.txt; touch stray.txt notes.txt; git commit -qam Mine;"
            f" {SCRIPTS / 'cairn'} remember Learned --id learned; touch {began}; sleep 60"
        ),
        turn(),
    )
    definition = pipeline(agent_phase("build"), agent_phase("write", "limited"), COMMIT)
    runner = bench.spawn(*bench.arguments(definition, agent))
    wait_until(began.exists)
    bench.client.runs.kill(id=1) if ending == "killed" else runner.kill()

    refusal = resume(bench, agent, status=1).stderr
    assert "boundary: .git/HEAD, app.txt, stray.txt; pass --revert-outside" in refusal
    assert detail_of(bench)["resumptions"] == []

    assert "stray.txt" in resume(bench, agent, f"--{choice}-outside").stderr
    files, is_kept = bench.project.git("ls-tree", "cairn/1"), choice == "keep"
    assert bench.project.git("show", "cairn/1:app.txt") == ("spoiled" if is_kept else "built")
    assert ("Mine" in bench.project.git("log", "cairn/1")) == is_kept
    assert ("stray.txt" in files, "notes.txt" in files) == (is_kept, True)
    assert detail_of(bench)["record_changes"] == {".agent-memory/records/learned.md": "added"}
    assert not list(bench.project.path.glob(".git/worktrees/*/cairn-turn"))


def test_in_the_checkout_a_cut_turns_changes_outside_its_boundary_are_named(bench):
    began = bench.folder / "began"
    agent = bench.agent(turn(f"touch stray.txt {began}; sleep 60"), turn())
    bench.spawn(*bench.arguments(pipeline(PLAN, isolation=False), agent))
    wait_until(began.exists)
    bench.client.runs.kill(id=1)
    assert "which stay: stray.txt" in resume(bench, agent).stderr


def test_a_failed_command_runs_again_as_it_is_now_named(bench):
    bench.cli("pipelines", "set-command", "test", "false")
    count = code_phase("count", shell("echo . >> count"))
    bench.run(pipeline(count, code_phase("test", {"ref": "test"}), COMMIT), status=1)
    assert "cannot be skipped" in resume(bench, None, "--from", "commit", status=1).stderr
    assert "choose from count" in resume(bench, None, "--from", "other", status=1).stderr
    assert "no agent would read" in resume(bench, None, "--note", "Hello", status=1).stderr
    bench.cli("pipelines", "set-command", "test", "true")
    resume(bench, None)
    assert bench.project.git("show", "cairn/1:count") == "."
    assert "every phase passed" in resume(bench, None, status=1).stderr
    resume(bench, None, "--from", "count")
    assert bench.project.git("show", "cairn/1:count") == ".\n."


def test_an_engineers_reason_goes_to_the_agent_whose_work_was_rejected(bench):
    agent = bench.agent(turn(), turn())
    definition = pipeline(PLAN, engineer_phase("check"))
    bench.run(definition, agent, input="n Too long\n", status=1)
    resume(bench, agent, input="y\n")
    assert "Too long" in agent.calls[1]["prompt"]


def test_masked_text_is_asked_for_again_and_never_sent(bench):
    request = f"Use {TOKEN}"
    agent = bench.agent(
        turn(summary=f"Call it with {TOKEN}"),
        turn(status="fail", summary=f"{TOKEN} was refused"),
        turn(summary="A new plan"),
        turn(),
    )
    bench.run(pipeline(PLAN, BUILD), agent, request, status=1)
    assert "--request" in resume(bench, agent, status=1).stderr
    for wrong in ("Use (redacted)", "Something else"):
        resume(bench, agent, "--request", wrong, status=1)
    assert "credential" in resume(bench, agent, "--note", TOKEN, status=1).stderr

    warnings = resume(bench, agent, "--request", "-", input=request).stderr
    assert "plan runs again" in warnings
    assert "left out" in warnings
    assert all(request in call["prompt"] for call in agent.calls)
    assert not any("redacted" in call["prompt"] for call in agent.calls)
    with sqlite3.connect(bench.client.daemon.status()["database"]) as db:
        stored = db.execute("SELECT * FROM runs, run_resumptions").fetchall()
    assert TOKEN not in str(stored)


def test_diff_shows_commits_and_new_files_and_changes_nothing(bench):
    first = code_phase("first", shell("echo two > app.txt"))
    second = code_phase("second", shell("printf 'caf\\351\\r\\n' > 'new file'; exit 1"))
    worktree = Path(bench.run(pipeline(first, COMMIT, second), status=1)["run"]["worktree"])
    patch = bench.folder / "patch"
    with patch.open("w") as file:
        assert bench.spawn("runs", "diff", 1, stdout=file).wait() == 0
    assert bench.project.git("-C", str(worktree), "status", "--porcelain") == '?? "new file"'
    assert "2 files changed" in bench.cli("runs", "diff", 1, "--stat").stdout
    assert "+two" in json.loads(bench.cli("runs", "diff", 1, "--json").stdout)["diff"]
    bench.project.git("apply", "--whitespace=nowarn", str(patch))
    assert (bench.project.path / "new file").read_bytes() == b"caf\xe9\r\n"
