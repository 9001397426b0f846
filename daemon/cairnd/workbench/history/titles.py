"""Titles that are a conversation's first words, which must not outlive those words."""

from cairn_common.wording import shortened
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.workbench.events import announce
from cairnd.workbench.history.conversations import masked_title, retitle

UNTITLED = "Untitled"
LENGTH = 80
# A shorter title that a message starts with may just as well be the user's own choice.
QUOTE_LENGTH = 20
EXAMINED = 1000


def opening(db: Snapshot, conversation_id: int) -> str:
    """The first words of a conversation, which stand in for a missing title."""
    start = db.value(
        f"""SELECT substr(content, 1, {EXAMINED}) FROM messages
            WHERE conversation_id = ? AND id NOT IN rewound_messages
            ORDER BY created_at, id LIMIT 1""",
        (conversation_id,),
    )
    return _first_words(start or UNTITLED)


def renew(tx: Transaction, conversation_id: int) -> None:
    retitle(tx, conversation_id, opening(tx, conversation_id))
    announce(tx, "conversations", "updated", conversation_id)


def drop_quote(tx: Transaction, conversation_id: int, text: str) -> bool:
    """Replace a title that quotes the start of `text`, and say whether it did."""
    title = tx.value("SELECT title FROM conversations WHERE id = ?", (conversation_id,))
    quote, words = title.rstrip("…. "), " ".join(text[:EXAMINED].split())
    is_quote = len(quote) >= QUOTE_LENGTH and words.startswith(quote)
    if is_quote := is_quote or title == masked_title(_first_words(words))[0]:
        renew(tx, conversation_id)
    return is_quote


def _first_words(text: str) -> str:
    return shortened(" ".join(text.split()), LENGTH) or UNTITLED
