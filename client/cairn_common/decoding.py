"""From a file's bytes to text, for records, transcripts and definitions.

The encoding is what `json.detect_encoding` says: UTF-8, UTF-16 or UTF-32, told by a byte order mark
or by the NULs of the first character. It never guesses. Statistical detectors do not fit:
charset-normalizer takes some valid UTF-8 for Windows-1252, and chardet costs each process 35 MB.
"""

import codecs
from json import detect_encoding as encoding_of
from typing import NamedTuple

__all__ = ["Decoded", "decode", "encode_like", "encoding_of"]


class Decoded(NamedTuple):
    text: str
    encoding: str
    # The first line with bytes that are not valid in that encoding.
    invalid_line: int | None = None


def decode(data: bytes) -> Decoded:
    encoding = encoding_of(data)
    try:
        return Decoded(data.decode(encoding), encoding)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding).count("\n") + 1
        errors = "as-windows-1252" if error.encoding == "utf-8" else "replace"
        return Decoded(data.decode(encoding, errors), error.encoding, line)


def encode_like(original: bytes, text: str) -> bytes:
    """The text in the encoding and byte order of `original`, with a mark if that has one."""
    encoding = encoding_of(original)
    if encoding in ("utf-16", "utf-32"):  # These would write in this machine's byte order.
        byte_order = "le" if original.startswith(codecs.BOM_LE) else "be"
        return f"\ufeff{text}".encode(f"{encoding}-{byte_order}")
    return text.encode(encoding)


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    """One byte at a time, so that the valid UTF-8 around a pasted character stays right."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.start + 1].decode("cp1252", "replace"), error.start + 1


codecs.register_error("as-windows-1252", _as_windows_1252)
