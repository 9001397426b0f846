"""Reads rows straight from the pages of a damaged SQLite file.

SQLite stops at the first bad page, and opens nothing once the header is gone. This reader skips
what is broken and writes nothing. The layout is that of https://sqlite.org/fileformat2.html.
"""

import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

Value = int | float | str | bytes | None

_DEFAULT_PAGE_SIZE = 4096
_FILE_HEADER = 100
_INDEX_INTERIOR, _TABLE_INTERIOR, _INDEX_LEAF, _TABLE_LEAF = 2, 5, 10, 13
_INTEGER_SIZES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_CONSTANTS = {0: None, 8: 0, 9: 1}
_WAL_BYTE_ORDERS = {0x377F0682: "<", 0x377F0683: ">"}
# Parsing damaged bytes raises one of these.
_DAMAGE = (ValueError, IndexError, struct.error)


class RawRow(NamedTuple):
    rowid: int | None
    values: list[Value]


@dataclass
class Tree:
    """A table's b-tree. It is no longer `whole` once a walk has skipped part of it."""

    root: int | None
    has_rowids: bool = True
    whole: bool = True


class Pages:
    """A database file, as the committed frames of its WAL leave it."""

    def __init__(self, database: BinaryIO, wal: BinaryIO | None) -> None:
        self._database, self._wal = database, wal
        header = database.read(_FILE_HEADER)
        size = int.from_bytes(header[16:18])
        size = 65536 if size == 1 else size
        trusted = header.startswith(b"SQLite format 3\0") and size >= 512 and size.bit_count() == 1
        self._size = size if trusted else _DEFAULT_PAGE_SIZE
        self._frames = _committed_frames(wal, self._size) if wal else {}
        self._count = max(database.seek(0, 2) // self._size, *self._frames, 0)
        self._seen: set[int] = set()

    def walk(self, tree: Tree) -> Iterator[RawRow]:
        """Yield the readable records of a tree. No page is ever read for two trees."""
        waiting = [tree.root or 0]
        while waiting:
            try:
                children, records, whole = self._node(waiting.pop(), tree.has_rowids)
            except _DAMAGE:
                children, records, whole = [], [], False
            tree.whole &= whole
            waiting += reversed(children)
            yield from records

    def detached(self) -> Iterator[list[RawRow]]:
        """Yield the records of each table leaf that is in use, yet was reached by no walk."""
        free = self._free_pages()
        for number in range(2, self._count + 1):
            if number in self._seen or number in free or self._page(number)[0] != _TABLE_LEAF:
                continue
            try:
                _, records, _ = self._node(number, has_rowids=True)
            except _DAMAGE:
                continue
            if records:
                yield records

    def forget_walks(self) -> None:
        self._seen.clear()

    def _page(self, number: int) -> bytes:
        if not 1 <= number <= self._count:
            raise ValueError("no such page")
        file, offset = self._database, (number - 1) * self._size
        if self._wal and number in self._frames:
            file, offset = self._wal, self._frames[number]
        try:
            file.seek(offset)
            return file.read(self._size).ljust(self._size, b"\0")
        except OSError:  # a bad sector
            return bytes(self._size)

    def _node(self, number: int, has_rowids: bool) -> tuple[list[int], list[RawRow], bool]:
        page = self._page(number)
        start = _FILE_HEADER if number == 1 else 0
        kind, _, cells = struct.unpack_from(">BHH", page, start)
        interior, leaf = (
            (_TABLE_INTERIOR, _TABLE_LEAF) if has_rowids else (_INDEX_INTERIOR, _INDEX_LEAF)
        )
        if kind not in (interior, leaf) or number in self._seen:
            raise ValueError("not a page of this tree")
        self._seen.add(number)
        children, records, whole = [], [], True
        for at in struct.unpack_from(f">{cells}H", page, start + (8 if kind == leaf else 12)):
            try:
                if kind == interior:
                    children.append(_pointer(page, at))
                if kind != _TABLE_INTERIOR:
                    records.append(self._cell(page, at + 4 if kind == interior else at, has_rowids))
            except _DAMAGE:
                whole = False
        if kind == interior:
            children.append(_pointer(page, start + 8))
        return children, records, whole

    def _cell(self, page: bytes, at: int, has_rowid: bool) -> RawRow:
        length, at = _varint(page, at)
        rowid, at = _varint(page, at) if has_rowid else (None, at)
        most = self._size - 35 if has_rowid else (self._size - 12) * 64 // 255 - 23
        if length <= most:
            return RawRow(rowid, _values(page[at : at + length]))
        least = (self._size - 12) * 32 // 255 - 23
        local = least + (length - least) % (self._size - 4)
        local = local if local <= most else least
        payload, following = bytearray(page[at : at + local]), _pointer(page, at + local)
        chain = set()
        while len(payload) < length and following not in chain:
            chain.add(following)
            overflow = self._page(following)
            payload += overflow[4:]
            following = _pointer(overflow, 0)
        return RawRow(rowid, _values(bytes(payload[:length])))

    def _free_pages(self) -> set[int]:
        """Free pages can still hold deleted rows, which must stay deleted."""
        free: set[int] = set()
        try:
            trunk = _pointer(self._page(1), 32)
            while trunk and trunk not in free:
                page = self._page(trunk)
                free.update([trunk, *struct.unpack_from(f">{_pointer(page, 4)}I", page, 8)])
                trunk = _pointer(page, 0)
        except _DAMAGE:
            pass
        return free


def _pointer(page: bytes, at: int) -> int:
    return int(struct.unpack_from(">I", page, at)[0])


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for position in range(at, at + 8):
        value = value << 7 | data[position] & 0x7F
        if data[position] < 0x80:
            return value, position + 1
    value = value << 8 | data[at + 8]
    return value - (value >> 63 << 64), at + 9


def _values(payload: bytes) -> list[Value]:
    header_end, at = _varint(payload, 0)
    values: list[Value] = []
    end = header_end
    while at < header_end:
        serial, at = _varint(payload, at)
        start = end
        if serial in _CONSTANTS:
            values.append(_CONSTANTS[serial])
        elif serial in _INTEGER_SIZES:
            end += _INTEGER_SIZES[serial]
            values.append(int.from_bytes(payload[start:end], signed=True))
        elif serial == 7:
            end += 8
            values.append(struct.unpack(">d", payload[start:end])[0])
        elif serial >= 12:
            end += (serial - 12) // 2
            values.append(payload[start:end].decode() if serial % 2 else payload[start:end])
        else:
            raise ValueError("unknown serial type")
    if end != len(payload) or not values:
        raise ValueError("the record does not fill its cell")
    return values


def _committed_frames(wal: BinaryIO, page_size: int) -> dict[int, int]:
    """Map each page to the offset of its last committed version in the WAL."""
    header = wal.read(32)
    order = _WAL_BYTE_ORDERS.get(int.from_bytes(header[:4]))
    if order is None or len(header) < 32:
        return {}
    committed: dict[int, int] = {}
    pending: dict[int, int] = {}
    checksum = _checksum(order, header[:24], 0, 0)
    while len(frame := wal.read(24 + page_size)) == 24 + page_size:
        number, commits = struct.unpack_from(">II", frame)
        checksum = _checksum(order, frame[:8] + frame[24:], *checksum)
        if frame[8:16] != header[16:24] or checksum != struct.unpack_from(">II", frame, 16):
            break
        pending[number] = wal.tell() - page_size
        if commits:
            committed |= pending
            pending = {}
    return committed


def _checksum(order: str, data: bytes, first: int, second: int) -> tuple[int, int]:
    for even, odd in struct.iter_unpack(f"{order}II", data):
        first = (first + even + second) & 0xFFFFFFFF
        second = (second + odd + first) & 0xFFFFFFFF
    return first, second


class DamagedFile:
    """The pages, seen as named tables."""

    def __init__(self, pages: Pages) -> None:
        self.pages = pages
        schema = Tree(root=1)
        entries = list(pages.walk(schema))
        if not schema.whole:
            entries += [record for page in pages.detached() for record in page]
        # Each table's root page, and whether it has rowids.
        self.tables: dict[str, tuple[int, bool]] = {}
        for entry in entries:
            match entry.values:
                case ["table", str(name), _, int(root), str(sql)] if root:
                    has_rowids = "WITHOUT ROWID" not in sql.upper().rpartition(")")[2]
                    self.tables.setdefault(name, (root, has_rowids))
        self.schema_version = max(
            (number for record in self._peek("schema_version") if (number := record.rowid)),
            default=None,
        )
        self.highest_ids: dict[str, int] = {}
        for record in self._peek("sqlite_sequence"):
            match record.values:
                case [str(name), *_, int(highest)]:
                    self.highest_ids[name] = highest
        pages.forget_walks()

    def tree(self, table: str) -> Tree:
        return Tree(*self.tables.get(table, (None, True)))

    def _peek(self, table: str) -> list[RawRow]:
        self.pages.forget_walks()
        return list(self.pages.walk(self.tree(table)))


@contextmanager
def open_damaged(path: Path) -> Iterator[DamagedFile]:
    """Only for a file that this process has no connection to: closing it would drop the locks."""
    with ExitStack() as files:
        wal = Path(f"{path}-wal")
        database = files.enter_context(path.open("rb"))
        log = files.enter_context(wal.open("rb")) if wal.exists() else None
        yield DamagedFile(Pages(database, log))
