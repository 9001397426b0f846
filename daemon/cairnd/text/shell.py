"""What a shell command line runs, and which files it names. Nothing is run or looked up."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

# `name` is an argument of a program that is not known here: it may be a file, or any other text.
Access = Literal["read", "edit", "name"]

_SHELLS = {"sh", "bash", "zsh", "dash", "ksh"}
# Programs that run the command which follows their own options.
_WRAPPERS = {
    *("sudo", "doas", "env", "command", "builtin", "exec", "time", "timeout", "nice", "nohup"),
    *("stdbuf", "watch", "xargs", "find", "npx", "bunx", "uvx"),
}
_RUNNERS = {"uv", "poetry", "pipenv", "pdm", "bundle", "npm", "pnpm", "yarn"}
_READERS = {"cat", "head", "tail", "nl", "less", "more", "bat", "tac", "wc", "source", "."}
_EDITORS = {"tee", "rm", "mv", "touch", "truncate", "unlink", "shred"}
_TAKES_NO_FILES = {"echo", "printf"}
_OPTIONS_WITH_A_VALUE = {
    "head": {"-n", "-c"},
    "tail": {"-n", "-c"},
    "truncate": {"-s"},
    "sed": {"-e", "--expression"},
    "git": {"-C", "-c", "--git-dir", "--work-tree"},
}
_DEVICES = {"/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"}
_PLAIN_NODES = {
    *("program", "list", "pipeline", "subshell", "redirected_statement", "file_redirect"),
    *("command", "command_name", "word", "number", "concatenation", "file_descriptor"),
    *("string", "string_content", "raw_string", "comment"),
}
# The grammar and the shells disagree on where a word ends at these.
_DOUBTFUL = re.compile(r"[^\S \t\n]|[\x00-\x08\x0e-\x1f]|\S\\\n|\n\\|[^\s'\"]#")
_DEEPEST_NESTING = 4


class FileUse(NamedTuple):
    """A path as it was written: absolute, from `~`, or from the folder that the call starts in."""

    path: str
    access: Access


@dataclass
class Command:
    """One program with its arguments, unquoted."""

    words: list[str]
    # Where it runs, after any `cd` before it.
    folder: str
    files: list[FileUse] = field(default_factory=list)

    @cached_property
    def text(self) -> str:
        return " ".join(self.words)

    @cached_property
    def spellings(self) -> set[str]:
        """As written, and without a wrapper, the program's folder, or git's own options."""
        spellings = {self.text}
        for program, *arguments in _unwrapped(self.words):
            spellings.add(" ".join([program, *arguments]))
            if program == "git" and (operands := _operands(program, arguments)):
                spellings.add(" ".join([program, *arguments[arguments.index(operands[0]) :]]))
        return spellings


@dataclass
class CommandLine:
    text: str
    # With those inside substitutions, `eval` and `sh -c`.
    commands: list[Command] = field(default_factory=list)
    # It parsed, and holds no substitution, variable, control flow or redirection to a file.
    is_plain: bool = True


@dataclass
class _Shell:
    """A subshell gets a copy, so that its `cd` ends with it."""

    folder: str
    depth: int = 0


def parse_command_line(text: str, folder: str = "") -> CommandLine:
    """Relative paths are joined to `folder`. Of a line with errors, what could be read is given."""
    line = CommandLine(text)
    _read(text, line, _Shell(folder))
    return line


def path_from(folder: str, path: str) -> str:
    return path if path.lower().startswith(("~", "file:")) else os.path.join(folder, path)


@cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())


def _read(text: str, line: CommandLine, outermost: _Shell) -> None:
    source = text.encode(errors="replace")
    root = Parser(_bash()).parse(source).root_node
    if root.has_error or _DOUBTFUL.search(text) or source[: root.start_byte].strip():
        line.is_plain = False
    # A stack, since a long chain of && nests deeper than Python may recurse.
    pending = [(root, outermost)]
    while pending:
        node, shell = pending.pop()
        line.is_plain &= _is_plain(node, source)
        if node.type in ("subshell", "command_substitution", "process_substitution"):
            shell = _Shell(shell.folder, shell.depth)
        elif node.type in ("command", "declaration_command", "unset_command", "ERROR"):
            _add_command(_words(node), line, shell)
        elif node.type == "file_redirect":
            _add_redirection(node, line, shell)
        pending += [(child, shell) for child in reversed(node.named_children)]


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


def _add_command(words: list[str], line: CommandLine, shell: _Shell) -> None:
    if not words:
        return
    command = Command(words, shell.folder)
    line.commands.append(command)
    # Joined to its arguments, such a name would pass for another program.
    line.is_plain &= " " not in words[0]
    for program, *arguments in _unwrapped(words):
        command.files += [
            FileUse(path_from(shell.folder, _with_home(path)), access)
            for path, access in _files(program, arguments)
            if path and path not in _DEVICES
        ]
        if (script := _script(program, arguments)) is None:
            continue
        if shell.depth < _DEEPEST_NESTING:
            _read(script, line, _Shell(shell.folder, shell.depth + 1))
        else:
            line.is_plain = False
    if words[0] in ("cd", "pushd"):
        folders = _operands("cd", words[1:]) or ["~"]
        shell.folder = path_from(shell.folder, _with_home(folders[0]))


def _add_redirection(node: Node, line: CommandLine, shell: _Shell) -> None:
    operator = next((child.type for child in node.children if not child.is_named), "")
    path, *arguments = [*map(_unquoted, node.children_by_field_name("destination"))] or ["-"]
    is_file = path not in _DEVICES and not (operator[-1:] in "&-" and re.fullmatch(r"\d+|-", path))
    if is_file or arguments:
        line.is_plain = False
    if arguments:  # The grammar gives the `push` of `git 2>&1 push` to the redirection.
        before = line.commands[-1].words if line.commands else []
        _add_command([*before, *arguments], line, shell)
    if is_file:
        if not line.commands:
            line.commands.append(Command([], shell.folder))
        access: Access = "edit" if ">" in operator else "read"
        line.commands[-1].files.append(FileUse(path_from(shell.folder, _with_home(path)), access))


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


def _unwrapped(words: list[str]) -> Iterator[list[str]]:
    """The command, and after a wrapper each word that may start the one which it runs."""
    if not words:
        return
    program = os.path.basename(words[0])
    yield [program, *words[1:]]
    runs = program in _RUNNERS and words[1:2] in (["run"], ["exec"])
    if program in _WRAPPERS or runs or (program.startswith("python") and words[1:2] == ["-m"]):
        for start, word in enumerate(words[1:16], 1):
            if not word.startswith("-"):
                yield [os.path.basename(word), *words[start + 1 :]]


def _script(program: str, arguments: list[str]) -> str | None:
    if program == "eval":
        return " ".join(arguments)
    if program in _SHELLS:
        for at, argument in enumerate(arguments):
            if re.fullmatch(r"-[a-z]*c[a-z]*", argument):
                return next(iter(_operands(program, arguments[at + 1 :])), None)
    return None


def _operands(program: str, arguments: list[str]) -> list[str]:
    operands: list[str] = []
    rest = iter(arguments)
    for argument in rest:
        if argument == "--":
            operands += rest
        elif argument in _OPTIONS_WITH_A_VALUE.get(program, ()):
            next(rest, None)
        elif not argument.startswith("-"):
            operands.append(argument)
    return operands


def _files(program: str, arguments: list[str]) -> list[FileUse]:
    operands = _operands(program, arguments)
    if program in _TAKES_NO_FILES:
        return []
    if program in _READERS | _EDITORS:
        return [FileUse(path, "read" if program in _READERS else "edit") for path in operands]
    if program == "cp":
        sources = [FileUse(path, "read") for path in operands[:-1]]
        return sources + [FileUse(path, "edit") for path in operands[-1:]]
    if program == "sed":
        in_place = any(re.match(r"-[Enrsuz]*i|--in-place", one) for one in arguments)
        has_script = any(re.match(r"-[ef]$|--expression|--file", one) for one in arguments)
        paths = [path for path in operands if path][0 if has_script else 1 :]
        return [FileUse(path, "edit" if in_place else "read") for path in paths]
    # A file may also follow a mark: --env-file=.env, curl's @.env, git's HEAD:.env.
    marked = [re.split("[=@:]", one)[-1] for one in arguments if "://" not in one]
    names = [*operands, *(one for one in marked if not one.startswith("-"))]
    return [FileUse(name, "name") for name in dict.fromkeys(names) if "://" not in name]
