"""Tokens of files that no grammar parses: prose, YAML, Makefiles, and what Pygments can read."""

import posixpath
import re
from itertools import accumulate
from typing import Any

import yaml

from cairnd.code.languages import suffix_of
from cairnd.code.tokens import Tokens

MOST_LEXED_BYTES = 256 << 10

_PROSE = (".md", ".markdown", ".mdx", ".txt", ".rst", ".adoc", "README", "LICENSE", "NOTICE")
_NOT_PROSE = re.compile(r"requirements|constraints|CMakeLists|robots")
_MAKEFILES = ("Makefile", "makefile", "GNUmakefile", ".mk")
# By suffix, Pygments' name for the language. In the first group no line break matters.
_FREE_FORM = {".json": "json", ".jsonc": "json", ".sql": "sql", ".lua": "lua", ".dart": "dart"}
_FREE_FORM |= {".proto": "protobuf", ".graphql": "graphql", ".zig": "zig", ".sol": "solidity"}
_FREE_FORM |= {".css": "css", ".scss": "scss", ".less": "less"}
_BY_LINE = {".toml": "toml", ".tf": "terraform", ".scala": "scala", ".groovy": "groovy"}
_BY_LINE |= {".gradle": "groovy", ".ex": "elixir", ".exs": "elixir", ".erl": "erlang", ".r": "r"}
_BY_LINE |= {".hs": "haskell", ".ml": "ocaml", ".clj": "clojure", ".jl": "julia", ".nix": "nix"}

_WORD = re.compile(rb"\S+")
_LINE = re.compile(rb".+")
_CODE_BLOCK = re.compile(
    rb"^ *(```|~~~)[\s\S]*?(?:^ *\1|\Z)|(?<=\n\n)(?:(?: {4}|\t).*\n*)+|\A---\n[\s\S]*?^---"
    rb"|(?:(?<=::\n\n)|^ *\.\. (?:source)?code.*\n+)(?: .*\n*)+",  # reStructuredText
    re.MULTILINE,
)
_COMMENT_MARKS = re.compile(rb"^[ \t]*(?:/[/*]+!?|\*+/?|#+|--+|;+)|\*+/[ \t]*$", re.MULTILINE)
_MAKE_COMMENT = re.compile(
    rb"(^ *(?:\w+ +)*define\b[\s\S]*?^ *endef|(?:.*\\\n)+.*)|^#.*|(.+)", re.MULTILINE
)
# Numbers and booleans to some readers of YAML, though not to PyYAML.
_TYPED_ELSEWHERE = re.compile(r"[-+]?\d+(?:\.\d*)?(?:e[-+]?\d+)?|0o\d+|[yn]", re.IGNORECASE)
_YAML_DIRECTIVE = re.compile(rb"^[ \t]*#(?:@|cloud-config)", re.MULTILINE)
_PIECE = re.compile(r"\s+|[()\[\]{},;]|[^\s()\[\]{},;]+")
_DIRECTIVE = re.compile(r"/\*[+!]|\{-#|--\s*(?:\+|name:|migrate:)|#!")


def lex(path: str, text: bytes) -> Tokens | None:
    """None when it is not known what in this file is only layout."""
    suffix = suffix_of(path)
    if len(text) > MOST_LEXED_BYTES or b"\0" in text:
        return None
    if suffix in _PROSE:
        return None if _NOT_PROSE.search(posixpath.basename(path)) else _prose(text)
    if suffix in _MAKEFILES:
        return _makefile(text)
    try:
        if suffix in (".yml", ".yaml"):
            return None if _YAML_DIRECTIVE.search(text) else _yaml(text.decode() + "\n")
        if name := _FREE_FORM.get(suffix) or _BY_LINE.get(suffix):
            return _by_pygments(name, text.decode(), suffix in _FREE_FORM)
    except (UnicodeDecodeError, yaml.YAMLError):
        pass
    return None


def is_prose(path: str) -> bool:
    return suffix_of(path) in _PROSE


def comment_words(text: bytes, code: Tokens) -> Tokens:
    """The words between the tokens of the code, without the marks that make them comments."""
    words = Tokens()
    for start, end in zip([0, *code.ends], [*code.starts, len(text)], strict=True):
        if end - start > 1 and not text[start:end].isspace():
            bare = _COMMENT_MARKS.sub(lambda mark: b" " * len(mark[0]), text[start:end])
            for word in _WORD.finditer(bare):
                words.add(word[0], start + word.start(), start + word.end())
    return words


