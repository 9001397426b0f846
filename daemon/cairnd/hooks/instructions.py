"""Gives an agent its standing instructions, and tells the user of those that it cannot give."""

from collections.abc import Sequence
from itertools import groupby

from cairn_common.record_view import problem_text
from cairn_common.wording import counted, first_few
from cairnd.hooks.conversations import Context
from cairnd.hooks.wording import Entry, Message, Statement, defused, name
from cairnd.memory.index.reads import Index
from cairnd.memory.instructions.standing import TOKENS, Standing, for_brief, standing, within_budget

OPENING = "<cairn-memory>\nStanding instructions{}. Follow them."
_WHOSE = {
    "team": "The repository's:",
    "global": "The user's, for every project. These win over the repository's:",
    "personal": "The user's, for this project. These win over all others:",
}


def general(context: Context, index: Index) -> Message:
    """Those that the conversation has not had, so one that is added meanwhile reaches it too."""
    return _message(for_brief(index)[0], "", context, index.root)


def for_files(paths: Sequence[str], context: Context, index: Index) -> Message:
    covering = [each for each in standing(index) if any(map(each.covers, paths))]
    return _message(within_budget(covering)[0], " for these files", context, index.root)


def warning(index: Index) -> str | None:
    """One line for the user."""
    sentences = []
    if unfit := [name(each.id) for each in for_brief(index)[1]]:
        sentences.append(
            f"no room in {TOKENS} tokens for {counted(len(unfit), 'standing instruction')}"
            f" ({first_few(unfit)}); see `cairn instructions`."
        )
    if problems := index.outside_problems():
        more = f" (`cairn check --personal` has {len(problems) - 1} more)" if problems[1:] else ""
        sentences.append(f"{problems[0]['file']}: {problem_text(problems[0])}{more}.")
    return defused(f"Cairn: {' '.join(sentences)}") if sentences else None


def _message(some: Sequence[Standing], where: str, context: Context, root: str) -> Message:
    message = Message(TOKENS, opening=OPENING.format(where))
    unseen = [each for each in some if not context.has_had(root, _entry(each))]
    for audience, group in groupby(unseen, key=lambda each: each.audience):
        message.add_whole(_WHOSE[audience], [*map(_entry, group)])
    return message


def _entry(each: Standing) -> Entry:
    marks = [f"(for {', '.join(map(name, each.paths[:3]))})"] if each.paths else []
    marks += ["(kept by an agent)"] if each.kept_by else []
    line = " ".join([defused(each.text), *marks])
    return Entry(each.id, each.content_hash[:16], line, [Statement(0, "")])
