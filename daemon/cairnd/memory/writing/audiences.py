"""Which folder a record is written to, and what keeps a private one out of the repository."""

import os

from cairn_common.places import Places
from cairnd.memory.index.reads import StoredRecord
from cairnd.memory.index.scope import Scope
from cairnd.memory.layout import CONFIG, RECORDS
from cairnd.memory.outside import Audience, nowhere, own_folders
from cairnd.memory.writing.saving import records_folder
from cairnd.rpc.errors import InvalidParams, NotFound, Refused, StorageFailed


def free_file(places: Places, root: str, audience: Audience, name: str) -> str | None:
    """The path for a new file, or None if it is taken. Its folder is created if need be."""
    if len(name.encode()) > 255:
        raise InvalidParams("id", "is too long for a file name")
    if audience != "global" and root == nowhere(places):
        raise NotFound(
            "this is not inside a checkout, so only a global record can be written here;"
            " run `cairn init` in the project's top folder"
        )
    if audience != "team":
        folder = make_own_folder(places, root, audience)
    elif Scope(root).holds_file(f"{RECORDS}/{name}"):
        folder = records_folder(root)
    else:
        raise Refused(f"{CONFIG} excludes {name}, so nobody would find the record")
    return None if os.path.lexists(file := os.path.join(folder, name)) else file


def make_own_folder(places: Places, root: str, audience: Audience) -> str:
    [folder] = (each.path for each in own_folders(places, root) if each.audience == audience)
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
    except OSError as error:
        raise StorageFailed(f"cannot make the folder {folder}: {error.strerror}") from None
    return folder


def may_name(audience: Audience, target: StoredRecord) -> bool:
    """Whether all who see a record of this audience see the target too."""
    return audience in ("personal", target.summary["audience"])


def require_may_name(audience: Audience, target: StoredRecord) -> None:
    if not may_name(audience, target):
        raise Refused(
            f"{target.id} is a {target.summary['audience']} record, which a {audience} one cannot"
            " name; move one of them with `cairn move`"
        )


def refuse_for_agent(record: StoredRecord) -> None:
    """An agent's change to this record could give it orders, or reach other projects."""
    if record.summary["audience"] == "global":
        raise Refused(f"{record.id} is global, and only a person changes that; tell the user")
    if record.summary["instruction"]:
        advice = "only a person changes it; tell the user"
        if record.summary["audience"] == "personal":
            advice = "to change it, supersede it with the user's own words as the title"
        raise Refused(f"{record.id} is a standing instruction; {advice}")
