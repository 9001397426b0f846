"""An excluded project stays out, with its worktrees, until the user includes it again."""

import shutil

import pytest

from support.project import Project
from support.transcripts import claude_line, codex_line, codex_message, json_lines
from support.waiting import wait_until


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "sessions").mkdir()
    return tmp_path / "sessions"


def say(folder, session, cwd, branch=None, commit=None):
    lines = [claude_line(session, session, "user", "Hi", cwd=str(cwd), gitBranch=branch)]
    if commit:
        meta = codex_line("session_meta", id=session, cwd=str(cwd), git={"commit_hash": commit})
        lines = [meta, codex_message("user", "Hi")]
    (folder / f"{session}.jsonl").write_text(json_lines(*lines))


def imported(client, folder):
    count = len(list(folder.iterdir()))
    wait_until(lambda: client.imports.following()["items"][0]["files"] == count)
    return {one["source_id"] for one in client.conversations.list()["items"]}


def test_exclusions_add_up_and_only_including_lifts_one(daemon, folder, tmp_path):
    client = daemon.client()
    for name in ("one", "two", "open"):
        (tmp_path / name).mkdir()
        say(folder, name, tmp_path / name)
    daemon.cli("import", "--follow", folder, "--exclude", tmp_path / "one")
    assert imported(client, folder) == {"two", "open"}
    daemon.cli("import", "--follow", folder, "--exclude", tmp_path / "two")
    daemon.cli("import", "--unfollow", folder)
    assert daemon.cli("status").stdout.count("excluding") == 2
    say(folder, "later", tmp_path / "two")
    assert "an excluded project" in daemon.cli("import", folder).stderr
    client.imports.follow(path=str(folder), exclude=[])
    assert imported(client, folder) == {"two", "open"}
    daemon.cli("import", "--include", tmp_path / "one")
    assert imported(client, folder) == {"one", "two", "open"}
    with pytest.raises(Exception, match="is not excluded"):
        client.imports.include(path=str(tmp_path / "open"))


@pytest.mark.parametrize("excluded", ["work/private", "work"])
def test_removed_worktrees_stay_out(client, folder, tmp_path, excluded):
    private = Project.create(tmp_path / "work/private")
    Project.create(tmp_path / "work/private-ui")
    private.git("commit", "--allow-empty", "-m", "Start")
    far, commit = tmp_path / "far", private.git("rev-parse", "HEAD").strip()
    for name in ("seen", "unpruned", "branch", "merged"):
        private.git("worktree", "add", "-b", name, str(far / name))
    private.git("-C", str(far / "merged"), "commit", "--allow-empty", "-m", "Work")
    private.git("merge", "merged")
    for name in ("branch", "merged"):
        private.git("worktree", "remove", str(far / name))
    private.git("branch", "-d", "merged")
    shutil.rmtree(far / "unpruned")
    client.imports.follow(path=str(folder), exclude=[str(tmp_path / excluded)])
    private.git("worktree", "remove", str(far / "seen"))

    for name in ("seen", "unpruned", "other"):
        say(folder, name, far / name / "src")
    for name in ("branch", "merged"):
        say(folder, name, far / name, branch=name)
    say(folder, "commit", far / "commit", commit=commit)
    say(folder, "namesake", far / "1a2b/private")
    for name in ("private-fix", "hotfix", "private-ui-fix"):
        say(folder, name, tmp_path / "work" / name)
    say(folder, "clone", tmp_path / "work/clone", branch="main")
    say(folder, "foreign", tmp_path / "work/foreign", commit="1" * 40)
    if excluded == "work":
        assert imported(client, folder) == {"other"}
        return
    assert imported(client, folder) == (open_ := {"other", "private-ui-fix", "clone", "foreign"})
    guessed = str(tmp_path / "work/hotfix")
    listed = client.imports.following()["exclusions"]
    assert {"path": guessed, "reason": "guess", "project": private.root} in listed
    client.imports.include(path=guessed)
    assert imported(client, folder) == {*open_, "hotfix"}
