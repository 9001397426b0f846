import gzip
import json
import os
import pty
import random
import signal
import subprocess
import zipfile
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import psutil
import pytest

from cairnd.transcripts.files import zstd
from support.daemon import SCRIPTS
from support.database import query
from support.release_transcripts import DATABASE, write_transcripts
from support.transcripts import (
    chatgpt_conversation,
    chatgpt_node,
    claude_line,
    codex_line,
    codex_message,
    json_lines,
    text_block,
)
from support.waiting import wait_until

NEXORA = {"format": "nexora-conversation", "version": 1, "conversation": {"title": "T"}}
DEFLATE64 = 9


@pytest.fixture
def session():
    return str(uuid4())


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        file = tmp_path / "in" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    return write


@pytest.fixture
def bring(shared_daemon):
    def run(*arguments, status=0):
        return json.loads(shared_daemon.cli("import", "--json", *arguments, status=status).stdout)

    return run


def said(cairn, report, index=0):
    messages = cairn.messages.list(conversation_id=report["conversation_ids"][index])["items"]
    return [(message["role"], message["content"]) for message in messages]


def test_claude_code_keeps_what_was_said_and_nothing_else(
    cairn, save, bring, project, session, token
):
    def line(*arguments, **more):
        return claude_line(session, str(uuid4()), *arguments, cwd=f"{project.root}/gone", **more)

    transcript = json_lines(
        {"type": "summary", "summary": "A summary"},
        line("user", "Caveat: injected", isMeta=True),
        line("user", f"<system-reminder>rules</system-reminder>\nWhy Mondays? {token}"),
        line("assistant", [{"type": "thinking", "thinking": "hmm"}], "r1"),
        line("assistant", text_block("Let me look."), "r1"),
        line("assistant", [{"type": "tool_use", "name": "Read", "input": {}}], "r1"),
        line("user", [{"type": "tool_result", "content": "file text"}]),
        line("assistant", text_block("It is\0 the week number."), "r1"),
        line("user", "subagent prompt", isSidechain=True),
        line("user", "This session is continued", isCompactSummary=True),
        {"type": "from-the-future"},
        line("user", "Thanks", timestamp="2020-01-01T00:00:00Z"),
        {"type": "custom-title", "customTitle": "Flaky parser"},
    )
    report = bring(save("s.jsonl", transcript.encode() + '{"type": "user", "é'.encode()[:-1]))
    question, answer, thanks = said(cairn, report)
    assert question[1].startswith("Why Mondays? ") and token not in question[1]
    assert answer == ("assistant", "Let me look.\n\nIt is\ufffd the week number.")
    assert thanks == ("user", "Thanks")
    assert (report["redactions"], report["lines_not_understood"]) == (1, 2)
    conversation = cairn.conversations.get(id=report["conversation_ids"][0])
    assert (conversation["title"], conversation["workspace_root"]) == ("Flaky parser", project.root)
    assert conversation["updated_at"] == "2025-06-02T09:00:00.000Z"


def test_a_second_import_adds_only_what_is_new(cairn, save, bring, session):
    start = [
        claude_line(session, "1", "user", "Go"),
        claude_line(session, "2", "assistant", text_block("First half."), "r"),
    ]
    rest = [
        claude_line(session, "3", "assistant", text_block("Second half."), "r"),
        claude_line(session, "4", "user", "Go"),
    ]
    first = bring(save("s.jsonl", json_lines(*start)))
    grown = save("moved/copy.jsonl", json_lines(*start, *rest))
    preview = bring("--dry-run", grown)
    assert (preview["messages_added"], len(said(cairn, first))) == (2, 2)
    assert bring(grown) == preview | {"dry_run": False}
    assert [text for _, text in said(cairn, first)] == ["Go", "First half.", "Second half.", "Go"]
    again = bring(grown)
    assert (again["messages_added"], again["conversations_unchanged"]) == (0, 1)


def test_claude_code_keeps_what_was_typed_while_it_was_busy(cairn, save, bring, session):
    def attached(prompt, **more):
        return {
            "type": "attachment",
            "attachment": {"type": "queued_command", "prompt": prompt} | more,
        }

    quoting = "Is <system-reminder>x</system-reminder> yours?"
    transcript = json_lines(
        claude_line(session, "1", "user", f"{quoting} <system-reminder>rules</system-reminder>"),
        {"type": "queue-operation", "operation": "enqueue", "content": "Use tabs"},
        attached("Use tabs", commandMode="prompt"),
        attached("A build has ended", commandMode="task-notification"),
        attached(text_block("And test")),
        claude_line(session, "2", "assistant", text_block("Done.")),
    )
    file = save("s.jsonl", transcript)
    texts = [text for _, text in said(cairn, bring(file))]
    assert texts == [quoting, "Use tabs", "And test", "Done."]
    assert bring(file)["messages_added"] == 0


