"""`cairn setup semantic`: fetches the model for search by meaning, or removes it."""

import argparse
import hashlib
import os
import shutil
import tempfile
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from cairn_client import CairnError, Client
from cairn_client.terminal.arguments import Actions, add_yes, confirm
from cairn_client.terminal.output import show
from cairn_client.terminal.waiting import progress
from cairn_common import model

BLOCK_BYTES = 1 << 16
TIMEOUT_SECONDS = 60
TOTAL_BYTES = sum(size for size, _ in model.FILES.values())


def add_action(actions: Actions) -> None:
    parser = actions.add("semantic", set_up)
    either = parser.add_mutually_exclusive_group()
    either.add_argument(
        "--model", type=Path, metavar="DIR", help="copy the model from this folder, offline"
    )
    either.add_argument("--remove", action="store_true", help="delete the model and its vectors")
    add_yes(parser)


def set_up(args: argparse.Namespace) -> None:
    """Turn on search by meaning, with a small model that runs on this machine.

    It needs the extra `semantic`. The model is downloaded once, from Hugging Face.

    Example:
      cairn setup semantic
      cairn setup semantic --model ~/all-MiniLM-L6-v2
      cairn setup semantic --remove
    """
    with Client() as cairn:
        folder = cairn.places.model
        if args.remove:
            if folder.exists():
                shutil.rmtree(folder)
        elif not model.has_extra():
            raise CairnError(model.NEEDS_EXTRA)
        elif not _is_intact(folder):
            cairn.places.prepare()
            _install(args, folder)
        state = cairn.memory.reload_model()
    if state["problem"]:
        raise CairnError(state["problem"])
    on = "Search by meaning is on. `cairn status` shows how many records wait for their vectors."
    show(args, state, lambda _: print(on if state["on"] else "Search by meaning is off."))


def _is_intact(folder: Path) -> bool:
    files = {folder / Path(path).name: digest for path, (_, digest) in model.FILES.items()}
    return all(file.is_file() and _hash_of(file) == digest for file, digest in files.items())


def _install(args: argparse.Namespace, folder: Path) -> None:
    """The folder appears whole, or not at all."""
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    if args.model is None:
        size = f"{TOTAL_BYTES / 1e6:.0f} MB, Apache-2.0"
        confirm(args, f"Download {model.NAME} ({size}) from {hub} to {folder}?")
    with tempfile.TemporaryDirectory(prefix="model-", dir=folder.parent) as scratch:
        new = Path(scratch, "model")
        new.mkdir(0o700)
        for path, (size_bytes, digest) in model.FILES.items():
            file = new / Path(path).name
            if args.model is None:
                source = f"{hub}/{model.NAME}/resolve/{model.REVISION}/{path}"
                _download(source, file, size_bytes)
            else:
                source = str(_file_in(args.model, path))
                shutil.copyfile(source, file)
            if _hash_of(file) != digest:
                raise CairnError(
                    f"{source} has the wrong hash for {model.NAME}; nothing was changed"
                )
        shutil.rmtree(folder, ignore_errors=True)
        new.rename(folder)


def _file_in(folder: Path, path: str) -> Path:
    """In a copy of the model's repository, or of another machine's `model` folder."""
    for file in (folder / path, folder / Path(path).name):
        if file.is_file():
            return file
    raise CairnError(f"{folder} has no {path}; it must hold these files of {model.NAME}")


def _download(url: str, file: Path, size: int) -> None:
    try:
        with (
            urlopen(url, timeout=TIMEOUT_SECONDS) as response,
            file.open("wb") as target,
            progress(file.name) as advance,
        ):
            while target.tell() <= size and (block := response.read(BLOCK_BYTES)):
                target.write(block)
                advance(target.tell(), size)
    except (OSError, HTTPException) as error:
        raise CairnError(
            f"cannot download {url}: {error}; `--model DIR` needs no network"
        ) from None


def _hash_of(file: Path) -> str:
    with file.open("rb") as data:
        return hashlib.file_digest(data, "sha256").hexdigest()
