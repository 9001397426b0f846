"""The extension in a real VS Code. That is slow to start, so one test goes through all of it."""

import signal

import pytest

from support.programs import needs
from support.vscode import EXTENSION, PATIENCE_SECONDS, vs_code
from support.waiting import wait_until

pytestmark = [
    needs("code-server", "chromium", "npm"),
    pytest.mark.skipif(not (EXTENSION / "node_modules").exists(), reason="needs `make vscode`"),
    pytest.mark.timeout(900),
]

STATUS, ROW, LINE = ".statusbar-item", ".sidebar .monaco-list-row", ".view-line"
LENS, NOTICE = ".codelens-decoration a", ".notification-list-item"
INBOX = ".pane:has([aria-label='Inbox Section']) .monaco-list-row"
PICK, BOX = ".quick-input-list .monaco-list-row", ".quick-input-message"
GROW, SHRINK = "def grow(size):\n    return size * 2\n", "def shrink(pool):\n    pool.pop()\n"
ABOVE = "import os\n" * 24
# VS Code's watcher often loses a new folder, and all that then happens in it. Now it always does.
UNWATCHED = {"files.watcherExclude": {"**/inner/**": True}}


def test_a_day_in_vs_code(stopped_daemon, project, home, request):
    # The daemon resolves links, and the editor must not take its paths for other files.
    (linked := project.path.with_name("linked")).symlink_to(project.path)
    window = {"width": 1280, "height": 1000}  # A list has only the rows that are in view.
    environment = stopped_daemon.environment
    with vs_code(linked, home / "vscode", environment, UNWATCHED, viewport=window) as code:
        code.run("Cairn: Search the Memory")
        code.shows(NOTICE, "this workspace has no memory")
        code.lacks(STATUS, "Cairn")
        assert not stopped_daemon.places.is_locked()

        daemon, client = map(request.getfixturevalue, ["daemon", "client"])
        client.memory.create(root=project.root, title="Tea first", audience="personal")
        code.shows(STATUS, "Cairn: 0 stale")
        assert not (project.path / ".agent-memory").exists()

        record, ask_approval = map(request.getfixturevalue, ["record", "ask_approval"])
        search_leads_to_the_record_and_its_code(code)
        a_selection_is_remembered(code, daemon, client, project)
        a_save_makes_a_record_stale_and_it_is_kept(code, client, project, record)
        a_change_from_elsewhere_is_superseded(code, client, project, record)
        a_function_is_followed_until_it_is_gone(code, client, project)
        code_that_is_gone_from_a_subfolder_is_settled(code, client, project)
        a_dead_mention_is_listed(code, project)
        a_proposal_is_shared_from_the_inbox(code, client, project)
        records_are_looked_after_from_the_inbox(code, client, project)

        daemon.stop()
        code.shows(".sidebar", "The daemon is not running.")
        daemon.start()
        code.shows(STATUS, "Cairn: 0 stale")
        an_approval_is_shown_whole_and_answered(code, client, ask_approval)


def search_leads_to_the_record_and_its_code(code):
    code.run("Cairn: Search the Memory")
    code.input.fill("zebra")
    code.shows(PICK, "No record matches.")
    code.input.fill("café")
    code.shows(PICK, "The retry delay doubles — up to 30 s, café 😀.")
    code.input.press("Enter")
    code.shows(".tab.active", "fact-retries-back-off")

    code.run("Cairn: Search the Memory")
    code.input.fill("jitt")
    code.shows(PICK, "Retries back off").get_by_label("Go to the cited code").click()
    code.shows(LENS, "Retries back off")
    code.shows(STATUS, "Ln 3, Col 1")
    code.shows(".monaco-editor[data-uri$='/linked/retry.py']")


def a_selection_is_remembered(code, daemon, client, project):
    code.shows(LINE, "step_10").click()
    for key in ("Home", "Shift+ArrowDown", "Shift+ArrowDown"):
        code.page.keyboard.press(key)
    code.run("Cairn: Remember the Selection")
    code.answer("retry.py:10-11", "Steps are counted by $(CC)")
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        code.shows(PICK, "For the team").click()
        code.shows(NOTICE, "waiting for the daemon")
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    code.shows(LENS, "Steps are counted by $(CC)")
    packet = client.memory.for_path(root=project.root, path="retry.py", line=10)
    assert [source["reference"] for source in packet["primary_sources"]] == ["retry.py:10-11"]


