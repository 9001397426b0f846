"""Chooses the records for each kind of message: the brief, a prompt, a file, a stale notice."""

import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from cairn_common.record_view import IMPACTS, RecordView, Source, unreadable_text
from cairn_common.rendering import BYTES_PER_TOKEN
from cairn_common.wording import counted
from cairnd.feature.checkouts import project_or_folder
from cairnd.hooks.conversations import Context
from cairnd.hooks.handoffs import add_handoffs
from cairnd.hooks.staleness import MOST_WEIGHED, StaleWatch
from cairnd.hooks.wording import TITLE_BYTES, Entry, Message, entry_of, name, quoted
from cairnd.memory.answers.models import Meaning
from cairnd.memory.answers.packet import Choice, placing
from cairnd.memory.answers.search import Question, meaning_used, select
from cairnd.memory.answers.unreadable import unreadable_records
from cairnd.memory.answers.view import View
from cairnd.memory.evidence.references import read_reference
from cairnd.memory.handoffs import open_handoffs
from cairnd.memory.index.reads import Corpus, Index, Json, StoredRecord
from cairnd.memory.layout import MEMORY
from cairnd.memory.notes.relevance import Relevance
from cairnd.memory.search.browsing import foremost
from cairnd.memory.watching.registry import Registry
from cairnd.memory.writing.parts import cites_files

BRIEF_TOKENS = 600
TOKENS = 400
MOST_FOR_A_PROMPT = 3
# After this, words alone answer.
MODEL_SECONDS = 0.1
MOST_FOR_A_FILE = 8
MOST_DECISIONS = 6
MOST_TASKS = 4
MOST_STALE = 8
# The handoffs leave room for a long decision, as long as one of them can still be named.
DECISION_BYTES, HANDOFF_BYTES = 720, 480

WHAT_TO_KEEP = (
    "When the user corrects you or states a rule or preference that outlasts this task, `remember`"
    " it with always=true and their exact sentence as the title."
)
WITHOUT_TEAM_MEMORY = "This repository has no team memory: `remember` only with personal=true."
WHEN_TO_REMEMBER = (
    "When you settle a decision or learn a hard-won fact, `remember` it with the code that shows"
    " it. Before you leave work unfinished, remember a handoff. `search_memory` finds the rest."
)
HOW_TO_ANSWER = (
    "Settle each now. Still true: reaffirm_memory(id=ID). Claim N is false: reaffirm_memory(id=ID,"
    ' correct=["N=WHAT IS TRUE NOW"]). All of it is obsolete: supersede_memory(id=ID,'
    " title=…, sources=[…]). Without these tools: `cairn reaffirm ID`, with `--correct`."
)
BEFORE_STOPPING = "One step is left before you finish. You are asked only once."
# Gemini CLI puts the start hook's text into the next prompt.
_INJECTED = re.compile(r"<(hook_context|cairn-memory)>.*?(?:</\1>|\Z)", re.DOTALL)
_OPEN_TASKS = """
    SELECT id, title, current_step, total_steps, count(*) OVER () FROM agent_tasks
    WHERE project = ? AND status IN ('pending', 'running') ORDER BY updated_at DESC, id DESC LIMIT ?
"""

# Each record, with how it was found.
Placed = list[tuple[StoredRecord, Json]]


async def brief(view: View, watch: StaleWatch, registry: Registry) -> Message:
    def read(index: Index) -> tuple[Corpus, list[int], int, list[str], int]:
        main = partial(foremost, index, "decision", MOST_DECISIONS, by_relations=True)
        chosen = index.remembered("brief", main)
        stale = in_view(view, stale_files, index)
        return index.corpus, *chosen, list(_task_lines(index)), len(index.in_force(stale))

    stale_files = [*watch.stale_files()]
    corpus, decisions, decided, tasks, stale = await view.read(read)
    entries = [*map(_whole, await _records(view, [*map(Choice, decisions)]))]
    unreadable = await view.read(unreadable_records)
    health = f"It holds {counted(corpus.records, 'record')}; "
    if not (watch.is_complete and corpus.complete) or watch.is_searching():
        health += f"their sources are still being checked, with {stale} found stale so far."
    elif stale:
        health += f"{stale} {'is' if stale == 1 else 'are'} stale: the cited code has changed."
        health += " `review_memory` (`cairn review`) lists them."
    else:
        health += "none is known to be stale." if unreadable else "none is stale."
    if unreadable:
        health += f" {unreadable_text(unreadable, name)}"
    advice = [WHAT_TO_KEEP, WHEN_TO_REMEMBER]
    if not os.path.isdir(f"{watch.root}/{MEMORY}"):
        advice = [] if watch.root == registry.nowhere else [WHAT_TO_KEEP, WITHOUT_TEAM_MEMORY]
    message = Message(BRIEF_TOKENS, "\n".join([*tasks, health, *advice]))
    handoffs, open_count = await open_handoffs(view, registry)
    spare = min(DECISION_BYTES, message.room - HANDOFF_BYTES) if decisions else 0
    await add_handoffs(message, view, handoffs, open_count, spare)
    message.add_entries("Decisions:", entries, "({} more decisions)", total=decided, most_claims=1)
    return message


def in_view(view: View, file_ids: list[int], index: Index) -> list[int]:
    """The watch knows the files of the whole index, and the team's part numbers them anew."""
    if not view.team_only:
        return file_ids
    return [*filter(None, (index.find(each.path) for each in index.records(file_ids)))]


