"""Telling a file's format from its content, and reading it."""

from collections.abc import Iterator
from contextlib import closing
from importlib import import_module
from itertools import islice

from cairn_agents import AGENTS
from cairnd.transcripts import chatgpt, exports, json_lines
from cairnd.transcripts.files import InputFile, faults_named
from cairnd.transcripts.formats import Format, Read
from cairnd.transcripts.json_stream import JsonStream
from cairnd.transcripts.model import Export, Skipped, Transcript, Unreadable, Unrecognised

LINES_EXAMINED = 1000

_READ_AGENTS = [agent for agent in AGENTS.values() if agent.transcripts]
_FORMATS: list[Format] = [
    format
    for agent in _READ_AGENTS
    for format in import_module(f"{agent.__module__}.transcript").FORMATS
]
# One of these comes before anything long in a transcript's line.
_LINE_KEYS = ("type", "message", "payload")


def read_conversations(file: InputFile, skipped: Skipped) -> Iterator[Transcript | Export]:
    """A file's conversations. Each has to be read to its end before the next is taken."""
    yield from _reader_of(file)(file, skipped)


def _read_export(file: InputFile, skipped: Skipped) -> Iterator[Export]:
    with file.open() as text, closing(JsonStream(text)) as stream:
        yield exports.read(stream, skipped)


def _read_chatgpt(file: InputFile, skipped: Skipped) -> Iterator[Transcript]:
    with file.open() as text, closing(JsonStream(text)) as stream:
        yield from chatgpt.read(stream, skipped)


@faults_named()
def is_blank(file: InputFile) -> bool:
    with file.open(errors="replace") as text:
        return all(chunk.isspace() for chunk in iter(lambda: text.read(4096), ""))


def _reader_of(file: InputFile) -> Read:
    for format in _FORMATS:
        if format.start and file.starts_with(format.start):
            return format.read
    fault = ""
    try:
        with file.open(errors="replace") as text, closing(JsonStream(text)) as stream:
            if found := _document_reader(stream):
                return found
    except Unreadable as error:
        fault = f"{error}, so "
    with file.open(errors="replace") as text:
        for _, line in islice(json_lines.objects(text, Skipped()), LINES_EXAMINED):
            for format in _FORMATS:
                if format.has_line(line):
                    return format.read
    *titles, last = (agent.title for agent in _READ_AGENTS)
    raise Unrecognised(
        f"{fault}it is not a {', '.join(titles)} or {last} transcript,"
        " nor a ChatGPT, Nexora or Cairn export"
    )


def _document_reader(stream: JsonStream) -> Read | None:
    listed = stream.at_array
    for _ in islice(stream.elements(), LINES_EXAMINED) if listed else [None]:
        if not stream.at_object:
            stream.skip()
            continue
        keys = set()
        for key in stream.members():
            keys.add(key)
            for format in () if listed else _FORMATS:
                if format.keys and format.keys <= keys:
                    return format.read
            if key == "mapping":
                return _read_chatgpt
            if key in _LINE_KEYS and not listed:
                return None
            if key != "format" or listed:
                stream.skip()
            elif stream.value() in exports.FORMATS:
                return _read_export
    return None