def test_claude_code_keeps_steering_answers_and_plans_and_no_other_voice(
    cairn, save, bring, session
):
    def line(role, content, **more):
        return claude_line(session, str(uuid4()), role, content, **more)

    def queue(operation, **more):
        return {"type": "queue-operation", "operation": operation, **more}

    def exchange(tool, result, arguments=None, **more):
        call = str(uuid4())
        use = {"type": "tool_use", "id": call, "name": tool, "input": arguments or {}}
        answer = {"type": "tool_result", "tool_use_id": call, "content": result, **more}
        return line("assistant", [use]), line("user", [answer])

    refusal = "The user doesn't want to proceed. To tell you how to proceed, the user said:\n"
    file = save(
        "s.jsonl",
        json_lines(
            {"type": "summary", "summary": "Another talk", "leafUuid": "elsewhere"},
            line(
                "user", "<command-message>tidy</command-message><command-name>/tidy</command-name>"
            ),
            line("user", "<command-name>/model</command-name>"),
            *(queue("enqueue", content="Spare the docs"), queue("remove")),
            *(queue("enqueue", content="<agent-notification>Ended"), queue("remove")),
            *(queue("enqueue", content="A draft"), queue("popAll")),
            *exchange("Bash", f"{refusal}Ask first", is_error=True),
            *exchange("Bash", f"Exit code 1\n{refusal}A log", is_error=True),
            *exchange("AskUserQuestion", 'User has answered your questions: "Tabs?"="No"'),
            *exchange("ExitPlanMode", refusal, {"plan": "Rewrite all"}, is_error=True),
            *exchange("ExitPlanMode", "User has approved your plan.", {"plan": "Rename two"}),
            line("user", "Ship it", origin={"kind": "peer"}),
            *(queue("enqueue", content="Go on"), queue("dequeue")),
            line("user", "Go on\n<cairn-memory>A record</cairn-memory>"),
        ),
    )
    report = bring(file)
    assert said(cairn, report) == [
        *(("user", text) for text in ("/tidy", "Spare the docs", "Ask first", '"Tabs?"="No"')),
        ("assistant", "Rename two"),
        ("user", "Go on"),
    ]
    assert cairn.conversations.get(id=report["conversation_ids"][0])["title"] == "/tidy"
    assert bring(file)["messages_added"] == 0


def test_what_tools_put_around_a_message_is_left_out(cairn, save, bring, session):
    codex = json_lines(
        codex_line("session_meta", id=session),
        codex_message("user", "<goal_context>Persist</goal_context>"),
        codex_message("user", "# Files mentioned by the user:\na\n## My request for Codex:\nTrim"),
        codex_line("event_msg", type="thread_name_updated", thread_name="Hedges"),
    )
    hooked = [{"text": "Trim"}, {"text": "<hook_context>&lt;cairn-memory&gt;</hook_context>"}]
    gemini = json_lines(
        {"sessionId": session, "projectHash": "0"},
        *[{"id": "1", "type": "user", "content": hooked}] * 2,
        {"$rewindTo": "1"},
    )
    name, citation = '\ue200entity\ue202["Yew"]\ue201', "\ue200cite\ue202turn0search2\ue201"
    references = [{"matched_text": name, "alt": "Yew"}]
    node = chatgpt_node("a", None, "assistant", [name + citation], content_references=references)
    chats = json.dumps([chatgpt_conversation(session, [node])])
    report = bring(save("c.jsonl", codex), save("g.jsonl", gemini), save("chats.json", chats))
    assert said(cairn, report, 0) == said(cairn, report, 1) == [("user", "Trim")]
    assert said(cairn, report, 2) == [("assistant", "Yew")]
    assert cairn.conversations.get(id=report["conversation_ids"][0])["title"] == "Hedges"
    assert report["lines_not_understood"] == 0


