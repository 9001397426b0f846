"""VerdictCache on cited code, in real git repositories."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import time

import psutil
import pytest

from cairnd.memory.evidence.citation import Citation
from cairnd.memory.evidence.verdicts import VerdictCache
from support.code import CITED, CODE, HEAD, LINES, PATH, TAIL
from support.project import Project
from support.records import record
from support.waiting import wait_until

FORMS = {
    "file": [PATH],
    "line": [f"{PATH}:9"],
    "lines": [LINES, f"{PATH}#L8-L10", f"{PATH} lines 8-10"],
    "symbol": [f"{PATH}::delay", f"{PATH} (delay)"],
}
REFERENCES = [reference for forms in FORMS.values() for reference in forms]
EDITED = CODE.replace("2**", "3**")
NEW = "lib/backoff.py"


def checks(memory, record_id="by-hand"):
    sources = memory.search(query="holds")["primary_sources"]
    return [source["check"] for source in sources if source["record_id"] == record_id]


def verdicts(memory, record_id="by-hand"):
    return [
        f"moved to {check['now']}" if check["state"] == "moved" else check["state"]
        for check in checks(memory, record_id)
    ]


def for_each_form(file, line=None, lines=None, symbol=None):
    wanted = {"file": file, "line": line or file, "lines": lines or file, "symbol": symbol or file}
    return [wanted[kind] for kind, forms in FORMS.items() for _ in forms]


def cite(memory, project, revision):
    """Every form, once with only a revision and once as Cairn writes it, with a hash."""
    project.record("by-hand.md", record("by-hand", *((each, revision) for each in REFERENCES)))
    memory.create(id="by-cairn", title="It holds", sources=REFERENCES)


@pytest.fixture
def revision(project):
    project.write(PATH, CODE)
    return project.commit()


def renamed(first):
    return for_each_form(
        f"moved to {NEW}",
        f"moved to {NEW}:{first + 1}",
        f"moved to {NEW}:{first}-{first + 2}",
        f"moved to {NEW}::delay",
    )


SHIFTED = for_each_form("unchanged", f"moved to {PATH}:11", f"moved to {PATH}:10-12", "unchanged")
ONLY_THE_FILE = for_each_form("changed", "unchanged", "unchanged", "unchanged")
CHANGES = {
    "nothing": (PATH, CODE, for_each_form("unchanged")),
    "lines inserted above": (PATH, "# a\n# b\n" + CODE, SHIFTED),
    "edit inside": (PATH, EDITED, for_each_form("changed")),
    "tabs for spaces": (PATH, CODE.replace("    ", "\t"), for_each_form("unchanged")),
    "edit elsewhere": (PATH, CODE.replace("time.sleep", "wait"), ONLY_THE_FILE),
    "syntax error elsewhere": (PATH, CODE + "def (", ONLY_THE_FILE),
    "CRLF": (PATH, CODE.replace("\n", "\r\n"), for_each_form("unchanged")),
    "BOM, no last line end": (PATH, "\ufeff" + CODE.rstrip(), for_each_form("unchanged")),
    "UTF-16": (PATH, CODE.encode("utf-16"), for_each_form("unchanged")),
    "function deleted": (PATH, HEAD + TAIL, for_each_form("changed", symbol="missing")),
    "emptied": (PATH, "", for_each_form("changed", symbol="missing")),
    "renamed": (NEW, CODE, renamed(8)),
    "renamed and shifted": (NEW, "# a\n" + CODE, renamed(9)),
    "renamed and edited": (NEW, EDITED, for_each_form("changed")),
    "deleted": ("other.py", "print('unrelated')\n", for_each_form("missing")),
}


@pytest.mark.parametrize(("path", "content", "expected"), CHANGES.values(), ids=CHANGES)
def test_every_form_follows_a_change(memory, project, revision, path, content, expected):
    cite(memory, project, revision[:7])
    assert verdicts(memory) == for_each_form("unchanged")
    (project.path / PATH).unlink()
    project.write(path, content)
    assert verdicts(memory) == verdicts(memory, "by-cairn") == expected
    project.commit()
    assert verdicts(memory) == verdicts(memory, "by-cairn") == expected
    project.git("rm", "--quiet", path)
    project.write(PATH, CODE)
    assert verdicts(memory) == verdicts(memory, "by-cairn") == for_each_form("unchanged")


def test_a_record_is_as_good_as_its_worst_source(memory, project, revision):
    project.record(
        "a.md", record("a", (LINES, revision), (PATH, revision), ("make", "N/A", "command"))
    )
    assert memory.search(query="holds")["candidate_records"][0]["evidence"] == "unverifiable"
    project.write(PATH, CODE + "more = 1\n")
    packet = memory.search(query="holds")
    assert packet["candidate_records"][0]["evidence"] == "changed"
    assert any("may be stale" in sentence for sentence in packet["limitations"])


def clone(project, folder, *options):
    # A current git may repack in the background, while a test compares the objects.
    options += ("--config", "maintenance.auto=false")
    project.git("clone", "--quiet", *options, project.path.as_uri(), folder)
    return Project(folder)


def survives_without_the_commit(memory, copy, cause):
    def at_copy(record_id):
        packet = memory.search(root=copy.root, query="holds")
        return [s["check"] for s in packet["primary_sources"] if s["record_id"] == record_id]

    def states():
        return [check["state"] for check in at_copy("by-cairn")]

    assert {check["state"] for check in at_copy("by-hand")} == {"unverifiable"}
    assert all(cause in check["reason"] for check in at_copy("by-hand"))
    copy.write(PATH, CODE)
    assert states() == for_each_form("unchanged")
    copy.write(PATH, "# a\n# b\n" + CODE)
    assert states() == [verdict.split()[0] for verdict in SHIFTED]
    copy.write(PATH, EDITED)
    assert states() == for_each_form("changed")
    (copy.path / PATH).unlink()
    assert states() == for_each_form("missing")


def test_hashes_survive_a_squash_merge(memory, project, tmp_path):
    project.commit()
    project.git("switch", "--create", "topic")
    project.write(PATH, CODE)
    cite(memory, project, project.commit())
    project.commit()
    project.git("switch", "main")
    project.git("merge", "--squash", "topic")
    project.commit()
    copy = clone(project, tmp_path / "copy", "--single-branch")
    survives_without_the_commit(memory, copy, "unknown revision")
    copy.write(PATH, EDITED)
    diff = memory.get(root=copy.root, id="by-cairn")["sources"][2]["check"]["diff"]
    assert "-    seconds = 2**attempt\n+    seconds = 3**attempt" in diff


def test_a_shallow_clone_can_verify_more_once_it_is_deepened(memory, project, revision, tmp_path):
    cite(memory, project, revision)
    project.commit()
    copy = clone(project, tmp_path / "copy", "--depth=1")
    survives_without_the_commit(memory, copy, "unknown revision")
    copy.write(PATH, CODE)
    assert (
        memory.graph(root=copy.root, id="by-hand")["candidate_records"][0]["evidence"]
        == "unverifiable"
    )
    copy.git("fetch", "--unshallow")
    assert (
        memory.graph(root=copy.root, id="by-hand")["candidate_records"][0]["evidence"]
        == "unchanged"
    )


@pytest.mark.parametrize("omitted", ["blob:none", "tree:0"])
def test_a_partial_clone_fetches_nothing(memory, project, revision, tmp_path, omitted):
    cite(memory, project, revision)
    project.write(PATH, CODE + "# later\n")
    project.commit()
    project.git("config", "uploadpack.allowFilter", "true")
    copy = clone(project, tmp_path / "copy", f"--filter={omitted}")
    objects = sorted((copy.path / ".git/objects").rglob("*"))
    survives_without_the_commit(memory, copy, "partial clone")
    memory.get(root=copy.root, id="by-cairn")
    assert sorted((copy.path / ".git/objects").rglob("*")) == objects
    # The file is gone by now. With no hash and no old text, it may as well have been renamed.
    assert memory.get(root=copy.root, id="by-hand")["evidence"] == "unverifiable"


def ref_formats():
    """Git has had reftable since 2.45."""
    usage = subprocess.run(["git", "init", "-h"], capture_output=True, text=True)
    return ["files", "reftable"] if "ref-format" in usage.stdout + usage.stderr else ["files"]


@pytest.mark.parametrize("ref_format", ref_formats())
@pytest.mark.parametrize("tag", ["v1.0", "api/v1.0"])
def test_a_tag_is_followed_when_it_is_made_or_moved(memory, tmp_path, monkeypatch, ref_format, tag):
    monkeypatch.setenv("GIT_DEFAULT_REF_FORMAT", ref_format)
    project = Project.create(tmp_path / "tagged")
    assert (project.path / ".git/reftable").is_dir() == (ref_format == "reftable")
    project.write(PATH, CODE)
    first = project.commit()
    project.git("tag", "api/v0.9")
    project.write(PATH, EDITED)
    project.record("a.md", record("a", (LINES, tag)))
    project.commit()

    def evidence():
        return memory.search(root=project.root, query="holds")["candidate_records"][0]["evidence"]

    assert evidence() == "unverifiable"
    project.git("tag", tag, first)
    assert evidence() == "changed"
    project.git("tag", "--force", tag, "HEAD")
    assert evidence() == "unchanged"


def test_hashes_work_with_no_git_at_all(memory, project, revision):
    shutil.rmtree(project.path / ".git")
    cite(memory, project, revision)
    assert memory.get(id="by-cairn")["sources"][0]["revision"] == "N/A"
    survives_without_the_commit(memory, project, "no git")


def test_text_cited_in_a_dirty_tree_is_compared_with_that_text(memory, project, revision):
    project.write(PATH, EDITED)
    cite(memory, project, f"{revision} plus uncommitted edits")
    assert memory.get(id="by-cairn")["sources"][0]["revision"] == f"{revision}-dirty"
    assert verdicts(memory, "by-cairn") == for_each_form("unchanged")
    (project.path / NEW).parent.mkdir()
    (project.path / PATH).rename(project.path / NEW)
    assert verdicts(memory, "by-cairn")[2:] == renamed(8)[2:]
    project.write(PATH, CODE)
    assert verdicts(memory, "by-cairn") == for_each_form("changed")
    assert verdicts(memory) == for_each_form("unverifiable")


def test_two_worktrees_each_get_their_own_verdict(memory, project, revision, tmp_path):
    cite(memory, project, revision)
    project.commit()
    project.git("worktree", "add", "-b", "other", tmp_path / "other")
    other = Project(tmp_path / "other")
    other.write(PATH, EDITED)
    for root, state in [(project.root, "unchanged"), (f"{other.root}/src", "changed")] * 2:
        sources = memory.search(root=root, query="holds")["primary_sources"]
        assert {source["check"]["state"] for source in sources} == {state}


def test_a_checkout_may_be_a_folder_of_its_repository(memory, project):
    project.write(f"service/{PATH}", CODE)
    project.write("service/.agent-memory/records/a.md", record("a", (LINES, project.commit())))
    project.git("mv", f"service/{PATH}", "service/src/later.py")
    check = memory.get(root=f"{project.root}/service", id="a")["sources"][0]["check"]
    assert (check["state"], check["now"]) == ("moved", "src/later.py:8-10")


def test_an_edited_line_is_not_mistaken_for_its_twin(memory, project):
    text = "def a():\n    return None\n\n\ndef b():\n    return None\n"
    project.write("a.py", text)
    project.record("a.md", record("by-hand", ("a.py:2", project.commit())))
    project.write("a.py", "# a\n" * 3 + text)
    assert verdicts(memory) == ["moved to a.py:5"]
    project.write("a.py", text.replace("None", "1", 1))
    assert verdicts(memory) == ["changed"]


def test_revisions_as_people_write_them(memory, project, revision):
    project.git("tag", "--annotate", "--message=First", "v1.0")
    short, digest = revision[:7], hashlib.sha256(CODE.encode()).hexdigest()
    known = [revision.upper(), f"commit {short}", f"main@{short}", f"HEAD ({short})", "v1.0"]
    known += [f"{short} (clean working tree)", project.git("rev-parse", f"HEAD:{PATH}")]
    unknown = ["N/A", "HEAD", "main", "f" * 40, f"{short}~1", f"{short}-dirty", "2026-03-01"]
    hashes = [f"sha256:{digest}", digest, f"md5:{hashlib.md5(CODE.encode()).hexdigest()}"]
    project.record("a.md", record("by-hand", *((PATH, r) for r in known + hashes + unknown)))
    sure, unsure = len(known + hashes), ["unverifiable"] * len(unknown)
    assert verdicts(memory) == ["unchanged"] * sure + unsure
    project.write(PATH, EDITED)
    assert verdicts(memory) == ["changed"] * sure + unsure


def test_another_tools_content_hash_is_ignored(memory, project, revision):
    text = record("by-hand", (LINES, revision))
    project.record("a.md", text.replace("    revision", "    content_hash: 12ab\n    revision"))
    assert verdicts(memory) == ["unchanged"]


def test_what_is_not_a_piece_of_a_file_is_unverifiable(memory, project, revision):
    causes = {
        ("https://example.invalid/a.py:3", revision, "url"): "URL",
        ("touch was-run", revision, "command"): "never run",
        ("N/A", "N/A", "command"): "names nothing",
        ("pytest tests/test_a.py::test_b", revision, "test"): "names no file",
        ("tests/test_a.py -k retry", revision, "test"): "names no file",
        (f"{PATH} and src/other.py", revision): "names no file",
        ("src/*.py", revision): "names no file",
        ("src/", revision): "folder",
        (f"{PATH}:900", revision): "only 14 lines",
    }
    project.record("a.md", record("by-hand", *causes))
    for check, cause in zip(checks(memory), causes.values(), strict=True):
        assert (check["state"], cause in check["reason"]) == ("unverifiable", True), check
    assert not (project.path / "was-run").exists()


def test_a_record_reads_nothing_outside_and_gives_git_no_option(
    memory, project, revision, tmp_path
):
    outside, written = tmp_path / "outside.txt", tmp_path / "written"
    outside.write_text("private\n")
    (project.path / "link.txt").symlink_to(outside)
    (project.path / "folder").symlink_to(tmp_path)
    os.mkfifo(project.path / "pipe.txt")
    its_hash = "sha256:" + hashlib.sha256(b"private\n").hexdigest()
    paths = ["../outside.txt", str(outside), "link.txt", "folder/outside.txt", "..\\outside.txt"]
    paths += [".git/config", "src/../.GIT/HEAD", "pipe.txt", "a\nb.py", "a\0.py", "x" * 999]
    revisions = [
        f"--output={written}",
        "-p",
        f"$(touch {written})",
        ":/Change",
        "HEAD@{0}",
        "a\nHEAD",
    ]
    sources = [(path, its_hash) for path in paths] + [(PATH, each) for each in revisions]
    options = [(f"--output={written}", revision), (":(glob)**", revision), ("-h.py:1", revision)]
    project.record("a.md", record("by-hand", *sources, *options))
    assert verdicts(memory)[: len(sources)] == ["unverifiable"] * len(sources)
    assert set(verdicts(memory)) == {"unverifiable", "missing"}
    assert "private" not in str(memory.get(id="by-hand")) + str(memory.for_path(path="."))
    assert not written.exists()


def test_checks_run_no_program_of_the_repository_and_write_nothing(
    memory, project, revision, tmp_path
):
    cite(memory, project, revision)
    project.write(".gitattributes", "*.py filter=mark diff=mark\n")
    for key in ("core.fsmonitor", "filter.mark.clean", "filter.mark.smudge", "diff.mark.textconv"):
        project.git("config", key, f"touch {tmp_path}/was-run; cat")
    (project.path / PATH).unlink()
    project.write(NEW, EDITED)

    def files():
        return {file: file.stat().st_ctime_ns for file in project.path.rglob("*")}

    before = files()
    assert memory.get(id="by-hand")["evidence"] == "changed"
    assert files() == before
    assert not (tmp_path / "was-run").exists()


@pytest.mark.parametrize("driver", ["mark.clean", "Mark.2.process", "a=b.clean"])
def test_a_look_for_edited_files_runs_no_filter(stopped_daemon, project, tmp_path, driver):
    stopped_daemon.start_probed({"LARGE_GIT_INDEX_BYTES": 0})
    name, memory = driver.rpartition(".")[0], stopped_daemon.client().memory
    project.write(PATH, CODE)
    project.write(NEW, HEAD)
    # Git reads a file that is no older than its index, since the times prove nothing then.
    os.utime(project.write("recent.py", TAIL), (0, time.time() + 3600))
    project.write(".gitattributes", f"*.py filter={name}\n")
    project.record("a.md", record("a", (f"{PATH}::delay", project.commit())))
    project.git("config", f"filter.{driver}", f"touch {tmp_path}/was-run; cat")
    project.git("config", f"filter.{name}.required", "true")
    project.write(PATH, HEAD + TAIL)
    project.write(NEW, HEAD + CITED)
    assert memory.get(root=project.root, id="a")["evidence"] == "moved"
    assert memory.check(root=project.root, since="HEAD")["sources"]["moved"] == 1
    assert not (tmp_path / "was-run").exists()


def test_the_daemons_own_database_is_never_opened(client, home):
    checkout = Project(home)
    checkout.git("init")
    (home / "link.txt").symlink_to("cairn.db-shm")
    os.link(home / "cairn.db", home / "twin.txt")
    checkout.write("gone.txt", CODE)
    client.memory.create(root=checkout.root, id="renamed", title="It holds", sources=["gone.txt"])
    (home / "gone.txt").unlink()
    names = ("cairn.db", "cairn.db-wal", "link.txt", "twin.txt")
    checkout.record("a.md", record("a", *((name, "N/A") for name in names)))
    (checkout.records / "link.md").symlink_to(home / "cairn.db")
    report = client.memory.check(root=checkout.root)
    reasons = [found["check"]["reason"] for found in report["evidence"]]
    assert reasons == ["it is Cairn's own database"] * 4 + ["the file is gone"]
    for name in ("cairn.db", "cairn.db-shm"):
        with open(home / name, "r+b") as file, pytest.raises(BlockingIOError):
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_no_verdict_is_older_than_the_file(memory, project, revision):
    project.record("a.md", record("by-hand", (LINES, revision)))
    file = project.path / PATH
    for content, state in [(EDITED, "changed"), (CODE, "unchanged")] * 15:
        file.write_text(content)
        os.utime(file, (1, 1))  # The same size and the same time.
        assert verdicts(memory) == [state]


@pytest.fixture
def programs(tmp_path, monkeypatch, stopped_daemon):
    """The only folder on the PATH of a daemon."""
    (folder := tmp_path / "bin").mkdir()
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(folder))
        stopped_daemon.start()
    return folder


def install_git(folder, script):
    (folder / "git").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "git").chmod(0o755)


def test_a_repeated_query_starts_no_process(programs, stopped_daemon, project, tmp_path):
    log = tmp_path / "git.log"
    install_git(programs, f'echo "$*" >> {log}; exec {shutil.which("git")} "$@"')
    for name in ("same", "edited", "renamed", "deleted"):
        project.write(f"{name}.py", f"{name} = 'a line that only the {name} file has'\n")
    revision = project.commit()
    sources = [(f"{name}.py:1", revision) for name in ("same", "edited", "renamed", "deleted")]
    project.record("a.md", record("a", *sources, ("same.py", "f" * 40)))
    project.write("edited.py", "other\n")
    project.git("mv", "renamed.py", "later.py")
    project.git("rm", "deleted.py")
    client = stopped_daemon.client()

    def states():
        packet = client.memory.search(root=project.root, query="holds")
        return [source["check"]["state"] for source in packet["primary_sources"]]

    expected = ["unchanged", "changed", "moved", "missing", "unverifiable"]
    assert states() == expected
    started = log.read_text()
    assert started.count("cat-file") == 1
    (project.path / "same.py").touch()
    assert [states(), states(), log.read_text()] == [expected, expected, started]


def state_of(memory, project, word, reference, revision):
    """The verdict of a new record's first search."""
    project.record(f"{word}.md", record(word, (reference, revision), title=word))
    [source] = memory.search(root=project.root, query=word)["primary_sources"]
    return source["check"]["state"]


