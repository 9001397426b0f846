"""A run's request, prompts, replies and command output, as masked text files."""

import hashlib
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from cairn_common.places import Places
from cairnd.feature.daemon import Daemon
from cairnd.pipelines.rules.entries import RunFile
from cairnd.rpc.errors import StorageFailed
from cairnd.storage.connection import Snapshot
from cairnd.text.secrets import mask


def project_hash(project: str) -> str:
    return hashlib.sha256(project.encode()).hexdigest()[:16]


def folder_of(daemon: Daemon, db: Snapshot, run_id: int) -> Path:
    digest: str = db.value("SELECT project_hash FROM runs WHERE id = ?", (run_id,))
    return daemon.places.database.parent / "projects" / digest / "runs" / str(run_id)


def of_all_runs(places: Places) -> Iterator[Path]:
    paths = places.database.parent.glob("projects/*/runs/*/*")
    return (path for path in paths if path.is_file() and not path.is_symlink())


def start_folder(folder: Path, request: str) -> None:
    # After a reset or a restore, an id can come again. The earlier run's files are not ours.
    if folder.exists():
        folder.rename(folder.with_name(f"{folder.name}.before-{time.time_ns()}"))
    write(folder, [RunFile("request.md", request)])


def write(folder: Path, files: Iterable[RunFile]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)  # The daemon's umask keeps all of it private.
        for file in files:
            (folder / file.name).write_bytes(mask(file.text)[0].encode())
    except OSError as error:
        raise StorageFailed(f"cannot write the run's files in {folder}: {error.strerror}") from None
