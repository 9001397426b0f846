"""What a plain note points to: code that it mentions, other notes, and the files that it rules."""

import posixpath
import re
from collections.abc import Iterator
from urllib.parse import unquote

import bracex

from cairnd.memory.records.markdown import Block
from cairnd.memory.records.record import Pointer
from cairnd.memory.records.yaml_tree import Fields

MOST_POINTERS = 5000
MOST_GLOBS = 200
# Matching takes exponential time in the number of wildcards, and notes are untrusted.
MOST_WILDCARDS = 6

# Code comes first, so that nothing inside it is taken for a link or a tag.
INLINE = re.compile(
    r"(?<!`)(?P<ticks>`{1,3}+)(?P<code>[^`]{1,500}+)(?P=ticks)"
    r"|\[\[(?P<wiki>[^\[\]|#\n]{1,300}+)[^\[\]\n]{0,300}+\]\]"
    r"|\[(?P<label>[^\[\]]{0,500}+)\]\(\s?"
    r"(?:<(?P<spaced>[^<>\n]{1,500}+)>|(?P<url>(?:[^()\s]|\([^()\s]{0,100}+\)){1,500}+))"
    r"""(?:\s["'][^()]{0,300}+)?\)"""
    r"|^\[(?!\^)[^\[\]\n]{1,300}+\]: +<?(?P<defined>[^\s<>]{1,500}+)"
    r"|(?<!\S)#(?P<tag>[^\W\d][\w/-]{0,100}+)"
    r"|(?<!\S)@(?P<imported>[\w./-]{1,300}\.[A-Za-z]\w{0,9})(?![\w/-])",
    re.MULTILINE,
)
_HAS_MARKUP = re.compile(r"[`\[#@]")
_COLOUR = re.compile(r"[0-9a-f]{6}|([0-9a-f])\1\1|(?=.*\d)[0-9a-f]{3,8}", re.IGNORECASE)
_SCHEME = re.compile(r"//|[a-z][a-z0-9+-]*:(?!:|\d)", re.IGNORECASE)
# A bare word such as `config` is seldom meant as a path, even where a folder has that name.
PATH = re.compile(r"(?=.*[./]|[A-Z]\w*file$)[\w.@/][\w.@+/\\()\[\]-]*(?:(?::|#L)\S+)?")
_GLOB = re.compile(r"(?:\{[^{}]*\}|[^,])+")


def read_pointers(blocks: list[Block], path: str) -> tuple[list[Pointer], list[str]]:
    """The body's pointers, and its `#tags`. `path` is the note's own, within the checkout."""
    pointers: list[Pointer] = []
    tags: list[str] = []
    for block in blocks:
        if block.kind == "code" or not _HAS_MARKUP.search(text := "\n".join(block.lines)):
            continue
        line, counted = block.line, 0
        for found in INLINE.finditer(text):
            line, counted = line + text.count("\n", counted, found.start()), found.start()
            if tag := found["tag"]:
                if not _COLOUR.fullmatch(tag):
                    tags.append(tag.rstrip("/-"))
            elif len(pointers) < MOST_POINTERS:
                pointers += pointers_in(found, path, line)
    return [*dict.fromkeys(pointers)], tags


def pointers_in(found: re.Match[str], path: str, line: int) -> Iterator[Pointer]:
    """For one match of INLINE. A path has two readings, and the likelier one comes first."""
    folder = posixpath.dirname(path)
    if code := (found["code"] or "").strip():
        if PATH.fullmatch(code) and not code.startswith("/") and "://" not in code:
            file = re.split(r":|#", code)[0].replace("\\", "/")
            yield from (Pointer("code", each, line, code) for each in readings_of(file, path))
    elif name := found["wiki"]:
        yield Pointer("wikilink", wiki_name(name), line, name)
    elif url := found["spaced"] or found["url"] or found["defined"]:
        if not _SCHEME.match(url):
            file = unquote(re.split(r"[#?:]", url)[0])
            bases = [""] if file.startswith("/") else [folder, ""]
            yield from (Pointer("link", each, line, url) for each in _readings(file, bases))
    elif file := found["imported"]:
        yield from (Pointer("import", each, line, file) for each in _readings(file, [folder]))


def wiki_name(name: str) -> str:
    return name.strip(" \\/").casefold().removesuffix(".md")


def readings_of(file: str, note: str) -> list[str]:
    """A path in a note starts at the top of the checkout, or at the note's folder."""
    folder = posixpath.dirname(note)
    return _readings(file, [folder, ""] if file.startswith(("./", "../")) else ["", folder])


def _readings(file: str, bases: list[str]) -> list[str]:
    paths = (posixpath.normpath(posixpath.join(base, file.lstrip("/"))) for base in bases)
    return [
        path
        for path in dict.fromkeys(paths)
        if file.strip("./") and path.isprintable() and path.split("/")[0] not in (".", "..", ".git")
    ]


def read_globs(fields: Fields) -> list[Pointer]:
    """The files that a rule is for, as lines of a .gitignore."""
    pointers: list[Pointer] = []
    if str(fields.get("alwaysapply")).lower() == "true":
        pointers.append(Pointer("always", "", fields.line_of("alwaysapply"), "alwaysApply"))
    for key in ("globs", "paths", "applyto"):
        value = fields.get(key, [])
        for listed in value if isinstance(value, list) else [value]:
            for written in _GLOB.findall(listed[:2000]) if isinstance(listed, str) else ():
                written = _unwrapped(written)
                # Only Cursor reads `*.go` as any Go file, at any depth.
                anchor = "" if key == "globs" else "/"
                pointers += (
                    Pointer("glob", anchor + glob.lstrip(anchor), fields.line_of(key), written)
                    for glob in _expanded(written.removeprefix("./"))
                    if glob and len(re.findall(r"\*+", glob)) <= MOST_WILDCARDS
                )
                if len(pointers) >= MOST_GLOBS:
                    return pointers
    return pointers


def _unwrapped(glob: str) -> str:
    """Without the quotes and brackets of a list that was not valid YAML."""
    glob = glob.strip()
    if glob.count("[") != glob.count("]") or glob.startswith("[*"):
        glob = glob.removeprefix("[").removesuffix("]")
    return glob.strip("\"' ")


def _expanded(glob: str) -> list[str]:
    """`*.{ts,tsx}` as `*.ts` and `*.tsx`."""
    try:
        return bracex.expand(glob.replace(", ", ","), keep_escapes=True, limit=MOST_GLOBS)
    except (bracex.ExpansionLimitException, RecursionError):
        return []
