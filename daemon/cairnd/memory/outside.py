"""Where memory lives outside a checkout: the user's own folders, under the data folder.

Their files join the checkout's index under their absolute paths, so all that works on a team's
record works on them too. A path in the index that begins with a slash is therefore private.
"""

import os
from typing import Literal, NamedTuple

from cairn_common.checkouts import OWN_MEMORY_FOLDER
from cairn_common.places import Places
from cairnd.feature.worktrees import in_main_worktree

Audience = Literal["team", "global", "personal"]
# Where they disagree, the later one wins.
AUDIENCES: tuple[Audience, ...] = ("team", "global", "personal")
# Projects can nest, so each one's records have a folder of their own below its mirrored path.
PROJECT_RECORDS = "_records"


class Folder(NamedTuple):
    path: str
    audience: Audience
    # The agent whose own memory it is. Cairn only reads such a folder.
    owner: str | None = None


def is_outside(path: str) -> bool:
    """For a path as the index has it."""
    return path.startswith("/")


def nowhere(places: Places) -> str:
    """The root that stands in for a checkout where there is none. It has only global records."""
    return f"{places.home_name}/{OWN_MEMORY_FOLDER}"


def global_folder(places: Places) -> Folder:
    return Folder(f"{nowhere(places)}/global", "global")


def mirror_of(places: Places, path: str) -> str:
    return f"{nowhere(places)}/projects{path.rstrip('/')}"


def own_folders(places: Places, root: str) -> list[Folder]:
    """Those that the user writes to from this checkout. All its worktrees have the same."""
    if root == nowhere(places):
        return [global_folder(places)]
    personal = f"{mirror_of(places, in_main_worktree(root))}/{PROJECT_RECORDS}"
    return [global_folder(places), Folder(personal, "personal")]


def checkout_served_by(places: Places, path: str) -> str | None:
    """For a path among the user's own records: the checkout that they are for, or `nowhere`."""
    if not f"{path}/".startswith(f"{nowhere(places)}/"):
        return None
    mirrored = f"{path}/".removeprefix(mirror_of(places, "/"))
    project, is_personal, _ = mirrored.partition(f"/{PROJECT_RECORDS}/")
    return project if is_personal and os.path.isdir(project) else nowhere(places)
