"""`cairn check` on a staged change, a branch or a source file, as hooks and CI run it."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from support.code import CODE, LINES, PATH
from support.daemon import SCRIPTS
from support.project import GIT_ENVIRONMENT
from support.records import record

STAGED = ("check", "--strict", "--staged")
TRIPLED = CODE.replace("2**", "3**")
SLOWER = CODE.replace("sleep(", "sleep(1 + ")


@pytest.fixture(autouse=True)
def revision(project):
    project.write(PATH, CODE)
    revision = project.commit()
    project.record("delay.md", record("delay", (LINES, revision)))
    project.record("pause.md", record("pause", (f"{PATH}::pause", revision)))
    project.commit()
    return revision


def named(run, *arguments, status):
    report = json.loads(run(*arguments, "--json", status=status).stdout)
    return [found["record_id"] for found in report["evidence"]]


def test_the_staged_text_is_judged_and_not_the_working_tree(run, project):
    project.write(PATH, TRIPLED)
    assert named(run, *STAGED, status=0) == []
    project.git("add", PATH)
    project.write(PATH, SLOWER)
    assert named(run, *STAGED, status=1) == ["delay"]


def test_a_reaffirmed_record_counts_once_it_is_staged(run, project):
    project.write(PATH, TRIPLED)
    project.git("add", PATH)
    run("reaffirm", "delay")
    assert named(run, *STAGED, status=1) == ["delay"]
    project.git("add", ".")
    run(*STAGED)


def test_only_staged_records_can_be_broken(run, project):
    file = project.record("new.md", record("new").replace("active", "odd"))
    run(*STAGED)
    project.git("add", ".")
    file.write_text(record("new"))
    assert "unknown status" in run(*STAGED, status=1).stdout


def test_a_staged_rename_is_a_move_and_a_staged_deletion_is_missing(run, project):
    project.git("mv", PATH, "src/waits.py")
    assert "moved to src/waits.py:8-10" in run(*STAGED).stdout
    project.git("rm", "--cached", "src/waits.py")
    assert "missing" in run(*STAGED, status=1).stdout


def test_the_first_commit_can_be_checked(run, project):
    project.git("checkout", "--orphan", "fresh")
    assert "2 records" in run(*STAGED).stderr


def test_old_alarms_block_no_branch(run, project, revision):
    project.record("gone.md", record("gone", ("gone.py", revision)))
    project.record("broken.md", record("broken").replace("active", "odd"))
    project.write(PATH, TRIPLED)
    project.commit()
    project.git("switch", "-c", "topic")
    since = ("check", "--strict", "--since", "main")
    project.write(PATH, "# a\n" + TRIPLED)
    project.record("delay.md", (project.records / "delay.md").read_text() + "\nA remark.\n")
    project.commit()
    assert named(run, *since, status=0) == []
    project.write(PATH, TRIPLED.replace("sleep(", "sleep(1 + "))
    assert named(run, *since, status=1) == ["pause"]
    project.write(PATH, CODE.replace("2**", "4**"))
    assert named(run, *since, status=1) == ["delay"]
    assert "no commit '--all'" in run("check", "--since=--all", status=1).stderr


def test_what_main_did_meanwhile_is_no_part_of_the_branch(run, project):
    project.write(PATH, TRIPLED)
    project.commit()
    project.git("branch", "topic")
    project.write(PATH, CODE)
    project.commit()
    project.git("switch", "topic")
    run("check", "--strict", "--since", "main")


def test_a_change_answers_for_the_relations_that_it_breaks(run, project):
    project.record("user.md", record("user", relations=["depends-on delay"]))
    project.commit()
    (project.records / "delay.md").unlink()
    assert "missing record" in run("check", "--since", "HEAD", status=1).stdout


def test_a_source_file_checks_the_records_that_cite_it(run, project, revision):
    project.record("other.md", record("other", ("gone.py", revision)))
    project.write(PATH, TRIPLED)
    assert named(run, "check", "--strict", PATH, status=1) == ["delay"]
    assert "2 records" in run("check", "src").stderr
    assert named(run, "check", "gone.py", status=1) == ["other"]
    project.git("mv", PATH, "waits.py")
    assert named(run, "check", "--strict", "waits.py", status=1) == ["delay", "pause"]


def test_github_annotations_point_at_the_changed_code(run, project, revision):
    project.record("a, b.md", record("odd", ("100%.py", revision)))
    project.write(PATH, TRIPLED)
    assert run("check", "--format=github", status=1).stdout.splitlines() == [
        "::error file=.agent-memory/records/a%2C b.md,line=12,title=Cairn%3A odd::"
        ".agent-memory/records/a, b.md cites 100%25.py: missing: the file is gone"
        '; for "It holds for odd."',
        f"::warning file={PATH},line=8,endLine=10,title=Cairn%3A delay::"
        f".agent-memory/records/delay.md cites {LINES}: changed;"
        ' touched, in "It holds for delay."',
    ]


def test_a_check_that_runs_out_of_time_fails(run, memory):
    said = run("check", "--timeout=1e-9", status=1).stderr
    assert "2 sources left unchecked: the check ran out of time" in said
    assert "ran out of time" in run(*STAGED, "--timeout=1e-9", status=1).stderr
    assert memory.check()["ok"]


def test_the_hook_sees_what_commit_all_stages(project, shared_daemon):
    hooks = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    command = hooks[0]["entry"].replace("cairn", shlex.quote(str(SCRIPTS / "cairn")), 1)
    project.write(".git/hooks/pre-commit", f"#!/bin/sh\nexec {command}\n").chmod(0o755)
    project.write(PATH, TRIPLED)
    done = subprocess.run(
        ["git", "commit", "--all", "--message=Triple"],
        cwd=project.path,
        env=shared_daemon.environment | GIT_ENVIRONMENT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and f"{LINES}  changed" in done.stderr


@pytest.mark.parametrize(("line", "status"), [("confidence: 90\n", 1), ("## Claims\n", 0)])
def test_conflict_markers_are_named(run, project, line, status):
    conflict = f"<<<<<<< HEAD\n{line}=======\n{line}>>>>>>> topic\n"
    project.record("a.md", record("a").replace(line, conflict))
    [found] = run("check", status=status).stdout.splitlines()
    assert "conflict markers" in found
    run("check", "--pedantic", status=1)
