"""`cairn lsp`, through Neovim's built-in client."""

import re
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from pygls.uris import to_fs_path
from pygls.workspace import PositionCodec

from cairn_client.language_server import completion
from cairn_client.language_server.buffers import Buffer
from cairn_client.language_server.documents import Document
from cairnd.memory.records import record as vocabulary
from support.lsp import LspNeovim
from support.programs import needs
from support.project import Project
from support.waiting import wait_until

pytestmark = needs("nvim")

ERROR, WARNING, HINT = 1, 2, 4
REAFFIRM = "Reaffirm “Retries back off”"


@pytest.fixture
def start_nvim(stopped_daemon, project, home):
    started = []

    def start(*folders):
        (scratch := home / "nvim").mkdir()
        started.append(LspNeovim([project.path, *folders], scratch, stopped_daemon.environment))
        return started[-1]

    yield start
    for editor in started:
        editor.close()


@pytest.fixture
def nvim(record, start_nvim):
    editor = start_nvim()
    editor.open("retry.py")
    return editor


def definition(nvim, text, offset=0):
    nvim.go_to(text, offset)
    found = nvim.request("textDocument/definition")
    return found and (to_fs_path(found["uri"]), found["range"]["start"]["line"] + 1)


def completions(nvim, after, row):
    """Type a row below the one that has `after`. Returns each label's row, once it is taken."""
    nvim.go_to(after)
    number, buffer = nvim.api.current.window.cursor[0], nvim.api.current.buffer
    buffer.append(f"{row} ", number)
    nvim.api.current.window.cursor = number + 1, len(row.encode())
    rows = {}
    for item in (nvim.request("textDocument/completion") or {"items": []})["items"]:
        nvim.lua('vim.lsp.util.apply_text_edits({...}, vim.fn.bufnr(), "utf-16")', item["textEdit"])
        rows[item["label"]], buffer[number] = buffer[number][:-1], f"{row} "
    del buffer[number]
    return rows


def test_cited_code_has_a_hover_a_lens_and_a_way_to_its_record(nvim, record, client, project):
    assert nvim.hover("step_4 ") == (
        "**Retries back off**\n\n"
        "- The retry delay doubles — up to 30 s, café 😀.\n- Jitter spreads the herd.\n\n"
        "Cairn fact · retry.py:3-5 unchanged"
    )
    assert nvim.hover("step_6 ") is None
    assert nvim.lenses() == [(3, "Retries back off")]
    assert nvim.diagnostics() == [] and nvim.actions(6) == {}
    assert nvim.actions(4, only=["source.fixAll"]) == {}
    nvim.execute(nvim.actions(4)["Open “Retries back off”"])
    assert wait_until(lambda: nvim.lua("return shown")) == [
        [record["file"], record["claims"][0]["line"]]
    ]

    wait_until(lambda: nvim.lua("return renewals") == 1)
    claim = "![x](http://a.invalid) <b> *a* _b_ max_wait `a[0]*2` \x1b"
    client.memory.create(root=project.root, title="Odd", claims=[claim], sources=["retry.py:9"])
    wait_until(lambda: nvim.lua("return renewals") == 2)
    shown = r"- !\[x\](http://a.invalid) \<b> \*a\* \_b\_ max_wait `a[0]*2` \\x1b"
    assert shown in nvim.hover("step_9 ")

    client.memory.supersede(
        root=project.root, id=record["id"], title="No more", sources=["retry.py"]
    )
    wait_until(lambda: sorted(nvim.lenses()) == [(1, "No more"), (9, "Odd")])


def test_a_claim_is_only_text_in_a_hover(nvim, client, project):
    shown = {
        "http://a.invalid/` ![x](b.png) `": r"http\://a.invalid/` ![x](b.png) `",
        "WWW.a.invalid/<img src=x>": r"WWW\.a.invalid/\<img src=x>",
        "See https://a.invalid/a_b and `http://b/*`": "See https://a.invalid/a_b and `http://b/*`",
        "# of tries": r"\# of tries",
        "> 5 fails": r"\> 5 fails",
        "1. Lock": r"1\. Lock",
        "-1 or 1.5": "-1 or 1.5",
    }
    client.memory.create(root=project.root, title="Odd", claims=[*shown], sources=["retry.py:9"])
    hover = wait_until(lambda: nvim.hover("step_9 "))
    assert hover.split("\n\n")[1].split("\n") == [f"- {each}" for each in shown.values()]