def a_save_makes_a_record_stale_and_it_is_kept(code, client, project, record):
    code.shows(LINE, "step_4").click()
    for key in ("End", "4", "Control+s"):
        code.page.keyboard.press(key)
    code.shows(LENS, "[STALE] Retries back off")
    code.shows(".squiggly-warning")
    project.commit()
    code.page.keyboard.press("5")
    code.shows(STATUS, "Cairn: 1 stale").click()
    code.shows(ROW, "Retries back off").click()
    code.shows(f".monaco-diff-editor .modified {LINE}", "step_4 = 44")
    code.shows(".sidebar .message", "Jitter spreads the herd.")
    code.shows(ROW, "Keep").click()
    code.shows(NOTICE, "save retry.py first")
    code.shows(".tab", "retry.py").click()
    code.run("File: Revert File")
    code.lacks(".tab.dirty")
    code.shows(".tab", "cited ↔ now").click()
    code.shows(ROW, "Keep").click()
    code.shows(STATUS, "Cairn: 0 stale")
    code.lacks(".tab", "cited ↔ now")
    assert client.memory.get(root=project.root, id=record["id"])["flags"] == []


def a_change_from_elsewhere_is_superseded(code, client, project, record):
    def change(old, new):
        project.write("retry.py", (project.path / "retry.py").read_text().replace(old, new))

    change("= 44", "= 45")
    code.shows(ROW, "Retries back off").click()
    code.shows(f".monaco-diff-editor .modified {LINE}", "step_4 = 45")
    change("= 45", "= 46")  # Nobody may keep a record for code that they have not seen.
    code.shows(ROW, "Keep").click()
    code.shows(NOTICE, "the code has changed again")
    code.shows(f".monaco-diff-editor .modified {LINE}", "step_4 = 46")

    code.shows(ROW, "Supersede").click()
    code.shows(BOX, "It will cite retry.py:3-5")
    change("step_1 =", f"{ABOVE}step_1 =")
    code.answer("Supersede", "Retries [wait](command:x) longer")
    code.shows(NOTICE, "the new record cites retry.py:27-29")
    [new] = client.memory.get(root=project.root, id=record["id"])["superseded_by"]
    [source] = client.memory.get(root=project.root, id=new)["sources"]
    assert (source["reference"], source["check"]["state"]) == ("retry.py:27-29", "unchanged")


def a_function_is_followed_until_it_is_gone(code, client, project):
    project.write("pool.py", GROW + SHRINK)
    code.shows(".pane-header", "Standing instructions").click()
    code.page.keyboard.press("Control+p")
    code.input.fill(str(project.path.with_name("linked") / "pool.py"))
    code.shows(PICK, "pool.py").click()
    code.shows(LINE, "grow").click()
    for key in ("Home", "Shift+ArrowDown", "Shift+ArrowDown"):
        code.page.keyboard.press(key)
    code.run("Cairn: Remember the Selection")
    code.shows(".quick-input-title", "pool.py:1-2")
    project.write("pool.py", SHRINK + ABOVE + GROW)
    project.commit()
    code.answer("pool.py:1-2", "Pools grow by 2")
    code.shows(PICK, "Always, for me in this project").click()
    code.shows(ROW, "Pools grow by 2")
    [old] = client.memory.instructions(root=project.root)["items"]
    [source] = client.memory.get(root=project.root, id=old["id"])["sources"]
    assert (old["audience"], source["reference"]) == ("personal", "pool.py::grow")

    project.write("pool.py", SHRINK + ABOVE + GROW.replace("2", "3"))
    code.shows(ROW, "personal · contradicted").click()
    code.shows(".sidebar .message", "contradicted: 2 is now 3")
    code.shows(".monaco-diff-editor .modified [class*=TextEditorDecorationType]")
    code.shows(ROW, "Keep").click()
    code.answer("What should the claim say?", "Pools grow by 3")
    code.shows(STATUS, "Cairn: 0 stale")

    project.write("pool.py", SHRINK + ABOVE + SHRINK.replace("shrink", "drain"))
    code.shows(ROW, "missing · pool.py::grow").click()
    code.shows(ROW, "Supersede").click()
    code.shows(BOX, "The cited code is gone")
    code.answer("Supersede", "Pools are fixed")
    code.shows(NOTICE, "the new record cites nothing")