def test_a_released_database_gains_what_was_lost_in_its_place(stopped_daemon, tmp_path):
    packed = (Path(__file__).parents[1] / "releases/7d2a697" / DATABASE).read_bytes()
    stopped_daemon.places.database.write_bytes(gzip.decompress(packed))
    stopped_daemon.start()
    cairn, folder = stopped_daemon.client(), write_transcripts(tmp_path / "in")

    def stored():
        return [one for n in (1, 2) for one in cairn.messages.list(conversation_id=n)["items"]]

    before = stored()
    for added in (3, 0):
        report = json.loads(stopped_daemon.cli("import", "--json", folder).stdout)
        assert (report["messages_added"], report["conversations_added"]) == (added, 0)
    assert [one for one in stored() if one in before] == before
    assert [one["content"] for one in stored()] == [
        *("Tidy up", "Looking.\n\nIt is messy.", "Spare the docs", "Ask first", "I will."),
        *("Rename two", "Go on\n<cairn-memory>A record</cairn-memory>", "Done."),
        *("# Files mentioned by the user:\na\n## My request for Codex:\nTrim", "Trimmed."),
    ]
    assert len(cairn.history.search(query="ocelot", activity=True)["activity"]) == 1


def test_a_codex_forks_repeats_are_one_hit_and_a_strangers_are_not(cairn, save, bring, session):
    word = f"w{uuid4().hex}"

    def rollout(n, *metas):
        lines = [*(codex_line("session_meta", **one) for one in metas), codex_message("user", word)]
        return save(f"{n}.jsonl", json_lines(*(one | {"timestamp": 1e9 + n} for one in lines)))

    parent, fork = {"id": session}, {"id": f"{session}-1", "forked_from_id": session}
    bring(rollout(0, parent), rollout(1, fork), rollout(2, {"id": f"{session}-2"}, fork, parent))
    assert len(cairn.history.search(query=word, kind="message")["items"]) == 1
    bring(rollout(3, {"id": str(uuid4())}))
    assert len(cairn.history.search(query=word, kind="message")["items"]) == 2


def test_an_early_gemini_session_is_one_document(cairn, save, bring, session):
    messages = [{"id": kind, "type": kind, "content": kind} for kind in ("user", "info", "gemini")]
    document = {"sessionId": session, "projectHash": "0", "messages": messages, "summary": "Early"}
    report = bring(save("session-1.json", json.dumps(document, indent=2)))
    assert said(cairn, report) == [("user", "user"), ("assistant", "gemini")]
    assert cairn.conversations.get(id=report["conversation_ids"][0])["title"] == "Early"


def test_a_subagents_file_is_passed_over_only_without_its_conversation(save, bring, session):
    meta = {"source": {"subagent": "review"}, "subagent_history_start_ordinal": 0}
    call = {"type": "function_call", "name": "shell", "arguments": "{}", "call_id": session}
    spawned = json_lines(
        codex_line("session_meta", id="child", session_id=session, **meta),
        codex_line("response_item", **call),
        codex_line("response_item", type="function_call_output", call_id=session, output=""),
    )
    child = save("rollout-2.jsonl", spawned)
    [error] = bring(child, status=1)["errors"]
    assert "conversation that is not imported" in error["message"]
    parent = json_lines(codex_line("session_meta", id=session), codex_message("user", "Review"))
    folder = save("rollout-1.jsonl", parent).parent
    alone = save("../alone/rollout-2.jsonl", spawned).parent
    for arguments in (["--dry-run", folder], [folder], [child], [alone]):
        report = bring(*arguments)
        assert (report["passed_over"], report["activity_files"]) == ([], 1)


def test_early_codex_files_are_read_and_subagents_are_not(cairn, save, bring, session):
    early = json_lines(
        {"id": session, "timestamp": "2025-05-02T08:00:00.000Z", "instructions": None},
        {"record_type": "state"},
        codex_message("user", "List the files")["payload"],
        {"type": "function_call", "name": "shell", "arguments": "{}"},
        codex_message("assistant", "There are none.")["payload"],
    )
    spawned = json_lines(
        codex_line("session_meta", id="child", source={"subagent": "review"}),
        codex_message("user", "List the files"),
    )
    child = save("rollout-2.jsonl", spawned)
    report = bring(save("rollout-1.jsonl", early).parent)
    assert said(cairn, report) == [("user", "List the files"), ("assistant", "There are none.")]
    assert [remark["path"] for remark in report["passed_over"]] == [str(child)]
    assert report["lines_not_understood"] == 0
    conversation = cairn.conversations.get(id=report["conversation_ids"][0])
    assert (conversation["source_id"], conversation["updated_at"][:10]) == (session, "2025-05-02")


