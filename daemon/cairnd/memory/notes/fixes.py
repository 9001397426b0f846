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
    file = mention.written[: len(re.split("[:#?]", mention.written)[0].removesuffix("/"))]
    rest = mention.written[len(file) :]
    folder, name = posixpath.split(fate.now)
    if fate.reason == "misspelled" and folder not in map(posixpath.dirname, place.readings):
        return None  # That a file of its name lies elsewhere does not show that it was meant.
    if fate.reason == "misspelled" or folder == posixpath.dirname(fate.was):
        return file[: max(file.rfind("/"), file.rfind("\\")) + 1] + name + rest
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