def test_first_searches_share_one_git_until_the_repository_changes(daemon, project, revision):
    memory, process = daemon.client().memory, psutil.Process(daemon.process.pid)
    assert state_of(memory, project, "apple", LINES, revision) == "unchanged"
    [git] = process.children()
    assert state_of(memory, project, "banana", LINES, "f" * 40) == "unverifiable"
    assert process.children() == [git]
    project.write(NEW, CODE)
    later = project.commit()
    assert state_of(memory, project, "cherry", NEW, later) == "unchanged"
    [successor] = process.children()
    assert successor != git
    successor.kill()
    wait_until(lambda: successor.status() == psutil.STATUS_ZOMBIE)
    assert state_of(memory, project, "damson", LINES, later) == "unchanged"


def test_a_line_break_in_a_folders_name_misleads_no_later_search(daemon, project, revision):
    memory = daemon.client().memory
    project.record("a.md", record("a", (LINES, revision)))
    (project.path / PATH).unlink()
    project.write("two\nlines/retry.py", HEAD)
    project.write("other.py", TAIL)
    later = project.commit()
    assert memory.review(root=project.root)["total"] == 1
    project.write("other.py", CODE)
    assert state_of(memory, project, "apple", "other.py", later) == "changed"
    assert state_of(memory, project, "banana", "other.py:3", later) == "moved"