@pytest.mark.parametrize("source", ["claude-code", "codex", "chatgpt"])
def test_a_very_long_message_is_split_and_loses_nothing(cairn, save, bring, session, source):
    log = "😀" + "a line of a log\n" * 70_000
    turns = [("user", log), ("assistant", "Noted.")]
    if source == "claude-code":
        content = json_lines(*(claude_line(session, role, role, text) for role, text in turns))
    elif source == "codex":
        lines = (codex_message(*turn) for turn in turns)
        content = json_lines(codex_line("session_meta", id=session), *lines)
    else:
        nodes = [chatgpt_node(role, "user", role, [text]) for role, text in turns]
        content = json.dumps([chatgpt_conversation(session, nodes)])
    file = save("long.json", content)
    report = bring(file)
    (_, start), (role, rest), reply = said(cairn, report)
    assert (role, start + rest, reply) == ("user", log, turns[1])
    assert "split 1 very long message" in report["warnings"][0]["message"]
    assert bring(file)["messages_added"] == 0


def test_codex_is_read_plain_or_compressed(cairn, save, bring, session):
    rollout = json_lines(
        codex_line("session_meta", id=session, cwd="C:\\work\\app"),
        codex_message("developer", "Be safe."),
        codex_message("user", "# AGENTS.md instructions for /app\n\nUse tabs."),
        codex_message("user", "<environment_context>cwd</environment_context>"),
        codex_line("turn_context", model="gpt-test"),
        *[codex_message("user", "continue"), codex_line("event_msg", message="continue")] * 2,
        codex_line("response_item", type="reasoning", summary=[]),
        codex_message("assistant", "Done."),
    )
    report = bring(save("rollout-1.jsonl", rollout))
    assert said(cairn, report) == [("user", "continue")] * 2 + [("assistant", "Done.")]
    packed = bring(save("rollout-1.jsonl.zst", zstd.compress(rollout.encode())))
    assert (packed["messages_added"], packed["messages_known"]) == (0, 3)


