"""`cairn run`, in real repositories and with stand-in agents."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from cairn_client.commands.pipelines._run_report import waterfall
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
from support.records import TOKEN

MANUAL = Path(__file__).parents[2] / "docs" / "pipelines.md"


def test_a_failed_test_feeds_back_and_the_checkout_waits_for_the_merge(bench):
    project = bench.project
    check = "grep -q three app.txt || { echo 'expected three' >&2; exit 1; }"
    bench.cli("pipelines", "set-command", "test", "--", *shell(check))
    claude = bench.agent(
        turn(notes_for_next_agent="Count to three."),
        turn("echo two > app.txt", changed_files=["app.txt"]),
        turn("echo three > app.txt", changed_files=["app.txt"], commit_message="Count on"),
        turn(approved=True, findings=[{"requirement": "three", "met": True}]),
        name="claude",
    )
    detail = bench.run("plan-build-test-review", claude)

    run = detail["run"]
    assert (run["status"], run["outcome_detail"]) == ("accepted", "review approved")
    assert attempts(detail) == {
        "plan": ["success"],
        "build": ["success", "success"],
        "test": ["fail", "success"],
        "commit": ["success"],
        "review": ["success"],
    }
    assert [each["cost_micro_usd"] for each in detail["phases"][1]["attempts"]] == [250_000] * 2
    assert (run["total_tokens"], run["total_cost_micro_usd"]) == (4800, 1_000_000)
    _, build, rebuild, _ = claude.calls
    assert "Count to three." in build["prompt"]
    assert "expected three" in rebuild["prompt"]
    assert rebuild["argv"][-2:] == ["--resume", "session-1"]
    assert "expected three" in Path(detail["files_dir"], "test-1.output.log").read_text()
    shown = bench.cli("runs", "show").stdout
    assert re.search(r"^build #2 .* builder +success .*█.* 1\.2k tok +\$0\.25$", shown, re.M)
    assert "app.txt: claimed and changed" in shown

    assert (run["worktree"], run["branch"]) == (f"{project.root}/.cairn-worktrees/1", "cairn/1")
    assert project.git("status", "--porcelain") == ""
    assert project.git("rev-parse", "HEAD") == bench.base
    assert (project.path / "app.txt").read_text() == "one\n"
    bench.cli("runs", "merge", 1)
    assert (project.path / "app.txt").read_text() == "three\n"
    assert project.git("log", "-1", "--format=%s") == "Count on"
    assert project.git("branch", "--format=%(refname:short)") == "main"
    assert not Path(run["worktree"]).exists()
    assert bench.client.runs.get(id=1)["run"]["merged"]


def test_the_manuals_first_example_needs_no_agent(bench):
    example = re.search(r"```json\n(.*?)```", MANUAL.read_text(), re.S)[1]
    assert bench.run(json.loads(example))["run"]["status"] == "accepted"
    bench.project.write("app.txt", "trailing space \n")
    assert bench.run(json.loads(example), status=1)["run"]["status"] == "rejected"


def test_an_invalid_envelope_is_stored_and_corrected(bench):
    agent = bench.agent({"reply": "All done!"}, turn(changed_files="app.txt"), turn())
    detail = bench.run(pipeline(agent_phase("build")), agent, "Polish the app")
    assert attempts(detail) == {"build": ["success"]}
    assert [each["valid"] for each in detail["envelopes"]] == [False, False, True]
    assert detail["envelopes"][0]["payload"] == {"reply": "All done!\n"}
    # This command cannot resume, so it gets the whole prompt again.
    last = agent.calls[2]["prompt"]
    assert "`changed_files`: Input should be a valid list" in last
    assert "Polish the app" in last


def test_claiming_an_unchanged_file_fails_the_gate(bench):
    agent = bench.agent(turn("echo x > new.txt", changed_files=["new.txt", "app.txt"]))
    phases = agent_phase("build", gates=["diff_matches_claims"]), code_phase("later")
    detail = bench.run(pipeline(*phases), agent, status=1)
    assert detail["run"]["status"] == "rejected"
    assert attempts(detail) == {"build": ["fail"], "later": []}
    checks = detail["gates"][0]["checks"]
    assert [(each["item"], each["ok"]) for each in checks] == [
        ("new.txt", True),
        ("app.txt", False),
    ]


def test_approving_with_blocking_findings_fails(bench):
    review = agent_phase("review", "reviewer", gates=["verdict_consistent"])
    rule = {"kind": "phase_flag", "phase": "review", "flag": "approved"}
    agent = bench.agent(turn(approved=True, blocking=["It deletes the backups"]))
    done = bench.cli(*bench.arguments(pipeline(review, acceptance=rule), agent), status=1)
    assert "Run 1 of trial: rejected" in done.stdout
    assert "blocking: It deletes the backups: approved in spite of it" in done.stdout


def test_gates_look_at_real_files_and_commands(bench):
    passes = {"gate": "command_passes", "config": {"argv": ["test", "-s", "empty.txt"]}}
    gates = ["artifacts_exist", "files_non_empty", "json_parses", passes]
    good = ["empty.txt", "a.json"]
    agent = bench.agent(
        turn(
            "touch empty.txt; echo NaN > a.json; ln -s / link",
            artifacts=[*good, "link", "a" * 5000],
        ),
        turn("echo x > empty.txt; echo '{}' > a.json", artifacts=good),
    )
    detail = bench.run(pipeline(agent_phase("build", gates=gates, retries=1)), agent)
    assert [gate["passed"] for gate in detail["gates"]] == [False] * 4 + [True] * 4
    correction = agent.calls[1]["prompt"]
    for fault in ("link: lies outside", "empty.txt: is empty", "NaN is not JSON", "exit status 1"):
        assert fault in correction


def test_a_request_stays_text(bench):
    request = "-n $(touch pwned) `touch pwned` \"q\" 'q' {{feedback}} {model} \\1 %s\n# é\x1b[2J"
    agent = bench.agent(turn("echo x > new.txt"))
    copy = code_phase("copy", shell('cp "$CAIRN_REQUEST_FILE" request.txt'))
    detail = bench.run(pipeline(agent_phase("build"), copy, COMMIT), agent, "-", input=request)

    assert request in agent.calls[0]["prompt"]
    assert detail["run"]["request"] == request
    assert Path(detail["files_dir"], "request.md").read_text() == request
    assert bench.project.git("show", "cairn/1:request.txt") == request
    assert bench.project.git("log", "-1", "--format=%B", "cairn/1") == request
    assert list(bench.folder.rglob("pwned")) == []
    for arguments in (["runs"], ["runs", "show", 1]):
        shown = bench.cli(*arguments).stdout
        assert "$(touch pwned)" in shown
        assert "\x1b" not in shown


def test_a_request_on_stdin_is_read_as_utf_8(bench):
    file, arguments = bench.folder / "request", bench.arguments(pipeline(COMMIT), request="-")
    strict = bench.daemon.environment | {"PYTHONIOENCODING": "utf-8:strict"}
    file.write_text("Café", "utf-8-sig")
    with file.open("rb") as stdin:
        done = bench.cli(*arguments, "--json", stdin=stdin)
    assert json.loads(done.stdout)["run"]["request"] == "Café"
    file.write_text("Café", "cp1252")
    with file.open("rb") as stdin:
        assert "not UTF-8" in bench.cli(*arguments, stdin=stdin, env=strict, status=2).stderr


def test_a_credential_reaches_agents_whole_and_is_stored_masked(bench, home):
    agent = bench.agent(turn(notes_for_next_agent=f"key {TOKEN}"), turn())
    second = agent_phase("second", prompt={"inputs": ["envelope:first.notes_for_next_agent"]})
    phases = agent_phase("first"), code_phase("leak", shell('cat "$CAIRN_REQUEST_FILE"')), second
    bench.run(pipeline(*phases), agent, f"Use {TOKEN}")
    assert f"Use {TOKEN}" in agent.calls[1]["prompt"]
    assert f"key {TOKEN}" in agent.calls[1]["prompt"]
    kept = [file for top in (home, bench.project.path) for file in top.rglob("*") if file.is_file()]
    assert [file for file in kept if TOKEN.encode() in file.read_bytes()] == []


def test_an_engineer_answers_at_the_terminal_with_a_note_for_later_phases(bench):
    agent = bench.agent(turn())
    build = agent_phase("build", prompt={"inputs": ["envelope:ask.note"]})
    read = code_phase("read", shell('grep "keep it small" "$CAIRN_HANDOFF_DIR/ask.json"'))
    ours, theirs = os.openpty()
    with open(ours, "wb", buffering=0) as keyboard, open(theirs, "rb") as terminal:
        arguments = bench.arguments(pipeline(engineer_phase("ask"), build, read), agent)
        runner = bench.spawn(*arguments, stdin=terminal, stderr=subprocess.PIPE)
        bench.question()
        keyboard.write(b"maybe\ny keep it small\n")
        _, errors = runner.communicate()
    assert runner.returncode == 0
    assert "Ship it?" in errors
    assert "Start the answer with y or n." in errors
    assert "keep it small" in agent.calls[0]["prompt"]


def test_the_waterfall_fits_80_columns_with_long_names_and_large_figures(bench):
    name, client = "check_the_whole_test_suite", bench.client
    bench.save_agent("a-long-winded-agent")
    phase = agent_phase(name, "a-long-winded-agent")
    client.runs.start(root=bench.project.root, pipeline=pipeline(phase))
    spent = {"type": "agent_end", "phase": name, "tokens": 123_400, "cost_micro_usd": 123_000_000}
    for status in ("fail", "success"):
        client.phases.start(run_id=1, phase=name)
        client.events.append(run_id=1, events=[spent])
        client.phases.finish(run_id=1, phase=name, status=status)
    lines = list(waterfall(client.runs.get(id=1), 80))
    assert [len(line) for line in lines] == [80, 80]
    assert re.match(r"check_the\w+\.\. #2 .* success .* 123\.4k tok +\$123\.00$", lines[1])


def test_an_engineer_answers_from_another_client_even_after_a_restart(bench):
    runner = bench.spawn(*bench.arguments(pipeline(engineer_phase("ask"), code_phase("later"))))
    assert bench.question()["question"] == "Ship it?"
    bench.daemon.restart()
    bench.cli("runs", "answer", 1, "reject", "--note", "not on a Friday")
    assert runner.wait(30) == 1
    run = bench.client.runs.get(id=1)["run"]
    assert run["outcome_detail"] == "ask failed: rejected: not on a Friday"
    assert "already ended" in bench.cli("runs", "answer", 1, "approve", status=1).stderr


def test_an_unanswered_question_times_out(bench):
    detail = bench.run(pipeline(engineer_phase("ask", timeoutMs=50)), status=1)
    assert detail["run"]["outcome_detail"] == "ask failed: timed out: nobody answered"


def test_without_isolation_a_commit_takes_only_what_the_run_changed(bench):
    project = bench.project
    project.write("gone.txt", "old\n")
    project.commit()
    project.write("app.txt", "mine\n")
    project.write("staged.txt", "mine\n")
    project.git("add", "staged.txt")
    script = "echo x > '*.txt'; echo x > brief; rm gone.txt"
    agent = bench.agent(turn(script, commit_message=f"Use {TOKEN}"))
    generate = code_phase("generate", shell("rm brief; echo y > ./-made"))
    again = code_phase("again", {"builtin": "git_commit"})
    bench.run(pipeline(agent_phase("build"), generate, COMMIT, again, isolation=False), agent)

    committed = project.git("show", "--name-only", "--format=%s").split()
    assert committed == ["Use", "(redacted)", "*.txt", "-made", "gone.txt"]
    assert project.git("status", "--porcelain", "--ignored") == "M app.txt\nA  staged.txt"


def test_commands_that_are_missing_noisy_or_optional(bench):
    noisy = code_phase("noisy", shell(r"yes word | head -c 9000000; printf '\377\0 end'"))
    optional = code_phase("lint", ["no-such-linter"], optional=True)
    status = code_phase("status", {"builtin": "git_status"})
    detail = bench.run(pipeline(noisy, optional, status))
    assert attempts(detail) == {"noisy": ["success"], "lint": ["skipped"], "status": ["success"]}
    files = Path(detail["files_dir"])
    assert "cannot run no-such-linter" in (files / "lint-1.output.log").read_text()
    assert (files / "noisy-1.output.log").read_text().endswith("word\n\ufffd\ufffd end")
    assert (files / "status-1.output.log").read_text() == "## cairn/1\n"


def test_what_cannot_work_is_refused_before_a_run_starts(bench):
    for arguments, cause in (
        (["scout"], "--agent-command"),
        (["scout", "--agent-command", "no-such-agent"], "no-such-agent is not installed"),
        (["scuot"], "choose from plan-build-test-review, scout"),
        (["plan-build-test-review"], "cairn pipelines set-command test"),
        (["absent.json"], "No such file"),
        (bench.arguments(pipeline(agent_phase("a", "bilder")))[1:], "did you mean 'builder'"),
    ):
        assert cause in bench.cli("run", *arguments, status=1).stderr
    bench.project.git("checkout", "--orphan", "unborn")
    assert (
        "with a commit" in bench.cli(*bench.arguments(pipeline(code_phase("a"))), status=1).stderr
    )
    assert bench.client.runs.list()["items"] == []


def test_a_dry_run_prints_the_prompts_and_starts_nothing(bench):
    printed = bench.cli("run", "scout", "Where is the cache?", "--dry-run").stdout
    assert printed.index("You investigate") < printed.index("Where is the cache?")
    assert '"findings"' in printed
    assert bench.cli("run", "scout", "--dry-run", "Where is the cache?").stdout == printed
    assert "--why" in bench.cli("run", "scout", "--dry-run", "--", "--why").stdout
    unready = bench.cli("run", "plan-build-test-review", "Add a flag", "--dry-run")
    assert "warning: phases[2].command: this project has no command" in unready.stderr
    assert bench.client.runs.list()["items"] == []


@pytest.mark.parametrize(("command", "status"), [("true", 0), ("false", 1)])
def test_a_closed_pipe_changes_neither_the_run_nor_the_exit_status(bench, command, status):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = bench.arguments(pipeline(code_phase("only", [command])))
    runner = bench.spawn(*arguments, stdout=writer, stderr=writer)
    os.close(writer)
    assert runner.wait(30) == status
    assert bench.client.runs.get(id=1)["run"]["status"] == ["accepted", "rejected"][status]


def test_runs_side_by_side_keep_to_their_own_worktrees(bench):
    mark = code_phase("mark", shell('echo "$CAIRN_RUN_ID" > app.txt'))
    arguments = bench.arguments(pipeline(mark, COMMIT))
    runners = [bench.spawn(*arguments) for _ in range(4)]
    assert [runner.wait(60) for runner in runners] == [0] * 4
    assert [bench.project.git("show", f"cairn/{run}:app.txt") for run in "1234"] == list("1234")