def test_git_does_not_stay_beside_a_daemon_at_rest(stopped_daemon, project, revision):
    stopped_daemon.start_probed({"GIT_READER_SECONDS": 0.2})
    memory = stopped_daemon.client().memory
    assert state_of(memory, project, "apple", LINES, revision) == "unchanged"
    wait_until(lambda: not psutil.Process(stopped_daemon.process.pid).children())
    assert state_of(memory, project, "banana", LINES, "f" * 40) == "unverifiable"


def test_what_git_showed_for_one_source_vouches_only_for_the_same_bytes(daemon, project, revision):
    memory = daemon.client().memory
    assert state_of(memory, project, "apple", LINES, revision) == "unchanged"
    assert state_of(memory, project, "banana", f"{PATH}:9", revision) == "unchanged"
    assert state_of(memory, project, "cherry", f"{PATH}:90", revision) == "unverifiable"
    assert state_of(memory, project, "damson", LINES, f"{revision} dirty") == "unverifiable"
    assert state_of(memory, project, "elder", f"{PATH}::absent", revision) == "missing"
    project.write(PATH, EDITED)
    assert state_of(memory, project, "fig", f"{PATH}:8-9", revision) == "changed"


def test_a_git_that_fails_is_named_and_calls_nothing_missing(memory, project, revision):
    project.write("b.py", CODE)
    project.write("c.py", CODE)
    revision = project.commit()
    cited = {"renamed": f"{PATH}::delay", "edited": "b.py::delay", "same": "c.py::delay"}
    for name, place in cited.items():
        memory.create(id=name, title="It holds", sources=[place])
    project.record("by-hand.md", record("by-hand", (LINES, revision)))
    project.git("mv", PATH, "renamed.py")
    project.write("b.py", EDITED)
    config = (project.path / ".git/config").read_text()
    project.write(".git/config", config + "[broken\n")

    def states():
        packet = memory.search(query="holds")
        return {each["record_id"]: each["check"]["state"] for each in packet["primary_sources"]}

    # A hash tells without git whether the code in its file is the same.
    by_hash = {"edited": "changed", "same": "unchanged"}
    assert states() == by_hash | {"renamed": "unverifiable", "by-hand": "unverifiable"}
    report = memory.check()
    assert (report["ok"], report["unchecked"]) == (False, 2)
    assert report["limitations"][0].startswith("2 sources left unchecked: git failed: bad config")
    project.write(".git/config", config)
    assert states() == by_hash | {"renamed": "moved", "by-hand": "moved"}