def test_chatgpt_follows_the_current_branch_in_its_archive(cairn, tmp_path, bring, session):
    nodes = [
        chatgpt_node("root", None),
        chatgpt_node("a", "root", "user", ["profile"], is_visually_hidden_from_conversation=True),
        chatgpt_node("b", "a", "user", [{"asset_pointer": "image"}, None, "What is this \ud83d"]),
        chatgpt_node("old", "b", "assistant", ["A discarded answer."], 1_700_000_090),
        chatgpt_node("c", "b", "tool", ["search results"]),
        chatgpt_node("d", "c", "assistant", ["A cairn."], 1_700_000_050, model_slug="gpt-test"),
    ]
    looped = [
        chatgpt_node("x", "y", "user", ["Round"]),
        chatgpt_node("y", "x", "assistant", ["and"]),
    ]
    with zipfile.ZipFile(tmp_path / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(
            "conversations-000.json", json.dumps([chatgpt_conversation(session, nodes)])
        )
        archive.writestr(
            "conversations-001.json", json.dumps([7, chatgpt_conversation("l", looped)])
        )
        archive.writestr("user.json", "{}")
    report = bring(tmp_path / "export.zip")
    assert said(cairn, report) == [("user", "What is this \ufffd"), ("assistant", "A cairn.")]
    assert said(cairn, report, 1) == [("user", "Round"), ("assistant", "and")]
    assert report["lines_not_understood"] == 1
    assert cairn.conversations.get(id=report["conversation_ids"][0])["title"].startswith("What is")


def test_a_message_in_a_drifted_shape_is_counted_and_not_dropped_silently(
    cairn, save, bring, session
):
    claude = [claude_line(session, "1", "user", "Hi"), claude_line(session, "2", "user", {"v": 2})]
    codex = [codex_line("session_meta", id=session), *map(codex_message, ["user", "human"], "ab")]
    nodes = [
        chatgpt_node("a", None, "user", ["Hi"], 1_700_000_000_000),
        chatgpt_node("b", "a", "bot", ["x"]),
    ]
    report = bring(
        save("conversations.json", json.dumps([chatgpt_conversation(session, nodes)])),
        save("claude.jsonl", json_lines(*claude)),
        save("codex.jsonl", json_lines(*codex)),
    )
    places = [one["message"].removeprefix("did not understand ") for one in report["warnings"]]
    assert places == ["message b", "line 2", "line 3"]
    [message] = cairn.messages.list(conversation_id=report["conversation_ids"][0])["items"]
    assert message["created_at"] == "2023-11-14T22:13:20.000Z"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_just_work(cairn, save, bring, session, encoding):
    lines = json_lines(claude_line(session, "1", "user", "café"))
    chats = json.dumps([chatgpt_conversation(session, [chatgpt_node("a", None, "user", ["café"])])])
    files = [
        save(name, text.replace("\n", "\r\n").encode(encoding))
        for name, text in (("s.jsonl", lines), ("conversations.json", chats))
    ]
    report = bring(*files)
    assert said(cairn, report, 0) == said(cairn, report, 1) == [("user", "café")]


def test_a_bad_file_is_named_and_the_others_are_imported(save, bring, session, tmp_path):
    chat = chatgpt_conversation(session, [chatgpt_node("a", None, "user", ["Whole"])])
    complaints = {
        tmp_path / "missing": "No such file",
        save("notes.txt", "Dear diary"): "not a Claude Code",
        save("list.json", "[]"): "not a Claude Code",
        save("quiet.jsonl", json_lines({"type": "summary", "summary": "x"})): "holds no message",
        save("cut.json", json.dumps([chat, chat])[:-40]): "in conversation 2",
        save("cut.jsonl.zst", zstd.compress(b"{}\n" * 999)[:-5]): "cut short",
        save("cut.zip", "PK"): "not a zip archive",
    }
    good = save("good.jsonl", json_lines(claude_line(session, "1", "user", "Hi")))
    report = bring(*complaints, good, status=1)
    errors = {error["path"]: error["message"] for error in report["errors"]}
    for path, complaint in complaints.items():
        assert complaint in errors[str(path)]
    assert report["conversations_added"] == 2


def test_a_fault_deep_in_a_file_is_named_and_the_others_are_imported(save, bring, session):
    texts = [random.Random(number).randbytes(500).hex() for number in range(600)]
    claude = json_lines(*(claude_line(session, text[:9], "user", text) for text in texts))
    codex = json_lines(*(codex_message("user", text) for text in texts))
    messages = [{"role": "user", "content": text, "created_at": 1} for text in [*texts, "café"]]
    export = json.dumps(NEXORA | {"messages": messages}, ensure_ascii=False)
    complaints = {
        save("claude.jsonl.zst", zstd.compress(claude.encode())[:-5]): "cut short",
        save("codex.jsonl.zst", zstd.compress(codex.encode())[:-5]): "cut short",
        save("export.json.zst", zstd.compress(export.encode())[:-5]): "cut short",
        save("export.json", export.encode("cp1252")): "neither UTF-8 nor UTF-16",
    }
    good = save("good.jsonl", json_lines(claude_line(session, "1", "user", "Hi")))
    report = bring(*complaints, good, status=1)
    for error, (path, complaint) in zip(report["errors"], complaints.items(), strict=True):
        assert error["path"] == str(path) and complaint in error["message"]
    assert report["messages_added"] == 1


@pytest.mark.parametrize("trait", [{"flag_bits": 1}, {"compress_type": DEFLATE64}])
def test_an_archive_that_cannot_be_unpacked_is_named(bring, tmp_path, trait):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("conversations.json", "[]")
        for name, value in trait.items():
            setattr(archive.infolist()[0], name, value)
    [error] = bring(tmp_path / "export.zip", status=1)["errors"]
    assert "unpack the archive first" in error["message"]


def test_an_exports_very_long_message_arrives_whole(cairn, save, bring):
    log = '😀 a "line" of a log\\\n' * 70_000
    message = {"role": "user", "content": log, "created_at": 1}
    file = save("n.json", json.dumps(NEXORA | {"messages": [message]}))
    assert said(cairn, bring(file)) == [("user", log)]


def test_an_exports_huge_message_is_split_and_loses_nothing(cairn, save, bring):
    log = f"😀 {'-' * 1000}\n" * 6500
    attached = [{"file_name": "a.log", "file_path": "/tmp/a.log"}]
    huge = {"role": "user", "content": log, "created_at": 1, "attachments": attached}
    reply = {"role": "assistant", "content": "That is long.", "created_at": 1}
    report = bring(save("n.json", json.dumps(NEXORA | {"messages": [huge, reply]})))
    *pieces, last = said(cairn, report)
    assert len(pieces) > 1 and "".join(text for _, text in pieces) == log
    assert last == ("assistant", "That is long.")
    assert "split 1 very long message" in report["warnings"][0]["message"]
    [conversation_id] = report["conversation_ids"]
    assert len(cairn.attachments.list(conversation_id=conversation_id)["items"]) == 1


def test_a_folders_side_files_are_passed_over_by_name(save, bring, session):
    side = [
        save(
            "app/agent-1.jsonl",
            json_lines(claude_line(session, "1", "user", "x", isSidechain=True)),
        ),
        save("app/empty.jsonl", ""),
        save("app/sessions-index.json", '{"version": 1}'),
    ]
    assert "no file in the folder" in bring(side[0].parent, status=1)["errors"][0]["message"]
    save("app/s.jsonl", json_lines(claude_line(session, "2", "user", "Hi")))
    report = bring(side[0].parent.parent)
    assert [remark["path"] for remark in report["passed_over"]] == list(map(str, side))
    assert report["messages_added"] == 1


@pytest.mark.parametrize("fault", [{"role": "system"}, {"content": "a\0b"}])
def test_a_fault_in_a_late_chunk_names_its_message_and_leaves_nothing(cairn, save, bring, fault):
    good = {"role": "user", "content": "capybara", "created_at": 1}
    file = save("n.json", json.dumps(NEXORA | {"messages": [good] * 1100 + [good | fault]}))
    for flags in ([], ["--dry-run"]):
        assert "in message 1101" in bring(file, *flags, status=1)["errors"][0]["message"]
    assert cairn.history.search(query="capybara")["items"] == []


def test_a_terminal_gets_a_progress_bar(shared_daemon, save, session):
    file = save("s.jsonl", json_lines(claude_line(session, "1", "user", "Hi")))
    screen, terminal = pty.openpty()
    environment = shared_daemon.environment | {"TERM": "xterm"}
    shown = b""
    with subprocess.Popen([SCRIPTS / "cairn", "import", file], stderr=terminal, env=environment):
        os.close(terminal)
        with suppress(OSError):
            while data := os.read(screen, 4096):
                shown += data
    os.close(screen)
    assert b"Importing" in shown and b"100%" in shown


def test_paths_are_the_clients_own_and_are_named_as_written(shared_daemon, save, session):
    folder = save("logs/bad.jsonl", "nonsense").parent
    save(os.fsdecode(b"caf\xe9 %41.jsonl"), json_lines(claude_line(session, "1", "user", "Hi")))
    paths = ("logs", os.fsdecode(b"caf\xe9 %41.jsonl"), os.fsdecode(b"absent\xe9"))
    done = shared_daemon.cli("import", "--json", *paths, cwd=folder.parent, status=1)
    report = json.loads(done.stdout)
    assert report["messages_added"] == 1
    assert [error["path"] for error in report["errors"]] == ["absent\\udce9", "logs/bad.jsonl"]


def test_standard_input_is_read_from_a_file_or_a_pipe(shared_daemon, save, session):
    lines = [json_lines(claude_line(session, str(n), "user", "Hi")) for n in range(2)]
    with save("s.jsonl", lines[0]).open() as file:
        for options in ({"stdin": file}, {"input": lines[1]}):
            done = shared_daemon.cli("import", "--json", "/dev/stdin", **options)
            assert json.loads(done.stdout)["messages_added"] == 1


@pytest.fixture
def import_under_way(daemon, save):
    """A short export has been stored, and a long one is being staged."""
    message = {"role": "user", "content": "capybara", "created_at": 1}
    files = [save(f"{n}.json", json.dumps(NEXORA | {"messages": [message] * n})) for n in (1, 9000)]
    command = [SCRIPTS / "cairn", "import", "--json", *files]
    with subprocess.Popen(command, env=daemon.environment, stdout=subprocess.PIPE) as importer:
        wait_until(lambda: stored_rows(daemon) > 1)
        yield importer


def stored_rows(daemon):
    return query(daemon.places.database, "SELECT count(*) FROM messages")[0][0]


def test_an_interrupt_ends_the_worker_and_keeps_whole_conversations(daemon, import_under_way):
    import_under_way.send_signal(signal.SIGINT)
    assert import_under_way.wait() == 130
    wait_until(lambda: not psutil.Process(daemon.process.pid).children())
    assert stored_rows(daemon) == 1


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_an_import_goes_on_after_a_restart_and_doubles_nothing(daemon, import_under_way, ending):
    daemon.stop(ending)
    report = json.loads(import_under_way.communicate()[0])
    assert (report["messages_added"], report["errors"]) == (9001, [])
    assert stored_rows(daemon) == 9001
