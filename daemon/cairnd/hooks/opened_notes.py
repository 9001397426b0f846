"""Tells an agent that opens a note of an agent's own memory what in it is dead."""

from functools import partial

from cairnd.hooks.conversations import Context
from cairnd.hooks.wording import Entry, Message, Statement, name, quoted
from cairnd.memory.answers.view import View
from cairnd.memory.index.pointers import notes_among
from cairnd.memory.index.reads import Index, Json, StoredRecord

TOKENS = 300
SECONDS = 0.8
MOST_MENTIONS = 8


async def dead_in(view: View, files: list[str], context: Context) -> Message:
    notes = await view.read(partial(_notes, files))
    entries = []
    for note in notes:
        prose = await view.read(partial(notes_among, [note.file_id]))
        dead = (await view.dead_mentions(prose, SECONDS)).found
        statements = [Statement(number, _line(each)) for number, each in enumerate(dead)]
        # Its own id, since the note itself has not been given.
        version = " ".join(each["mention"] for each in dead)
        entries.append(Entry(f"dead in {note.id}", version, name(note.path), statements))
    message = Message(TOKENS)
    heading = "This note names things that are gone. Do not rely on them:"
    news = context.news(view.checkout.root, entries)
    message.add_entries(heading, news, "({} more notes)", most_claims=MOST_MENTIONS)
    return message


def _notes(files: list[str], index: Index) -> list[StoredRecord]:
    records = index.records([*filter(None, map(index.find, files))])
    return [record for record in records if record.summary["owner"]]


def _line(dead: Json) -> str:
    now = f", now {name(dead['now'])}" if dead["now"] else ""
    return f"line {dead['line']}: {name(dead['mention'])} ({quoted(dead['reason'])}{now})"