def test_a_git_that_is_absent_or_hangs_costs_only_the_verdict(
    programs, stopped_daemon, project, revision
):
    project.record("a.md", record("a", (LINES, revision)))
    memory = stopped_daemon.client().memory

    def check():
        return memory.search(root=project.root, query="holds")["primary_sources"][0]["check"]

    assert check()["reason"].startswith("no git")
    install_git(programs, f"echo $$ > {programs}/pid; exec {shutil.which('sleep')} 100")
    project.write(PATH, CODE + "# more\n")
    assert "ran out of time" in check()["reason"]
    wait_until(lambda: not psutil.pid_exists(int((programs / "pid").read_text())))
    install_git(programs, f'exec {shutil.which("git")} "$@"')
    assert check()["state"] == "unchanged"


def test_show_has_a_diff_with_the_files_line_numbers(memory, project, revision):
    project.record("a.md", record("a", (LINES, revision)))
    project.write(PATH, "# a\n# b\n" + EDITED)
    check = memory.get(id="a")["sources"][0]["check"]
    assert (check["now"], check["first_line"], check["last_line"]) == (f"{PATH}:10-12", 10, 12)
    first, second, third = CITED.splitlines()
    assert check["diff"].split("\n") == [
        *(f"--- {LINES} (as cited)", f"+++ {PATH}:10-12 (now)", "@@ -8,3 +10,3 @@"),
        *(f" {first}", f"-{second}", f"+{second.replace('2', '3')}", f" {third}"),
    ]


