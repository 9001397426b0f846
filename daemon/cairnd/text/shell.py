"""What a shell command line runs, and which files it names. Nothing is run or looked up."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from cairnd.text import programs

# `name` is an argument of a program that is not known here: it may be a file, or any other text.
Access = Literal["read", "edit", "name"]

_DEVICES = {"/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"}
_PLAIN_NODES = {
    *("program", "list", "pipeline", "subshell", "redirected_statement", "file_redirect"),
    *("command", "command_name", "word", "number", "concatenation", "file_descriptor"),
    *("string", "string_content", "raw_string", "comment"),
}
# The grammar and the shells disagree on where a word ends at these.
_DOUBTFUL = re.compile(r"[^\S \t\n]|[\x00-\x08\x0e-\x1f]|\S\\\n|\n\\|[^\s'\"]#")
_DEEPEST_NESTING = 4
_MOST_HERE_DOCUMENTS = 50
# The file that a here-document is replaced by, with its number.
_HERE = "/dev/here-document/"
_HERE_START = re.compile(rb"""<<(-?)[ \t]*((?:'[^'\n]*'|"[^"\n]*"|[^\s;&|<>()'"])+)""")


class FileUse(NamedTuple):
    """A path as it was written: absolute, from `~`, or from the folder that the call starts in."""

    path: str
    access: Access


@dataclass(eq=False)
class Command:
    """One program with its arguments, unquoted."""

    words: list[str]
    # Where it runs, after any `cd` before it.
    folder: str
    files: list[FileUse] = field(default_factory=list)
    # Where its options send it, as in `git -C ../app`.
    other_folders: list[str] = field(default_factory=list)
    # As in `programs.Files`.
    changed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    searched: list[str] = field(default_factory=list)
    # The command whose output it takes, and the text that it takes where the line spells it out.
    fed_by: "Command | None" = field(default=None, repr=False)
    stdin: str | None = None

    @cached_property
    def text(self) -> str:
        return " ".join(self.words)

    @cached_property
    def starts(self) -> list[int]:
        return programs.command_starts(self.words)

    @cached_property
    def possible_starts(self) -> range:
        return programs.possible_starts(self.words)


@dataclass
class CommandLine:
    text: str
    # With those inside substitutions, `eval` and `sh -c`.
    commands: list[Command] = field(default_factory=list)
    # It parsed, and holds no substitution, variable, control flow or redirection to a file.
    is_plain: bool = True
    # A command of it may outlast the call, as one before an `&` does.
    runs_on: bool = False

    def brings_in_other_work(self) -> bool:
        """Whether it has git put in files what was written elsewhere or earlier."""
        return any(
            programs.brings_in_other_work(each.words[start:])
            for each in self.commands
            for start in each.starts
        )


@dataclass
class _Pipe:
    """The last command so far, and the one whose output the next will take."""

    last: Command | None = None
    open_from: Command | None = None


@dataclass
class _Shell:
    """A subshell gets a copy, so that its `cd` ends with it."""

    folder: str
    earlier_folders: tuple[str, ...] = ()
    pipe: _Pipe = field(default_factory=_Pipe)
    # In `sh <(curl x)`, the `sh`.
    feeds: Command | None = None


def parse_command_line(text: str, folder: str = "") -> CommandLine:
    """Relative paths are joined to `folder`. Of a line with errors, what could be read is given."""
    line = CommandLine(text)
    _read(text, line, folder, 0)
    return line


def path_from(folder: str, path: str) -> str:
    return path if path.lower().startswith(("~", "file:")) else os.path.join(folder, path)


@cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())


