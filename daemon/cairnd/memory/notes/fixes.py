"""What to write in place of a dead mention, where its new name is certain. Pure."""

import posixpath
import re

from cairnd.memory.notes.history import Fate
from cairnd.memory.notes.mentions import Mention, Place

# Any other name would need quoting, which differs in a link, a command and prose.
_PLAIN = re.compile(r"[\w@+./:-]+")


def fix_for(mention: Mention, fate: Fate, note: str) -> str | None:
    """The text for the mention's columns."""
    if not (fate.now and _PLAIN.fullmatch(fate.now)) or fate.reason == "moved" or fate.is_split:
        return None
    if not isinstance(place := mention.target, Place):
        is_guess = fate.reason == "misspelled"
        return None if is_guess else fate.now
    if fate.was.startswith(f"{fate.now}/"):
        return None  # A folder was dissolved into the one above it.
    file: str
    rest: str
    file, rest = re.findall(r"([^:#?]*?)(/?(?:[:#?].*)?)$", mention.written)[0]
    folder, name = posixpath.split(fate.now)
    if fate.reason == "misspelled" or folder == posixpath.dirname(fate.was):
        return re.sub(r"[^/\\]*$", name, file, count=1) + rest
    if place.ending and place.ending != posixpath.normpath(file):
        return None  # In a drawn tree it belongs under another branch.
    if file.startswith("/"):
        return f"/{fate.now}{rest}"
    beside = posixpath.dirname(note)
    if posixpath.normpath(posixpath.join(beside, file)) == fate.was:
        new = posixpath.relpath(f"/{fate.now}", f"/{beside}")
    else:
        new = fate.now
    return (f"./{new}" if file.startswith("./") and not new.startswith("../") else new) + rest
