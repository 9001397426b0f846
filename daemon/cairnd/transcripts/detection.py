"""Telling a file's format from its content, and reading it."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice

from cairnd.transcripts import chatgpt, claude_code, codex, exports, gemini, json_lines
from cairnd.transcripts.files import InputFile, faults_named
from cairnd.transcripts.json_stream import JsonStream
from cairnd.transcripts.model import Export, Skipped, Transcript, Unreadable, Unrecognised
from cairnd.transcripts.sessions import (
    SessionReader,
)

LINES_EXAMINED = 1000

_READERS: dict[str, type[SessionReader]] = {
    one.source: one for one in (claude_code.Reader, codex.Reader, gemini.Reader)
} | {"gemini document": gemini.DocumentReader}

# One of these comes before anything long in a transcript's line.
_LINE_KEYS = ("type", "message", "payload")


def read_conversations(file: InputFile, skipped: Skipped) -> Iterator[Transcript | Export]:
    """A file's conversations. Each has to be read to its end before the next is taken."""
    match _format_of(file):
        case "export":
            with file.open() as text, closing(JsonStream(text)) as stream:
                yield exports.read(stream)
        case chatgpt.SOURCE:
            with file.open() as text, closing(JsonStream(text)) as stream:
                yield from chatgpt.read(stream, skipped)
        case str(source):
            bookmark = None if source == "gemini document" else file.bookmark
            reader = _READERS[source](skipped, file.path.name.partition(".")[0], bookmark)
            if isinstance(reader, gemini.Reader):
                reader.work_in(gemini.project_of(file.path))
            # A torn last line may end in the middle of a character.
            with file.open(errors="replace") as text:
                yield from reader.read(text)


@faults_named()
def is_blank(file: InputFile) -> bool:
    with file.open(errors="replace") as text:
        return all(chunk.isspace() for chunk in iter(lambda: text.read(4096), ""))


def _format_of(file: InputFile) -> str:
    fault = ""
    try:
        with file.open(errors="replace") as text, closing(JsonStream(text)) as stream:
            if found := _document_format(stream):
                return found
    except Unreadable as error:
        fault = f"{error}, so "
    with file.open(errors="replace") as text:
        for _, line in islice(json_lines.objects(text, Skipped()), LINES_EXAMINED):
            if codex.recognises(line):
                return codex.Reader.source
            if claude_code.recognises(line):
                return claude_code.Reader.source
            if gemini.recognises(line):
                return gemini.Reader.source
    raise Unrecognised(
        f"{fault}it is not a Claude Code, Codex or Gemini CLI transcript,"
        " nor a ChatGPT, Nexora or Cairn export"
    )


def _document_format(stream: JsonStream) -> str | None:
    listed = stream.at_array
    for _ in islice(stream.elements(), LINES_EXAMINED) if listed else [None]:
        if not stream.at_object:
            stream.skip()
            continue
        keys = set()
        for key in stream.members():
            keys.add(key)
            if not listed and key == "messages" and "projectHash" in keys:
                return "gemini document"
            if key == "mapping":
                return chatgpt.SOURCE
            if key in _LINE_KEYS and not listed:
                return None
            if key != "format" or listed:
                stream.skip()
            elif stream.value() in exports.FORMATS:
                return "export"
    return None