def _read(text: str, line: CommandLine, folder: str, depth: int) -> None:
    source, root, documents = _parse(text.encode(errors="replace"))
    if root.has_error or _DOUBTFUL.search(text) or source[: root.start_byte].strip():
        line.is_plain = False
    first = len(line.commands)
    # A stack, since a long chain of && nests deeper than Python may recurse.
    pending = [(root, _Shell(folder))]
    while pending:
        node, shell = pending.pop()
        if node.type in ("|", "|&"):
            shell.pipe.open_from = shell.pipe.last
        line.runs_on |= node.type == "&"
        if not node.is_named:
            continue
        line.is_plain = line.is_plain and _is_plain(node, source)
        if node.type == "subshell":
            shell = replace(shell)
        elif node.type in ("command_substitution", "process_substitution"):
            shell = _Shell(shell.folder, feeds=_fed_by_substitution(shell.pipe.last, node))
        elif node.type in ("command", "declaration_command", "unset_command", "ERROR"):
            _add_command(_words(node), line, shell, _assignments(node))
        elif node.type == "herestring_redirect" and shell.pipe.last and node.named_children:
            shell.pipe.last.stdin = _unquoted(node.named_children[-1])
        elif node.type == "file_redirect":
            _add_redirection(node, line, shell, documents)
        pending += [(child, shell) for child in reversed(node.children)]

    scripts = [(script, folder) for one in documents.values() if (script := one.substitutions)]
    for script, where in dict.fromkeys([*scripts, *_scripts(line.commands[first:])]):
        if depth < _DEEPEST_NESTING:
            _read(script, line, where, depth + 1)
        else:
            line.is_plain = False


def _scripts(commands: list[Command]) -> Iterator[tuple[str, str]]:
    """The texts that these commands have a shell run, each with its folder."""
    for command in commands:
        if command.stdin is None and command.fed_by:
            command.stdin = programs.printed(command.fed_by.words, command.fed_by.stdin)
        for start in command.starts:
            for script in programs.scripts(command.words, start, command.stdin):
                yield script, command.folder


class _HereDocument(NamedTuple):
    text: str
    is_quoted: bool

    @property
    def substitutions(self) -> str | None:
        """A command line that runs what the shell runs to fill the text in."""
        if self.is_quoted or not re.search(r"`|\$\(", self.text):
            return None
        return ': "{}"'.format(self.text.replace('"', "'"))


def _parse(source: bytes) -> tuple[bytes, Node, dict[str, _HereDocument]]:
    """Here-documents are cut out, because the grammar misreads what follows one on its line."""
    documents: dict[str, _HereDocument] = {}
    parser = Parser(_bash())
    while True:
        root = parser.parse(source).root_node
        start = next(_here_starts(source, root), None)
        if start is None or len(documents) == _MOST_HERE_DOCUMENTS:
            return source, root, documents
        rest_of_line, *after = re.split(rb"(?<!\\)\n", source[start.end() :], maxsplit=1)
        word = re.sub(rb"""['"\\]""", b"", start[2])
        end = rb"(?m)^%b%b(?:\r?$|(?=\)))" % (rb"\t*" if start[1] else b"", re.escape(word))
        text, *rest = re.split(end, b"".join(after), maxsplit=1)
        name = f"{_HERE}{len(documents)}"
        documents[name] = _HereDocument(text.decode(errors="replace"), word != start[2])
        source = b"".join([source[: start.start()], b"<", name.encode(), rest_of_line, *rest])


def _here_starts(source: bytes, root: Node) -> Iterator[re.Match[bytes]]:
    for start in _HERE_START.finditer(source):
        token = root.descendant_for_byte_range(start.start(), start.start() + 1)
        if token and token.parent and token.type in ("<<", "<<-", "<"):
            is_shift = token.parent.type == "binary_expression"
            if not is_shift and source[start.start() - 1 : start.start()] != b"<":
                yield start


def _fed_by_substitution(command: Command | None, node: Node) -> Command | None:
    """The command, if it is a shell whose script is what the substitution prints."""
    if command is None:
        return None
    for start in command.starts:
        program = programs.program_name(command.words[start])
        script = programs.operands(program, command.words[start + 1 :])[:1]
        if program in programs.INTERPRETERS and script == [_source(node)]:
            return command
    return None


def _is_plain(node: Node, source: bytes) -> bool:
    if node.type not in _PLAIN_NODES or any(child.type == "$" for child in node.children):
        return False
    if node.type in ("word", "string_content"):
        return not re.search(r"[`$]", re.sub(r"\\.", "", _source(node)))
    # The grammar drops some text without an error, such as the - of `a - 2>&1`.
    spacing = b" \t" if node.type in ("command", "file_redirect") else b" \t\n"
    gaps = (source[one.end_byte : other.start_byte] for one, other in pairwise(node.children))
    return node.type == "string" or not any(
        gap.replace(b"\\\n", b"").strip(spacing) for gap in gaps
    )


