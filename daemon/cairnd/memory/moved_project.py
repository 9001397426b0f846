"""Takes a project's personal records along when it has moved."""

import os
from contextlib import suppress
from pathlib import Path

from cairn_common.places import Places
from cairnd.memory.outside import PROJECT_RECORDS, mirror_of
from cairnd.rpc.errors import Conflict, StorageFailed


def move_personal_records(places: Places, old: str, new: str) -> int:
    """Also those of the projects inside it. No file is overwritten. Gives how many were moved."""
    source, target = Path(mirror_of(places, old)), Path(mirror_of(places, new))
    moves: list[tuple[Path, Path]] = []
    for parent, names, _ in os.walk(source):
        if Path(parent) == target:  # The project has moved into a folder of its own.
            names.clear()
        elif PROJECT_RECORDS in names:
            names.remove(PROJECT_RECORDS)
            folder = Path(parent, PROJECT_RECORDS)
            moves += _merged(folder, target / folder.relative_to(source))
    count = sum(len([*path.rglob("*.md")]) if path.is_dir() else 1 for path, _ in moves)
    try:
        for path, destination in moves:
            destination.parent.mkdir(0o700, parents=True, exist_ok=True)
            if path.is_symlink():  # A relative link would lead elsewhere from another depth.
                destination.symlink_to(path.resolve())
                path.unlink()
            else:
                path.rename(destination)
            with suppress(OSError):
                os.removedirs(path.parent)
    except OSError as error:
        message = f"cannot move {error.filename}: {error.strerror}; mend that, and run it again"
        raise StorageFailed(message) from None
    return count


def _merged(path: Path, destination: Path) -> list[tuple[Path, Path]]:
    if not os.path.lexists(destination):
        return [(path, destination)]
    if not (path.is_dir() and destination.is_dir()):
        raise Conflict(f"both {path} and {destination} exist; remove or rename one")
    if path.samefile(destination):
        return []
    return [move for each in path.iterdir() for move in _merged(each, destination / each.name)]
