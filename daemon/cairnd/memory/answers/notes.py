"""The check of all notes: those that the memory includes, and every instruction file."""

from collections.abc import Collection
from functools import partial

import anyio
import anyio.to_thread

from cairnd.memory.answers.touched import base_of, tree_named
from cairnd.memory.answers.view import View
from cairnd.memory.evidence.git import Git
from cairnd.memory.index.pointers import all_notes
from cairnd.memory.notes.checker import TOO_SLOW, DeadMentions
from cairnd.memory.notes.discovery import adopted_includes


async def check_notes(
    view: View, places: Collection[str], since: str | None, tree: str | None, seconds: float
) -> tuple[DeadMentions, int]:
    """Also the number of instruction files."""
    checker = view.checkout.mentions
    adopted = await view.database.read(partial(adopted_includes, checker.root))
    indexed = await view.read(all_notes)

    def check() -> tuple[DeadMentions, int]:
        instructions = {
            note.path: note for note in checker.instructions.find(adopted, is_thorough=True)
        }
        ids = {note.path: note.record_id for note in indexed}
        notes = [note for note in indexed if note.path not in instructions]
        notes += [n._replace(record_id=ids.get(p, n.record_id)) for p, n in instructions.items()]
        if since is not None:
            git = Git(checker.root, seconds)
            ends = base_of(git, since), tree and tree_named(git, tree)
            return checker.killed(notes, *ends, places), len(instructions)
        return checker.check(notes, seconds, is_thorough=True, within=places), len(instructions)

    with anyio.move_on_after(seconds):
        return await anyio.to_thread.run_sync(check, abandon_on_cancel=True)
    return DeadMentions(limitations=[TOO_SLOW]), 0