def _prose(text: bytes) -> Tokens:
    tokens, done = Tokens(), 0
    for start, end in [*(block.span() for block in _CODE_BLOCK.finditer(text)), (len(text),) * 2]:
        for found in (*_WORD.finditer(text, done, start), *_LINE.finditer(text, start, end)):
            tokens.add(found[0], *found.span())
        done = end
    return tokens


def _makefile(text: bytes) -> Tokens:
    """Even a space before a comment is part of a value, so only whole lines are left out."""
    tokens = Tokens()
    for found in _MAKE_COMMENT.finditer(text):
        if found.lastindex:
            tokens.add(found[0], *found.span())
    return tokens


def byte_offsets(text: str) -> list[int] | range:
    if text.isascii():
        return range(len(text) + 1)
    return [0, *accumulate(len(character.encode()) for character in text)]


def _yaml(text: str) -> Tokens:
    tokens, offsets, depth, joint = Tokens(), byte_offsets(text), 0, ""
    resolver = yaml.resolver.Resolver()
    for token in yaml.scan(text, yaml.BaseLoader):
        start, end = token.start_mark.index, token.end_mark.index
        said = text[start:end].rstrip()
        if not said:  # Indentation, which opens or closes a collection.
            kind = type(token).__name__
            if kind.startswith("Block"):
                depth += -1 if kind == "BlockEndToken" else 1
            joint += kind
            continue
        end = start + len(said)
        if isinstance(token, yaml.ScalarToken):
            # Quotes matter only where they keep `no` or `1.0` a string.
            tag = resolver.resolve(yaml.ScalarNode, token.value, (token.plain, False))  # type: ignore[no-untyped-call]
            is_typed = token.plain and _TYPED_ELSEWHERE.fullmatch(token.value)
            said = f"{tag}{'?' if is_typed else ''} {token.value}"
        elif said in ("]", "}") and tokens.texts[-1:] == [b","]:
            tokens.drop_last()
        tokens.add(
            said.encode(errors="replace"), offsets[start], offsets[end], joint.encode(), depth
        )
        joint = ""
    return tokens


def _by_pygments(name: str, text: str, is_free_form: bool) -> Tokens | None:
    from pygments.lexers import get_lexer_by_name
    from pygments.token import Comment, Error, String

    tokens, offsets, at, gap = Tokens(), byte_offsets(text + "\n"), 0, ""
    kind: Any
    for _, kind, value in get_lexer_by_name(name).get_tokens_unprocessed(text + "\n"):
        if kind in Error:
            return None
        if kind in Comment and kind not in Comment.Preproc and not _DIRECTIVE.match(value):
            gap += "\n" if "\n" in value else ""
            at += len(value)
            continue
        is_literal = kind in String or value[:1] in "\"'`"
        for piece in [value] if is_literal and value else _PIECE.findall(value):
            if piece.isspace() and not is_literal:
                gap += piece
            else:
                joint = _joint(name, is_free_form, gap, tokens.texts[-1:], piece)
                depth = tokens.depths[-1] if tokens.texts else 0
                if joint == b"\n" and name in ("scala", "haskell"):
                    depth = len(gap.rpartition("\n")[2])
                tokens.add(piece.encode(), offsets[at], offsets[at + len(piece)], joint, depth)
                gap = ""
            at += len(piece)
    return tokens if at == len(text) + 1 else None


def _joint(name: str, is_free_form: bool, gap: str, before: list[bytes], piece: str) -> bytes:
    if not is_free_form and "\n" in gap:
        return b"\n"
    last = before[0][-1:].decode(errors="replace") if before else ";"
    if not gap or last in "([{,;=" or piece[0] in ")]{},;=":
        return b""
    # A space tells `a .b` from `a.b` in a style sheet, and `- -` from `--` anywhere.
    if name in ("css", "scss", "less"):
        return b"" if last in ":}" else b" "
    is_between_alike = last.isalnum() == piece[0].isalnum() and last != ":" and piece[0] not in "(["
    return b" " if is_between_alike or not is_free_form else b""
