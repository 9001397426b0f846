"""Keeps the editor's diagnostics and lenses in step with the memory and the files.

Events only ask for a redraw, which one task does. That task and the editor's requests share each
file's answers, and renew them under the file's lock.
"""

import asyncio
import logging
import math
import os
from contextlib import suppress
from functools import partial
from pathlib import Path

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from cairn_client.errors import CairnError, DaemonUnavailable
from cairn_client.language_server import code, notes
from cairn_client.language_server.buffers import Buffer
from cairn_client.language_server.daemon import Daemon
from cairn_client.language_server.documents import (
    Answers,
    Document,
    answers_about,
    may_be_instructions,
    stamps_of,
)
from cairn_client.terminal.output import one_line
from cairn_common.checkouts import MEMORY_FOLDER, OWN_MEMORY_FOLDER, may_have_memory, memory_root
from cairn_common.places import locate
from cairn_common.version import VERSION

# The daemon tells of records, not of code. So the few files that are in view are looked at.
LOOK_SECONDS = 2.0
SETTLE_SECONDS = 0.1

log = logging.getLogger(__name__)


class Server(LanguageServer):
    def __init__(self) -> None:
        # pygls counts a form feed as a line's end, and so would misplace an incremental change.
        super().__init__("cairn", VERSION, lsp.TextDocumentSyncKind.Full)
        self.daemon = Daemon(self.note_change)
        self.documents: dict[str, Document] = {}
        self.remember_command: str | None = None
        self._changes = 0
        self._wanted = asyncio.Event()
        self._shown: dict[str, tuple[list[lsp.Diagnostic], list[lsp.CodeLens]]] = {}
        self._drawn_from: dict[str, tuple[Answers, str]] = {}

    def open(self, uri: str) -> None:
        if uri.startswith("file:") and (path := to_fs_path(uri)):
            self.documents[uri] = Document(os.path.realpath(path))
            self.redraw()

    def close(self, uri: str) -> None:
        self.documents.pop(uri, None)
        self._drawn_from.pop(uri, None)
        if self._shown.pop(uri, None):
            self.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, []))

    def note_change(self) -> None:
        self._changes += 1
        self.redraw()

    def redraw(self) -> None:
        self._wanted.set()

    def tell(self, message: object, kind: lsp.MessageType = lsp.MessageType.Info) -> None:
        # VS Code makes a link of `[text](command:...)` in a message.
        text = one_line(message).replace("](", "] (")
        self.window_show_message(lsp.ShowMessageParams(kind, f"Cairn: {text}"))

    def roots(self) -> list[str]:
        """The memories of the workspace's folders, and of the files that are open."""
        uris = [*(each.uri for each in self.workspace.folders.values()), self.workspace.root_uri]
        found = [memory_root(path) for uri in uris if uri and (path := to_fs_path(uri))]
        found += [document.answers.root for document in self.documents.values()]
        return sorted({root for root in found if root})

    async def view(self, uri: str) -> tuple[Buffer, Answers] | None:
        """An open buffer with current answers. None if the daemon has nothing to say of it."""
        if (document := self.documents.get(uri)) is None:
            return None
        async with document.turn:
            if not document.is_current(self._changes):
                await self._renew(document)
        if not document.answers.root or uri not in self.documents:
            return None
        text, answers = self.workspace.get_text_document(uri).source, document.answers
        return Buffer(
            uri, document.file, text, answers.text, self.workspace.position_codec
        ), answers

    async def keep_drawing(self) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wanted.wait(), LOOK_SECONDS)
                await asyncio.sleep(SETTLE_SECONDS)
            self._wanted.clear()
            for uri in list(self.documents):
                try:
                    await self._draw(uri)
                except Exception:  # One odd file must not end the drawing of all.
                    log.exception("cannot draw %s", uri)

    async def _renew(self, document: Document) -> None:
        file, changes = document.file, self._changes
        home = locate().home_name
        # Where a memory may appear. No event tells of one that the daemon does not watch yet.
        memories = [f"{folder}/{MEMORY_FOLDER}" for folder in Path(file).parents]
        memories.append(f"{home}/{OWN_MEMORY_FOLDER}")
        # Taken before asking, so that a save meanwhile is not missed.
        stamps = stamps_of([file, *memories, *document.answers.cited_files()])
        will_last, report = True, document.answers.report
        if not (may_have_memory(file, home) or may_be_instructions(file)):
            document.answers = Answers()  # The daemon is never asked.
        else:
            try:
                document.answers = await self.daemon.ask(partial(answers_about, file))
                # A note may mention any file, so there is no telling which ones to look at.
                record = document.answers.record
                # An instruction file has mentions even if it is not in the memory.
                will_last = not (record.is_note if record else document.answers.report)
            except CairnError as error:
                # Nothing is shown that may no longer hold. A daemon that returns is a change.
                document.answers, will_last = Answers(), isinstance(error, DaemonUnavailable)
                self.window_log_message(lsp.LogMessageParams(lsp.MessageType.Warning, str(error)))
        if will_last:
            document.expires_at = math.inf
        else:
            is_quiet = document.changes_seen == changes and document.answers.report == report
            document.ask_again_later(is_quiet)
        document.changes_seen = changes
        document.stamps = stamps_of(document.answers.cited_files()) | stamps

    async def _draw(self, uri: str) -> None:
        diagnostics, lenses = [], []
        if view := await self.view(uri):
            basis = view[1], self.workspace.get_text_document(uri).source
            if self._drawn_from.get(uri) == basis:
                return
            self._drawn_from[uri] = basis
            diagnostics = code.diagnostics(*view) + notes.diagnostics(*view)
            lenses = code.lenses(*view)
        elif self._drawn_from.pop(uri, None) is None:
            return
        old_diagnostics, old_lenses = self._shown.get(uri, ([], []))
        self._shown[uri] = diagnostics, lenses
        # Sent again even when they are equal, since the editor has moved its copy with the edits.
        if diagnostics or old_diagnostics:
            self.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, diagnostics))
        able = self.client_capabilities.workspace
        if lenses != old_lenses and able and able.code_lens and able.code_lens.refresh_support:
            self.workspace_code_lens_refresh(None)
