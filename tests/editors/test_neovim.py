import signal
import sqlite3
from contextlib import closing

import pytest

from support.neovim import Neovim
from support.programs import needs
from support.waiting import wait_until

pytestmark = needs("nvim")

CITED = {3: "Retries back off", 4: "", 5: ""}


@pytest.fixture
def start_nvim(stopped_daemon, project, home):
    started = []

    def start(**options):
        (scratch := home / "nvim").mkdir()
        started.append(Neovim(project.path, scratch, stopped_daemon.environment, options))
        return started[-1]

    yield start
    for editor in started:
        editor.close()


@pytest.fixture
def nvim(record, start_nvim):
    """It shows retry.py, with its marks."""
    editor = start_nvim()
    editor.open("retry.py")
    wait_until(lambda: editor.marks() == CITED)
    return editor


def test_search_follows_the_typing_and_jumps_to_the_claim(nvim, record):
    nvim.type(":Cairn<CR>jitt")
    wait_until(lambda: "Retries back off" in nvim.floats())
    assert "Jitter spreads the herd." in nvim.floats()
    nvim.type("<C-u>café")
    wait_until(lambda: "doubles — up to 30 s, café 😀." in nvim.floats())
    nvim.type("<C-u>zebra")
    wait_until(lambda: "No record matches." in nvim.floats())
    nvim.type("<C-u>herd<CR>")  # Enter comes before the answer.
    wait_until(lambda: nvim.place()[0] == record["file"])
    assert "Jitter spreads the herd." in nvim.place()[1]
    assert nvim.floats() == ""
    wait_until(lambda: nvim.api.api.get_mode()["mode"] == "n")


def test_search_leads_to_the_cited_code_and_to_quickfix(nvim, client, project):
    odd = project.write("a dir/100% #1 | café.py", "one\ntwo\n")
    sources = [f"{odd}:2"]
    client.memory.create(root=project.root, title="Retries are logged", sources=sources)
    nvim.type(":Cairn search retries logged<CR><C-o>")
    wait_until(lambda: nvim.place() == (str(odd), "two"))
    wait_until(lambda: nvim.marks() == {2: "Retries are logged"})
    nvim.type(":Cairn search retries logged<CR>")
    wait_until(lambda: "back off" in nvim.floats())
    nvim.type("<C-n><C-o>")
    wait_until(lambda: nvim.place()[1] == "step_3 = 3")
    nvim.type(":Cairn search retries<CR><C-q>")
    assert len(wait_until(nvim.api.funcs.getqflist)) == 2


def test_marks_follow_moved_code_and_show_what_is_stale(nvim, client, project, record):
    nvim.type("ggOimport time<Esc>:write<CR>")
    wait_until(lambda: nvim.marks() == {4: "Retries back off", 5: "", 6: ""})
    assert nvim.signs(3, 4, 6, 7) == " ││ "
    nvim.type("5GA + 1<Esc>:write<CR>")
    wait_until(lambda: nvim.marks().get(4) == "stale (changed): Retries back off")
    assert nvim.signs(3, 4, 6, 7) == " !! "
    nvim.type(":Cairn why<CR>")
    wait_until(lambda: "[STALE] Retries back off" in nvim.floats())
    nvim.type("4G<CR>")
    wait_until(lambda: "The retry delay doubles" in nvim.place()[1])
    nvim.type("<C-^>")
    client.memory.supersede(
        root=project.root, id=record["id"], title="Fixed delay", sources=["retry.py:9"]
    )
    wait_until(lambda: nvim.marks() == {9: "Fixed delay"})
    nvim.type(":Cairn marks<CR>")
    wait_until(lambda: nvim.marks() == {})


def test_a_symbol_that_is_gone_is_marked_on_the_first_line(nvim, client, project):
    project.write("pool.py", "import os\n\ndef connect():\n    return os.getpid()\n")
    project.commit()
    client.memory.create(root=project.root, title="One pool", sources=["pool.py::connect"])
    project.write("pool.py", "import os\n")
    nvim.open("pool.py")
    wait_until(lambda: nvim.marks() == {1: "stale (missing): One pool"})


def test_a_selection_is_remembered_with_its_source(nvim, client, project):
    nvim.type('10GVjj:Cairn remember<CR>Steps: "ten" to twelve | %<CR>')
    nvim.wait_for_notice("remembered retry.py:10-12")
    [record_id] = client.memory.for_path(root=project.root, path="retry.py", line=11)["record_ids"]
    record = client.memory.get(root=project.root, id=record_id)
    assert record["claims"][0]["text"] == 'Steps: "ten" to twelve | %'
    assert (record["sources"][0]["reference"], record["evidence"]) == (
        "retry.py:10-12",
        "unchanged",
    )
    wait_until(lambda: {10, 11, 12} < nvim.marks().keys())


def test_a_selection_is_followed_while_the_claim_is_typed_or_else_refused(nvim, project):
    def remember_while_it_becomes(text):
        nvim.api.command("10,12Cairn remember")
        project.write("retry.py", text)
        nvim.api.exec_lua('answer("Steps are counted")')

    nvim.api.exec_lua("vim.ui.input = function(_, done) _G.answer = done end")
    saved = (project.path / "retry.py").read_text()
    remember_while_it_becomes("import os\n" * 24 + saved)
    nvim.wait_for_notice("remembered retry.py:34-36")
    remember_while_it_becomes(saved.replace("step_11", "other"))
    nvim.wait_for_notice("select them again")