def test_a_check_names_the_file_for_as_long_as_it_is_there(memory, project, revision):
    cited = [(f"{PATH}::delay", revision), (LINES, revision), (LINES, "N/A"), ("gone.py", revision)]
    project.record("by-hand.md", record("by-hand", *cited))
    file = str(project.write(PATH, HEAD + TAIL))
    shown = [source["check"] for source in memory.get(id="by-hand")["sources"]]
    for found in (checks(memory), shown):
        assert [(check["state"], check["file"], check["first_line"]) for check in found] == [
            *((state, file, None) for state in ("missing", "changed", "unverifiable")),
            ("missing", None, None),
        ]


def test_many_unchanged_sources_do_not_push_out_a_stale_ones_verdict(
    project, revision, monkeypatch
):
    def citation(reference):
        return Citation("repository", reference, revision, content_hash=None)

    monkeypatch.setattr("cairnd.memory.evidence.verdicts.MOST_CACHED", 2)
    project.write(PATH, EDITED)
    cache, stale = VerdictCache(project.root), citation(LINES)
    first = cache.judge([stale], 60)[stale]
    others = cache.judge([citation(f"{PATH}:1-{last}") for last in (1, 2, 3, 4)], 60)
    assert (first.state, {each.state for each in others.values()}) == ("changed", {"unchanged"})
    assert cache.judge([stale], 60)[stale] is first
