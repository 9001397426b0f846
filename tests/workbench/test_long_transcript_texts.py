import io
import json
import tracemalloc
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cairnd.text.secrets import mask
from cairnd.transcripts import json_lines, json_stream, long_text
from cairnd.transcripts.detection import read_conversations
from cairnd.transcripts.files import files_under
from cairnd.transcripts.model import Skipped
from support import transcripts
from support.transcripts import chatgpt_conversation, chatgpt_node, claude_line

TEXTS = st.lists(st.sampled_from(["\\", "\\u", "😀", "é", '"', "\n", "a", "{"])).map("".join)


def whole(value):
    if isinstance(value, dict):
        return {name: whole(member) for name, member in value.items()}
    if isinstance(value, list):
        return list(map(whole, value))
    return "".join(value) if isinstance(value, long_text.LongText) else value


@given(st.lists(TEXTS | st.integers()), st.integers(1, 20), st.booleans(), st.integers(1, 30))
def test_a_line_reads_the_same_wherever_its_chunks_end(values, size, escaped, torn_at):
    line = json.dumps({"a": values}, ensure_ascii=escaped)
    text = io.StringIO(f'{line}\n{line[:-1][:torn_at]}\n{{"a": "\\uZ{"z" * 50}"}}\n{line}')
    skipped = Skipped()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_lines, "WHOLE_LINE_CHARACTERS", size)
        patch.setattr(json_lines, "LONG_STRING_CHARACTERS", 3)
        read = [(number, whole(entry)) for number, entry in json_lines.objects(text, skipped)]
    assert read == [(1, {"a": values}), (4, {"a": values})]
    assert skipped.count == 2


@given(
    st.lists(TEXTS | st.sampled_from(["\\ud83d", "\ud83d ", " \ude00"])).map("".join),
    st.integers(1, 20),
    st.integers(5, 100),
)
def test_a_document_reads_the_same_wherever_its_chunks_end(text, size, long):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "CHUNK_CHARACTERS", size)
        patch.setattr(json_stream, "LONG_STRING_CHARACTERS", long)
        with closing(json_stream.JsonStream(io.StringIO(json.dumps([text, 1, text])))) as stream:
            streamed = whole(stream.value())
    mended = text.replace("\ud83d", "\ufffd").replace("\ude00", "\ufffd")
    assert streamed == [mended, 1, mended]


def test_no_cut_hides_a_credential_from_masking(token):
    body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7\n" * 4
    key = "-----BEGIN {0}-----\n{1}-----END {0}-----".format("PRIVATE KEY", body)
    for secret in (token, key, f"Authorization: Bearer {token[4:]}"):
        for inside in range(0, len(secret), 11):
            start = "é" * (long_text.DENSE_PIECE_CHARACTERS - inside - 1) + " "
            text = f"{start}{secret}" + " and the rest" * 20
            pieces = list(long_text.message_texts([text]))
            assert len(pieces) == 2 and "".join(pieces) == text
            assert "".join(mask(piece)[0] for piece in pieces) == mask(text)[0], (secret, inside)


def test_a_long_ascii_message_stays_whole():
    text = "a line of a log\n" * 320_000
    assert list(long_text.message_texts([text])) == [text]


@pytest.mark.parametrize("source", ["claude-code", "chatgpt", "export"])
def test_reading_takes_less_memory_than_holding_a_message(tmp_path, source):
    """Held whole, a text with an emoji takes four bytes for each character."""
    log = "😀" + "one line of a long log\n" * 700_000
    if source == "claude-code":
        result = claude_line("s", "1", "user", [{"type": "tool_result", "content": log}])
        content = transcripts.json_lines(result, claude_line("s", "2", "user", log))
    elif source == "chatgpt":
        content = json.dumps([chatgpt_conversation("c", [chatgpt_node("a", None, "user", [log])])])
    else:
        content = json.dumps({"format": "cairn-conversation", "messages": [{"content": log}]})
    (tmp_path / "in.json").write_text(content, "utf-8")
    [file] = files_under(tmp_path / "in.json")
    lines = 0
    tracemalloc.start()
    try:
        for read in read_conversations(file, Skipped()):
            if source == "export":
                lines += sum(message["content"].count("\n") for message in read.messages)
            else:
                lines += sum(part.text.count("\n") for part in read.parts)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert lines == 700_000
    assert peak < 2 * len(log)