def code_that_is_gone_from_a_subfolder_is_settled(code, client, project):
    project.write("inner/last.py", SHRINK + GROW)
    (project.path / "inner/.agent-memory").mkdir()
    project.commit()
    root = f"{project.root}/inner"
    moved, retired = (
        client.memory.create(root=root, title=title, sources=["last.py:3-4"])["id"]
        for title in ("It has a new place", "It is of no use")
    )
    project.write("inner/last.py", SHRINK)
    project.write("inner/other.py", "class Pool:\n    factor = 2\n")
    code.shows(STATUS, "Cairn: 2 stale")
    code.shows(ROW, "It is of no useinner").click()
    code.shows(ROW, "Retire").click()
    code.shows(STATUS, "Cairn: 1 stale")
    code.shows(ROW, "It has a new place").click()
    code.shows(ROW, "Keep: say where").click()
    code.answer("Where is the code now?", "other.py::Pool")
    code.shows(STATUS, "Cairn: 0 stale")
    assert client.memory.get(root=root, id=retired)["status"] == "superseded"
    assert client.memory.get(root=root, id=moved)["sources"][0]["reference"] == "other.py::Pool"

    # Only the user can say whether lines that were rewritten are still the same code.
    project.write("inner/job.py", "start()\nrun(fast, twice)\nstop()\n")
    client.memory.create(root=root, title="It runs twice", sources=["job.py:2"])
    project.write("inner/job.py", "start()\nrun(slow, once)\nstop()\n")
    code.shows(ROW, "It runs twice").click()
    code.shows(ROW, "Keep: say where")
    code.shows(ROW, "Supersede").click()
    code.answer("Supersede", "It runs once")
    code.shows(PICK, "job.py:2").click()
    code.shows(".quick-input-widget .monaco-button", "OK").click()
    code.shows(NOTICE, "the new record cites job.py:2")

    # No record changes, and VS Code hears nothing: only the daemon's count of edits tells.
    code.shows(STATUS, "Cairn: 0 stale")
    project.write("inner/job.py", "start()\nrun(slow, never)\nstop()\n")
    code.shows(STATUS, "Cairn: 1 stale")
    project.write("inner/job.py", "start()\nrun(slow, once)\nstop()\n")
    code.shows(STATUS, "Cairn: 0 stale")


def a_dead_mention_is_listed(code, project):
    project.write("AGENTS.md", "# Agents\n\nSee `inner/other.py` first.\n")
    project.commit()
    (project.path / "inner/other.py").rename(project.path / "inner/pools.py")
    project.commit()
    code.run("Cairn: Refresh")
    code.shows(ROW, "inner/other.py renamed to inner/pools.py").click()
    code.shows(STATUS, "Ln 3, Col 6")


def a_proposal_is_shared_from_the_inbox(code, client, project):
    client.memory.create(root=project.root, title="Use pnpm", always=True, by_agent=True)
    code.shows(ROW, "waits for you")
    code.shows(".pane-header", "Inbox").click()
    code.shows(INBOX, "Use pnpm").click()
    code.shows(PICK, "for the team").click()
    code.answer("every agent", "Install with pnpm")
    assert "team" in code.shows(ROW, "Install with pnpm").inner_text()
    code.lacks(ROW, "Use pnpm")


def records_are_looked_after_from_the_inbox(code, client, project):
    here = {"root": project.root}
    project.write("wide.py", GROW)
    wide = client.memory.create(**here, title="It grows", sources=["wide.py"])["id"]
    for number in range(3):
        project.write("wide.py", f"{GROW}step = {number}\n")
        client.memory.reaffirm(**here, id=wide)
    twins = [client.memory.create(**here, title="Logs rotate nightly")["id"] for _ in range(2)]
    code.shows(INBOX, "Logs rotate").click()
    code.shows(PICK, "Retire").click()
    code.lacks(INBOX, "Logs rotate")
    assert client.memory.get(**here, id=twins[0])["superseded_by"] == twins[1:]
    code.shows(INBOX, "It grows").click()
    code.shows(PICK, "Narrow").click()
    code.answer("What should it cite?", "wide.py::grew")
    code.shows(BOX, "not stored")
    code.answer("What should it cite?", "wide.py::grow")
    code.lacks(INBOX, "It grows")
    assert client.memory.get(**here, id=wide)["sources"][0]["reference"] == "wide.py::grow"


def an_approval_is_shown_whole_and_answered(code, client, ask_approval):
    approval = ask_approval(f"echo {'padding ' * 40}&& first_end\necho \u202esecond_end")
    code.shows(STATUS, "1 to approve")
    code.shows(NOTICE, "an agent asks").get_by_text("Review").click()
    code.shows(LINE, "first_end")
    code.shows(LINE, r"\u{202e}second_end")
    code.shows(LENS, "Allow").click()
    wait_until(lambda: client.approvals.get(id=approval)["status"] == "allowed", PATIENCE_SECONDS)
    code.lacks(STATUS, "to approve")
    code.lacks(".tab", "Approval")
    code.lacks(NOTICE, "an agent asks")