def test_a_save_that_makes_a_claim_stale_is_shown_until_it_is_reaffirmed(nvim, client, record):
    nvim.api.current.buffer[2] = "  step_3 = '😀'"
    assert "unchanged when last saved" in nvim.hover("step_4 ")
    nvim.api.command("write")
    [(line, severity, message)] = wait_until(nvim.diagnostics)
    assert (line, severity) == (3, WARNING) and "The retry delay doubles" in message
    [shown] = nvim.lua("return vim.diagnostic.get(0)")
    assert (shown["col"], shown["end_col"]) == (2, len("  step_3 = '😀'".encode()))
    assert nvim.lenses() == [(3, "[STALE] Retries back off")]

    nvim.api.current.buffer.append(["# new\f page", "# lines"], 0)
    wait_until(lambda: [line for line, *_ in nvim.diagnostics()] == [5])
    assert nvim.hover("step_2 ") is None and "STALE" in nvim.hover("step_5 ")
    nvim.execute(nvim.actions(5)[REAFFIRM])
    nvim.wait_for_notice("save the file first")
    assert client.memory.get(root=record["file"], id=record["id"])["flags"] == ["stale"]

    nvim.api.command("undo | silent edit!")
    nvim.execute(nvim.actions(3)[REAFFIRM])
    nvim.wait_for_notice("reaffirmed")
    wait_until(lambda: nvim.diagnostics() == [])
    assert client.memory.get(root=record["file"], id=record["id"])["flags"] == []


def test_a_contradiction_names_both_values_and_a_change_elsewhere_is_a_hint(nvim, client, project):
    code = "def wait():\n    delay = 30\n    sleep(delay)\n\n\n"
    code += "def load():\n    timeout = 5\n    fetch(timeout)\n    print('done')\n"
    project.write("net.py", code)
    project.commit()
    where = {"root": project.root, "audience": "personal"}
    client.memory.create(**where, title="The `delay` is 30", sources=["net.py::wait"])
    client.memory.create(root=project.root, title="The `timeout` is 5", sources=["net.py::load"])
    nvim.open(project.write("net.py", code.replace("30", "60").replace("done", "over")))
    wrong, away = sorted(wait_until(nvim.diagnostics))
    assert wrong[:2] == (1, WARNING) and "30 is now 60" in wrong[2]
    assert away[:2] == (6, HINT)
    assert (1, "[STALE] [personal] The `delay` is 30") in nvim.lenses()


def test_the_manuals_command_remembers_a_selection(nvim, client, project):
    manual = (Path(__file__).parents[2] / "docs" / "editors.md").read_text("utf-8")
    nvim.lua(re.search(r"```lua\n(vim.lsp.commands.*?)```", manual, re.DOTALL)[1])
    nvim.lua('vim.ui.input = function(_, done) done("Steps are counted") end')
    command = nvim.actions(10, 12)["Remember this code…"]
    project.write("retry.py", "import os\n" * 24 + (project.path / "retry.py").read_text())
    nvim.api.command("silent edit!")
    nvim.lua("local c = ...; vim.lsp.commands[c.command](c, {client_id = client})", command)
    nvim.wait_for_notice("remembered retry.py:34-36")
    assert (34, "Steps are counted") in nvim.lenses()


def test_a_record_shows_its_problems_and_follows_code_changed_elsewhere(nvim, record, project):
    nvim.open(record["file"])
    nvim.api.command("%s/^kind: fact/kind: fiction/ | write")
    [(line, severity, message)] = wait_until(nvim.diagnostics)
    assert (line, severity) == (3, ERROR) and "fiction" in message
    nvim.api.command("%s/^kind: fiction/kind: fact/ | write")
    wait_until(lambda: nvim.diagnostics() == [])

    project.write("retry.py", (project.path / "retry.py").read_text().replace("= 4", "= 44"))
    [(_, severity, message)] = wait_until(nvim.diagnostics)
    assert severity == WARNING and message.startswith("retry.py:3-5 changed")
    nvim.execute(nvim.actions(1)[REAFFIRM])
    wait_until(lambda: nvim.diagnostics() == [])