def test_unsaved_lines_are_not_cited_and_the_claim_is_kept(nvim, client, project):
    nvim.type("ggOnew<Esc>:Cairn remember It is new<CR>")
    nvim.wait_for_notice("save the file first")
    assert len(client.memory.list(root=project.root)["items"]) == 1
    nvim.type(":write<CR>:Cairn remember<CR><CR>")
    nvim.wait_for_notice("remembered retry.py:1")
    wait_until(lambda: nvim.marks().get(1) == "It is new")


def test_a_records_problems_are_diagnostics_on_save(nvim, record, project):
    nvim.open(record["file"])
    nvim.type(":%s/^kind: fact/kind: rumour/<CR>:write<CR>")
    [(line, severity, message)] = wait_until(nvim.diagnostics)
    assert (nvim.api.current.buffer[line - 1], severity) == ("kind: rumour", 1)
    assert "rumour" in message
    (project.path / "retry.py").unlink()
    nvim.type("u:write<CR>")
    wait_until(
        lambda: ["retry.py:3-5 missing" in told for *_, told in nvim.diagnostics()] == [True]
    )


def test_an_approval_is_announced_shown_in_full_and_answered(nvim, client, ask_approval):
    first = ask_approval("make deploy\nrm -r \x1b[2Kbuild \u202e")
    nvim.wait_for_notice("an agent asks to use shell")
    run = client.agent_runs.create(model="m", mode="supervised")["id"]
    second = ask_approval(run_id=run)
    nvim.type(":Cairn approvals<CR>")
    assert "  │ make deploy\n  │ rm -r \\x1b[2Kbuild \\u202e\n" in wait_until(nvim.floats)
    nvim.type("<CR>/> Deny<CR><CR>")  # On the heading, Enter answers nothing.
    nvim.wait_for_notice(f"approval {first} is denied")
    assert client.approvals.get(id=second)["status"] == "pending"
    nvim.type(":Cairn approvals<CR>")
    wait_until(nvim.floats)
    nvim.type("G<CR>")
    answered = client.approvals.wait(id=second)
    assert (answered["status"], answered["scope"]) == ("allowed", "group")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_it_reconnects_and_catches_up_after_a_restart(nvim, daemon, project, ask_approval, ending):
    daemon.stop(ending)
    wait_until(lambda: not nvim.is_connected())
    (file,) = project.records.iterdir()
    file.write_text(file.read_text().replace("Retries back off", "Edited meanwhile"))
    daemon.start()  # This fails if the plugin has started one unasked.
    wait_until(lambda: nvim.marks().get(3) == "Edited meanwhile")
    ask_approval()
    nvim.wait_for_notice("an agent asks")


def test_a_frozen_daemon_blocks_nothing_and_its_call_survives_a_crash(nvim, daemon, project):
    daemon.process.send_signal(signal.SIGSTOP)
    nvim.type(":7Cairn remember Sent twice<CR>:write<CR>Gostill typing<Esc>")
    wait_until(lambda: nvim.place()[1] == "still typing")
    daemon.stop(signal.SIGKILL)
    nvim.wait_for_notice("remembered retry.py::step_7")
    assert len(list(project.records.glob("*sent-twice*"))) == 1


def test_a_users_own_requests_survive_a_crash_and_take_effect_once(nvim, daemon, client):
    ask = """
        local request, method, params = require("cairn").request, ...
        _G.replies = _G.replies or {}
        request(method, params, function(failure)
          table.insert(replies, failure and failure.message or method)
        end)
        assert(params == nil or params.idempotency_key == nil)
    """
    daemon.process.send_signal(signal.SIGSTOP)
    nvim.api.exec_lua(ask, "daemon.status")
    nvim.api.exec_lua(ask, "conversations.create", {"title": "Once"})
    daemon.stop(signal.SIGKILL)
    wait_until(lambda: nvim.api.exec_lua("return #replies") == 2)
    assert sorted(nvim.api.exec_lua("return replies")) == ["conversations.create", "daemon.status"]
    assert [row["title"] for row in client.conversations.list()["items"]] == ["Once"]
    # Had the first sending been carried out, this receipt would have answered the second.
    with closing(sqlite3.connect(daemon.places.database)) as db:
        assert "Conversation" in str(db.execute("SELECT result FROM idempotency_keys").fetchall())


def test_a_project_with_a_memory_starts_the_daemon(start_nvim, project):
    nvim = start_nvim()
    nvim.open(project.record("broken.md", "---\nid: [\n---\n# Broken\n"))
    assert wait_until(nvim.diagnostics)[0][1] == 1


def test_other_projects_are_left_alone(client, start_nvim, project):
    nvim = start_nvim()
    nvim.open(project.write("README.md", "# Plain\n"))
    nvim.type(":write<CR>:Cairn approvals<CR>")
    nvim.wait_for_notice("no approval is pending")
    assert client.memory.roots()["items"] == []


def test_mistakes_are_named(start_nvim):
    nvim = start_nvim(command="no-such-cairn", colour=True)
    nvim.wait_for_notice("there is no option colour")
    nvim.type(":Cairn serch<CR>:Cairn why<CR>:Cairn approvals<CR>")
    nvim.wait_for_notice("there is no action serch; use one of approvals")
    nvim.wait_for_notice("this buffer is not a file")
    nvim.wait_for_notice("cannot run no-such-cairn")
    nvim.api.exec_lua('require("cairn").request("memory.search", { query = "caf\\233" })')
    nvim.wait_for_notice("not UTF-8")