def _add_command(
    words: list[str], line: CommandLine, shell: _Shell, assignments: list[str]
) -> None:
    if not words:
        return
    command = Command(words, shell.folder, fed_by=shell.pipe.open_from)
    line.commands.append(command)
    shell.pipe.last, shell.pipe.open_from = command, None
    if shell.feeds:
        shell.feeds.fed_by = command
    # Joined to its arguments, such a name would pass for another program.
    line.is_plain &= " " not in words[0]
    command.other_folders = _from([shell.folder], programs.folders_named(assignments + words))
    folders = [shell.folder, *command.other_folders[:2]]
    for start in command.starts:
        files = programs.files_of(programs.program_name(words[start]), words[start + 1 :])
        command.files += [FileUse(path, "read") for path in _from(folders[:1], files.read)]
        command.files += [FileUse(path, "edit") for path in _from(folders[:1], files.edited)]
        names = _from(folders, files.named) + _from(folders[1:], files.read)
        command.files += [FileUse(path, "name") for path in names]
        command.changed += _from(folders, files.changed) + _from(folders[1:], files.edited)
        command.removed += _from(folders, files.removed)
        command.searched += _from(folders, files.searched)
    _change_folder(words[1:] if words[0] in ("builtin", "command") else words, shell)


def _change_folder(words: list[str], shell: _Shell) -> None:
    if words[:1] == ["popd"] or words == ["cd", "-"]:
        *earlier, shell.folder = shell.earlier_folders or [shell.folder]
        shell.earlier_folders = tuple(earlier)
    elif words[:1] in (["cd"], ["pushd"]):
        shell.earlier_folders += (shell.folder,)
        folder = next(iter(programs.operands("cd", words[1:])), "~")
        shell.folder = path_from(shell.folder, _with_home(folder))


def _from(folders: list[str], paths: list[str]) -> list[str]:
    paths = [_with_home(path) for path in paths if path and path not in _DEVICES]
    return [path_from(folder, path) for folder in folders for path in paths]


def _add_redirection(
    node: Node, line: CommandLine, shell: _Shell, documents: dict[str, _HereDocument]
) -> None:
    operator = next((child.type for child in node.children if not child.is_named), "")
    path, *arguments = [*map(_unquoted, node.children_by_field_name("destination"))] or ["-"]
    is_file = path not in _DEVICES and not (operator[-1:] in "&-" and re.fullmatch(r"\d+|-", path))
    if is_file or arguments:
        line.is_plain = False
    if arguments:  # The grammar gives the `push` of `git 2>&1 push` to the redirection.
        before = shell.pipe.last or Command([], shell.folder)
        shell.pipe.open_from = before.fed_by
        _add_command([*before.words, *arguments], line, shell, [])
    if not is_file:
        return
    if not shell.pipe.last:
        shell.pipe.last = Command([], shell.folder)
        line.commands.append(shell.pipe.last)
    if path in documents:
        shell.pipe.last.stdin = documents[path].text
    else:
        access: Access = "edit" if ">" in operator else "read"
        shell.pipe.last.files += [FileUse(one, access) for one in _from([shell.folder], [path])]


def _assignments(node: Node) -> list[str]:
    return [_unquoted(child) for child in node.children if child.type == "variable_assignment"]


def _words(node: Node) -> list[str]:
    if node.type != "command":
        return [_unquoted(child) for child in node.children]
    parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
    words = [_unquoted(part) for part in parts[:1]]
    for before, part in pairwise(parts):
        # The grammar splits some words in two, such as 'a'\-b.
        start = words.pop() if before.end_byte == part.start_byte else ""
        words.append(start + _unquoted(part))
    return words


def _source(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _unquoted(node: Node) -> str:
    source = _source(node)
    if not re.search(r"""['"\\]""", source) or len(source) > 4096:
        return source
    try:
        return " ".join(shlex.split(re.sub(r"^\$(?=['\"])", "", source)))
    except ValueError:
        return source


def _with_home(path: str) -> str:
    return re.sub(r"^\$\{?(HOME|PWD)\}?(?=/|$)", lambda at: "~" if at[1] == "HOME" else ".", path)