def test_a_dead_mention_is_underlined_in_a_note(nvim, project):
    project.write(".agent-memory/cairn.toml", 'include = ["AGENTS.md"]')
    project.write("AGENTS.md", "# Agents\n\n😀😀 See `src/pool.py` first.\n")
    pool = project.write("src/pool.py", "size = 1\n")
    project.commit()
    pool.unlink()
    commit = project.commit()
    nvim.open("AGENTS.md")
    assert wait_until(nvim.diagnostics) == [(3, WARNING, f"src/pool.py deleted in {commit[:7]}")]
    [shown] = nvim.lua("return vim.diagnostic.get(0)")
    assert nvim.api.current.buffer[2].encode()[shown["col"] : shown["end_col"]] == b"src/pool.py"


def test_a_memory_in_a_subfolder_has_lenses_and_so_has_a_personal_one(start_nvim, project, cli):
    nvim = start_nvim()
    nvim.open(project.write("inner/deep/a.py", "one\n"))
    assert nvim.lenses() == []
    (project.path / "inner/.agent-memory").mkdir()
    cli("remember", "It uses $(CC)", "-s", "deep/a.py:1", cwd=project.path / "inner")
    wait_until(lambda: nvim.lenses() == [(1, "It uses $(CC)")])

    nvim.open(project.write("b.py", "two\n"))
    assert nvim.lenses() == []
    cli("remember", "It is mine", "--personal", "-s", "b.py:1", cwd=project.path)
    wait_until(lambda: nvim.lenses() == [(1, "[personal] It is mine")])


def test_the_right_mention_is_underlined_and_fixed_without_a_memory(start_nvim, project):
    row = "😀 `docs/tox.ini.rst` and `tox.ini`"
    project.write("AGENTS.md", f"{row}\n")
    project.write("docs/tox.ini.rst", "About it")
    project.write("tox.ini", "[tox]")
    project.commit()
    project.git("mv", "tox.ini", "tox.toml")
    project.commit()
    nvim = start_nvim()
    nvim.open("AGENTS.md")
    [shown] = wait_until(lambda: nvim.lua("return vim.diagnostic.get(0)"))
    assert row.encode()[shown["col"] :] == b"tox.ini`" and shown["end_col"] == len(row.encode()) - 1
    line = {"start": {"line": 0, "character": 0}, "end": {"line": 0, "character": 0}}
    [fix] = nvim.request("textDocument/codeAction", range=line, context={"diagnostics": []})
    assert (fix["title"], fix["kind"]) == ("Change tox.ini to tox.toml", "quickfix")
    nvim.lua('vim.lsp.util.apply_workspace_edit(..., "utf-16")', fix["edit"])
    assert nvim.api.current.buffer[:] == ["😀 `docs/tox.ini.rst` and `tox.toml`"]
    nvim.api.command("write")
    wait_until(lambda: nvim.diagnostics() == [])
    assert not (project.path / ".agent-memory").exists()


def test_code_that_is_gone_and_a_submodule_are_covered(nvim, client, project):
    inner = Project.create(project.path / "vendor")
    file = inner.write("pool.py", "def kept():\n    pass\n\n\ndef grow():\n    return 2\n")
    inner.commit()
    project.write(".gitmodules", '[submodule "vendor"]\n\tpath = vendor\n')
    client.memory.create(root=project.root, title="It doubles", sources=["vendor/pool.py::grow"])
    inner.write("pool.py", "def kept():\n    pass\n")
    nvim.open(file)
    gone = "vendor/pool.py::grow is gone, and this was recorded of it: It doubles"
    assert wait_until(nvim.diagnostics) == [(1, WARNING, gone)]


def test_sources_and_relations_lead_somewhere_and_are_completed(nvim, client, project, record):
    relation = {"predicate": "depends-on", "target": record["id"]}
    other = client.memory.create(
        root=project.root, title="😀😀😀 Logs", sources=["retry.py:12"], relations=[relation]
    )
    code = project.write("retry.py", "# moved\n" + (project.path / "retry.py").read_text())
    nvim.open(other["file"])
    assert definition(nvim, "reference:") == (str(code), 13)
    assert definition(nvim, "`source-1`", 8) == (str(code), 13)
    assert definition(nvim, "target:") == (record["file"], 1)
    assert definition(nvim, "--depends-on--") == (record["file"], 1)
    assert definition(nvim, "kind: fact", 7) is None

    assert completions(nvim, "predicate:", "    target: fact-re") == {
        record["id"]: f"    target: {record['id']}"
    }
    assert completions(nvim, "kind:", "sta")["status"] == "status: "
    assert set(completions(nvim, "kind:", "status: ")) == set(vocabulary.STATUSES)
    assert set(completions(nvim, "target:", "  - ")) == {"id", "predicate", "target"}
    assert "cwd" in completions(nvim, "inputs:", "      c")
    assert "revision" in completions(nvim, "inputs:", "    r")
    assert completions(nvim, "**Fact**", "- 😀 é (primary source: `so") == {
        "source-1": "- 😀 é (primary source: `source-1"
    }
    assert completions(nvim, "**Fact**", "sta") == {}