def _task_lines(index: Index) -> Iterator[str]:
    tasks = index.db.execute(_OPEN_TASKS, (project_or_folder(index.root), MOST_TASKS)).fetchall()
    if tasks:
        yield "Open tasks:"
        for task_id, title, step, steps, _ in tasks:
            progress = f" (step {step} of {steps})" if step else ""
            yield f"- task {task_id} {quoted(title, TITLE_BYTES)}{progress}"
        if more := tasks[0][-1] - len(tasks):
            yield f"({more} more; `list_tasks`)"


async def for_prompt(view: View, prompt: str, context: Context) -> tuple[Message, Meaning]:
    message, root = Message(TOKENS), view.checkout.root
    if not (query := _INJECTED.sub("", prompt).strip()):
        return message, "off"
    question = Question(root=root, query=query, confident=True, limit=MOST_FOR_A_PROMPT)
    nearness = await question.nearness(view.checkout, MODEL_SECONDS)

    def search(index: Index) -> tuple[Placed, Meaning]:
        choices = select(question, index, nearness).choices
        return _placed(choices, index), meaning_used(nearness, index.corpus)

    placed, meaning = await view.read(search)
    entries = map(_whole, await _checked(view, placed))
    unseen = [entry for entry in entries if not context.has_had(root, entry)]
    message.add_entries("This may bear on the prompt:", unseen, "({} more: `search_memory`)")
    return message, meaning


async def for_files(
    view: View, watch: StaleWatch, paths: Sequence[str], agent: str, context: Context, beside: str
) -> Message:
    """It shares its tokens with the text `beside` it."""

    def choose(path: str, index: Index) -> list[Choice]:
        cited = in_view(view, [*citing[path]], index)
        notes = Relevance(index, path, [path])
        return [*map(Choice, cited)] + [
            Choice(file_id, relevance=why, line=line)
            for file_id, (note, why, line) in notes.notes.items()
            if file_id not in cited and agent not in notes.loaded_by(note)
        ]

    message = Message(TOKENS - math.ceil(len(f"{beside}\n".encode()) / BYTES_PER_TOKEN))
    citing = {path: watch.files_citing(path) for path in paths}
    # A claim that cites two of the files is given for the first.
    told = Context(given=dict(context.given))
    for path in paths:
        if choices := await view.read(partial(choose, path)):
            records = await _records(view, choices[:MOST_FOR_A_FILE])
            cites = partial(_cites, watch.root, path)
            unseen = told.news(watch.root, [_part(record, cites) for record in records])
            total = len(unseen) + len(choices[MOST_FOR_A_FILE:])
            more = "({} more: `memory_for_file`)"
            message.add_entries(f"About {name(path)}:", unseen, more, total=total)
            for entry in message.entries:
                told.note_given(watch.root, entry)
    return message


async def stale_notice(
    view: View, file_ids: list[int], *, to_settle: bool = True
) -> tuple[Message, list[str]]:
    """Also the ids of all that need reading, of which the message may name only some."""
    ids = await view.read(lambda index: index.in_force(in_view(view, file_ids, index)))
    records = await _records(view, [*map(Choice, ids)][:MOST_WEIGHED])
    spared = {record.id for record in records if record.impact == "elsewhere"}
    ids = {file_id: each for file_id, each in ids.items() if each not in spared}
    records = [record for record in records if record.id not in spared]
    records.sort(key=lambda record: IMPACTS.index(record.impact))
    message = Message(TOKENS, HOW_TO_ANSWER if to_settle else "")
    message.add_entries(
        f"This change made {counted(len(ids), 'record')} stale:",
        [*map(_in_doubt, records[:MOST_STALE])],
        "({} more: `review_memory`)",
        total=len(ids),
    )
    return message, [*ids.values()]


def _placed(choices: list[Choice], index: Index) -> Placed:
    """Those that are still there, and in force."""
    by_file = {choice.file_id: choice for choice in choices}
    records = index.records([*by_file])
    return [(each, placing(each, by_file[each.file_id])) for each in records if each.in_force]


async def _checked(view: View, placed: Placed) -> list[RecordView]:
    """An agent has its own notes already, and instructions come in a frame of their own."""
    placed = [
        (record, found)
        for record, found in placed
        if record.summary["owner"] != view.reader and not _is_given_apart(record)
    ]
    checked = await view.checked([record for record, _ in placed])
    return [RecordView(fields | found) for fields, (_, found) in zip(checked, placed, strict=True)]


async def _records(view: View, choices: list[Choice]) -> list[RecordView]:
    return await _checked(view, await view.read(partial(_placed, choices)))


def _is_given_apart(record: StoredRecord) -> bool:
    """An instruction that cites code is also a claim about it, which can go stale."""
    instruction = record.summary["instruction"]
    return bool(instruction) and (instruction["waiting"] or not cites_files(record.sources))


def _whole(record: RecordView) -> Entry:
    return entry_of(record, record.matched_first(), record.sources)


def _part(record: RecordView, is_wanted: Callable[[Source], bool]) -> Entry:
    """With only the claims that rest on the wanted sources."""
    sources = [*filter(is_wanted, record.sources)]
    return entry_of(record, record.claims_on(sources), sources)


def _in_doubt(record: RecordView) -> Entry:
    """With the claims that the change bears on, and its lines."""
    sources = [source for source in record.sources if source.stale]
    claims = [claim for claim in record.worst_first() if claim.needs_reading]
    return entry_of(record, claims or record.claims_on(sources), sources, with_changes=True)


def _cites(root: str, path: str, source: Source) -> bool:
    cited = read_reference(root, source.reference)
    return source.file == f"{root}/{path}" or (cited is not None and cited.path == path)
