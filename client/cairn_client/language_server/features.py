"""The protocol's requests and the server's commands, each handed to the module that answers it."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from lsprotocol import types as lsp

from cairn_client.client import Client
from cairn_client.errors import CairnError
from cairn_client.language_server import code, completion, notes
from cairn_client.language_server.server import Server
from cairn_common.checkouts import MEMORY_FOLDER
from cairn_common.record_view import records_in

MOST_SYMBOLS = 20
MOST_IDS = 200

server = Server()
_tasks: list[asyncio.Task[None]] = []


@server.feature(lsp.INITIALIZE)
def initialize(params: lsp.InitializeParams) -> None:
    # The protocol cannot ask for text. An editor that can names its own command for that.
    if isinstance(options := params.initialization_options, dict):
        server.remember_command = options.get("rememberCommand")
    _tasks.append(asyncio.create_task(server.keep_drawing()))


@server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
def did_open(params: lsp.DidOpenTextDocumentParams) -> None:
    server.open(params.text_document.uri)


@server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
def did_close(params: lsp.DidCloseTextDocumentParams) -> None:
    server.close(params.text_document.uri)


@server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
def did_change(params: lsp.DidChangeTextDocumentParams) -> None:
    server.redraw()


@server.feature(lsp.TEXT_DOCUMENT_DID_SAVE)
def did_save(params: lsp.DidSaveTextDocumentParams) -> None:
    server.note_change()


@server.feature(lsp.TEXT_DOCUMENT_HOVER)
async def hover(params: lsp.HoverParams) -> lsp.Hover | None:
    view = await server.view(params.text_document.uri)
    return code.hover(*view, params.position.line) if view else None


@server.feature(lsp.TEXT_DOCUMENT_CODE_LENS)
async def code_lens(params: lsp.CodeLensParams) -> list[lsp.CodeLens]:
    view = await server.view(params.text_document.uri)
    return code.lenses(*view) if view else []


@server.feature(lsp.TEXT_DOCUMENT_CODE_ACTION)
async def code_action(params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
    if (view := await server.view(params.text_document.uri)) is None:
        return []
    found = notes.actions(*view, params.range)
    found += code.actions(*view, params.range, server.remember_command)
    # Editors ask for one kind when they fix or format on saving.
    return [each for each in found if not (only := params.context.only) or each.kind in only]


@server.feature(lsp.TEXT_DOCUMENT_DEFINITION)
async def definition(params: lsp.DefinitionParams) -> lsp.Location | None:
    view = await server.view(params.text_document.uri)
    if view is None or (record := view[1].record) is None:
        return None
    buffer = view[0]
    if place := notes.cited_place(buffer, record, params.position):
        return place
    name = notes.name_at(buffer, params.position)
    name = next((each["target"] for each in record.relations if each["id"] == name), name)
    with suppress(CairnError):
        other = await server.daemon.ask(lambda cairn: cairn.memory.get(root=buffer.file, id=name))
        if other["id"] == name:  # The daemon also takes a prefix, which any word may be.
            return code.location(other["file"], 1)
    return None


@server.feature(lsp.TEXT_DOCUMENT_COMPLETION)
async def complete(params: lsp.CompletionParams) -> lsp.CompletionList | None:
    view = await server.view(params.text_document.uri)
    if view is None or not view[1].report:
        return None
    buffer, record = view[0], view[1].record
    # A note from elsewhere may have front matter of another kind.
    is_ours = f"/{MEMORY_FOLDER}/" in buffer.file
    if not is_ours or (gap := completion.gap_at(buffer, params.position)) is None:
        return None
    titles: dict[str, str] = {}
    if gap.wants_record_id:
        with suppress(CairnError):
            titles = await server.daemon.ask(partial(_titles, buffer.file, gap.typed))
    is_incomplete = len(titles) >= MOST_IDS
    titles.pop(record.id if record else "", None)
    references = {each.id: each.reference for each in record.sources} if record else {}
    items = completion.items(buffer, params.position, gap, titles, references)
    return lsp.CompletionList(is_incomplete=is_incomplete, items=items)


def _titles(root: str, typed: str, cairn: Client) -> dict[str, str]:
    """By id: all records of a small memory, and of a large one also those that match."""
    page = cairn.memory.list(root=root, limit=MOST_IDS)
    titles = {each["id"]: each["title"] for each in page["items"]}
    if page["next_cursor"] and (words := typed.replace("-", " ").strip()):
        packet = cairn.memory.search(root=root, query=words, prefix=True, limit=MOST_SYMBOLS)
        titles = {each["id"]: each["title"] for each in packet["candidate_records"]} | titles
    return titles


@server.feature(lsp.WORKSPACE_SYMBOL)
async def symbols(params: lsp.WorkspaceSymbolParams) -> list[lsp.SymbolInformation]:
    def search(root: str, cairn: Client) -> list[lsp.SymbolInformation]:
        packet = cairn.memory.search(root=root, query=params.query, prefix=True, limit=MOST_SYMBOLS)
        return [notes.symbol(record, params.query) for record in records_in(packet)]

    found = []
    for root in server.roots() if params.query.strip() else []:
        with suppress(CairnError):
            found += await server.daemon.ask(partial(search, root))
    return found


@server.command(code.OPEN)
def open_record(file: str, line: int) -> None:
    able, place = server.client_capabilities.window, code.location(file, line)
    if able and able.show_document and able.show_document.support:
        server.window_show_document(
            lsp.ShowDocumentParams(place.uri, take_focus=True, selection=place.range)
        )
    else:
        server.tell(f"the record is at {file}:{line}")


@server.command(code.REAFFIRM)
async def reaffirm(uri: str, record_id: str, content_hash: str) -> None:
    with _failure_told():
        file = await _saved_file(uri)
        record = await server.daemon.ask(
            lambda cairn: cairn.memory.reaffirm(
                root=file, id=record_id, expected_hash=content_hash
            ),
            start=True,
        )
        server.tell(f"reaffirmed “{record['title']}”")


@server.command(code.CREATE)
async def create(uri: str, first_line: int, last_line: int, claim: str, *selection: Any) -> None:
    with _failure_told(f"“{claim}” was not stored: "):
        file = await _saved_file(uri)
        reference = f"{file}:{first_line}-{last_line}"
        source: Any = {"reference": reference, "selection": next(iter(selection), None)}
        record = await server.daemon.ask(
            lambda cairn: cairn.memory.create(root=file, title=claim, sources=[source]), start=True
        )
        similar = "".join(f"; it is like {each['id']}" for each in record["similar"][:1])
        server.tell(f"remembered {record['sources'][0]['reference']}{similar}")


async def _saved_file(uri: str) -> str:
    if (view := await server.view(uri)) is None:
        raise CairnError("no memory answers for this file; see `cairn doctor`")
    if not view[0].is_saved:
        raise CairnError("save the file first, since a record cites the lines on disk")
    return view[0].file


@contextmanager
def _failure_told(lead: str = "") -> Iterator[None]:
    try:
        yield
    except CairnError as error:
        server.tell(f"{lead}{error}", lsp.MessageType.Error)
    server.note_change()