def test_completion_knows_the_words_that_the_daemon_does(client, project, record):
    record = client.memory.create(
        root=project.root, title="Count", sources=["retry.py:3-5"], always=True, paths=["*.py"]
    )
    header = yaml.safe_load(Path(record["file"]).read_text("utf-8").split("---\n")[1])
    source = header["sources"][0]
    for key, written in {"": header, "sources": source, "execution": source["execution"]}.items():
        assert set(completion.KEYS[key].split()) == set(written)
    assert {key: tuple(values.split()) for key, values in completion.VALUES.items()} == {
        "kind": vocabulary.KINDS,
        "status": vocabulary.STATUSES,
        "predicate": vocabulary.PREDICATES,
        "type": vocabulary.SOURCE_TYPES,
        "mode": vocabulary.RETRIEVAL_MODES,
    }


def test_symbols_search_every_folder_of_the_workspace(record, client, start_nvim, tmp_path):
    second = Project.create(tmp_path / "a dir #2 é")
    file = second.write("100%.py", "one\r\ntwo\r\n".encode("utf-8-sig"))
    client.memory.create(root=second.root, title="Jitter is off", sources=[f"{file}:2"])
    nvim = start_nvim(second.path)
    names = sorted(each["name"] for each in nvim.request("workspace/symbol", query="jitt"))
    assert names[0] == "Jitter is off"
    assert re.fullmatch("Retries back off — .*Jitter spreads the herd.*", names[1])
    nvim.open(file)
    assert nvim.hover("two").endswith("100%.py:2 unchanged")


def test_it_waits_for_a_stopped_daemon_and_follows_the_next(nvim, daemon, project):
    assert nvim.lenses()
    daemon.stop()
    nvim.api.current.buffer[3] = "step_4 = 44"
    nvim.api.command("write")
    assert nvim.lenses() == [] and not daemon.places.is_locked()
    daemon.start()
    wait_until(nvim.diagnostics)
    assert nvim.notices() == []


def test_it_is_silent_until_the_project_has_a_memory(start_nvim, project, stopped_daemon, cli):
    project.write("a.py", "one\n")
    nvim = start_nvim()
    nvim.open("a.py")
    assert nvim.hover("one") is None and nvim.lenses() == [] and nvim.actions(1, 1) == {}
    assert nvim.request("workspace/symbol", query="one") == []
    assert not stopped_daemon.places.is_locked() and nvim.notices() == []

    cli("remember", "It is one", "--source", "a.py:1", cwd=project.path)
    wait_until(lambda: nvim.lua("return renewals"))
    assert nvim.lenses() == [(1, "It is one")]
    nvim.lua("vim.lsp.stop_client(client)")
    wait_until(lambda: nvim.lua("return exit_status") == 0)


@given(st.lists(st.integers(0, 19), unique=True), st.lists(st.integers(0, 19)))
def test_a_saved_line_is_found_in_an_edited_buffer(deleted, inserted):
    saved = [f"line {number}" for number in range(20)]
    rows = [line for number, line in enumerate(saved) if number not in deleted]
    for place in inserted:
        rows.insert(place, "new")
    buffer = Buffer("", "", "\n".join(rows), "\r\n".join(saved), PositionCodec())
    for number, line in enumerate(saved, 1):
        found = buffer.range_of(number)
        assert 0 <= found.start.line <= found.end.line < max(len(rows), 1)
        assert line not in rows or found.start.line == found.end.line == rows.index(line)


def test_a_quiet_note_is_asked_about_ever_less_often():
    note, pauses = Document("AGENTS.md"), []
    for is_quiet in [False, *[True] * 5, False]:
        note.ask_again_later(is_quiet)
        pauses.append(note.pause)
    assert pauses == [15, 30, 60, 120, 240, 240, 15]
