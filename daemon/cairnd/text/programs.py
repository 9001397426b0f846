"""What a program does with its arguments: which command it runs, and which files it uses.

Most programs are not known here, so this goes by the conventions that they share, such as `run`,
`--`, `-C` and `--write`. A program is named only where its arguments give no such sign.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise, takewhile

SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "fish"})
# Each runs the script that it is given.
INTERPRETERS = SHELLS | {"source", ".", "eval"}
_WRAPPERS = {
    *("sudo", "doas", "su", "env", "command", "builtin", "exec", "time", "timeout", "nice"),
    *("nohup", "setsid", "stdbuf", "watch", "xargs", "parallel", "ssh", "flock", "chroot"),
    *("trap", "npx", "pnpx", "bunx", "uvx", "pnpm", "yarn", "bun", "corepack"),
}
# Any of their arguments may be a whole command line.
_TAKES_LINES = {"tmux", "screen", "script", "concurrently", "hyperfine"}
_RUNNING_VERBS = {"run", "exec", "x", "dlx", "foreach"}
# After an option, these are still verbs, and not the option's value.
_COMMON_VERBS = {"run", "exec", "add", "install", "remove", "get", "list", "show"}
_RUNNING_OPTIONS = {"-exec", "-execdir", "-ok", "--exec", "--run"}
# A host, a container or a file comes before the command.
_NAMES_A_PLACE_FIRST = {"ssh", "flock", "chroot", "docker", "podman", "kubectl", "direnv"}
_SEARCHERS = {"grep", "egrep", "fgrep", "rg", "ag", "ack"}
_PRINTERS = {"echo", "printf"}
_READERS = {"cat", "head", "tail", "nl", "less", "more", "bat", "tac", "wc", "source", "."}
_EDITORS = {"tee", "rm", "mv", "touch", "truncate", "unlink", "shred"}
# What follows these, as a program or as its verb, is only text or names.
_MENTIONS = {
    *(_SEARCHERS | _PRINTERS | (_READERS - {"source", "."}) | _EDITORS),
    *("ls", "cd", "cp", "mkdir", "sed", "which", "type", "man", "tldr", "help", "search", ":"),
}
_COPIERS = {"cp", "ln", "install", "rsync", "scp"}
_REMOVING_VERBS = {"rm", "mv", "remove", "delete", "trash"}
_CHANGING_VERBS = {*_REMOVING_VERBS, "restore", "checkout", "format", "fmt", "chmod", "chown"}
_CHANGING_OPTIONS = {"--in-place", "--inplace", "--write", "--fix", "-delete"}
_HARMLESS_OPTIONS = {"--cached", "--staged", "--check", "--diff", "--dry-run"}
_OUTPUT_OPTIONS = {"-o", "-O", "--output", "--out", "--outfile", "--output-file", "of"}
_FOLDER_OPTIONS = {
    *("-C", "--cwd", "--dir", "--directory", "--prefix", "-chdir", "--chdir", "--project"),
    *("--project-directory", "--git-dir", "--work-tree", "GIT_DIR", "GIT_WORK_TREE"),
}
# Every option of these programs that takes a value, and may come before what matters here.
_OPTIONS_WITH_A_VALUE = {
    "head": {"-n", "-c"},
    "tail": {"-n", "-c"},
    "truncate": {"-s"},
    "sed": {"-e", "--expression"},
    "git": {"-C", "-c", "--git-dir", "--work-tree", "--namespace"},
    **{shell: {"-o", "-euo", "-eo"} for shell in SHELLS},
}
# With any other filter, it might spare what a rule names.
_FINDS_TO_REMOVE_ALL = re.compile(r"(?:-type f |-mindepth 1 )*(?:-delete|-exec rm )")
_MOST_COMMANDS = 16


@dataclass
class Files:
    """The paths among a program's arguments, as written."""

    read: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)
    # These may be files, or any other text.
    named: list[str] = field(default_factory=list)
    # If they are files, they are changed.
    changed: list[str] = field(default_factory=list)
    # If they are folders, all that is in them goes, or is read.
    removed: list[str] = field(default_factory=list)
    searched: list[str] = field(default_factory=list)


def program_name(word: str) -> str:
    """Without its folder, or a version such as that of `prisma@latest`."""
    return re.split(r"(?<=.)(?:@|==)", os.path.basename(word))[0]


def is_option(word: str) -> bool:
    return word.startswith("-") and word != "-"


def _may_be_a_value(program: str, words: list[str], at: int) -> bool:
    before = words[at - 1]
    if program in _OPTIONS_WITH_A_VALUE:
        return before in _OPTIONS_WITH_A_VALUE[program]
    takes_none = before == "--" or "=" in before or before.startswith("--no-")
    return is_option(before) and not takes_none and words[at] not in _COMMON_VERBS


def operands(program: str, arguments: list[str]) -> list[str]:
    found: list[str] = []
    rest = iter(arguments)
    for argument in rest:
        if argument == "--":
            found += rest
        elif argument in _OPTIONS_WITH_A_VALUE.get(program, ()):
            next(rest, None)
        elif not argument.startswith("-"):
            found.append(argument)
    return found


def verb_places(program: str, words: list[str], start: int) -> Iterator[int]:
    """Where the next word may be that is neither an option nor an option's value."""
    for at in range(start, len(words)):
        if is_option(words[at]) or words[at].startswith("+"):
            continue
        if at == start or not _may_be_a_value(program, words, at):
            yield at
            return
        if program not in _OPTIONS_WITH_A_VALUE:
            yield at


def command_starts(words: list[str]) -> list[int]:
    """Where the program is, and each command that it evidently runs, such as after `sudo`."""
    starts = [0] if words else []
    for start in starts:
        new = dict.fromkeys(
            at for at in _run_by(words, start) if at not in starts and " " not in words[at]
        )
        starts += islice(new, _MOST_COMMANDS - len(starts))
    return starts


def possible_starts(words: list[str]) -> range:
    """Where a program that is not known here may have been given a command to run."""
    for at, word in enumerate(words):
        if (name := program_name(word)) in _MENTIONS or name == "git":
            return range(1, at + 1)
    return range(1, len(words))


def _run_by(words: list[str], start: int) -> Iterator[int]:
    program, after = program_name(words[start]), start + 1
    if program in _MENTIONS or (program == "command" and words[after:][:1] in (["-v"], ["-V"])):
        return
    if program in _WRAPPERS or program in SHELLS:
        yield from _command_after(program, words, after)
    verbs = list(verb_places(program, words, after))
    # The verb may be the second, as in `uv tool run` and `docker compose exec`.
    if verbs and words[verbs[-1]] not in _MENTIONS | _RUNNING_VERBS:
        verbs += verb_places(program, words, verbs[-1] + 1)
    for at in verbs:
        if words[at] in _RUNNING_VERBS:
            yield from _command_after(program, words, at + 1)
    for at in range(after, len(words) - 1):
        is_module = words[at] == "-m" and program.startswith("python") and at < after + 3
        if is_module or words[at] in _RUNNING_OPTIONS or (words[at] == "--" and program != "git"):
            yield at + 1


def _command_after(program: str, words: list[str], start: int) -> Iterator[int]:
    places = 1 if program in _NAMES_A_PLACE_FIRST else 0
    if words[start:][:1] == ["workspace"]:
        start += 2  # As in `yarn workspace api prisma`.
    for at in range(start, len(words)):
        word = words[at]
        if is_option(word) or re.fullmatch(r"[\d.]+[smhd]?|\w+=(?!=).*", word, re.DOTALL):
            continue
        if word == "rm" and program in ("pnpm", "yarn", "bun") and at == start:
            return  # Their own verb.
        yield at
        if word in _MENTIONS:
            return
        if not _may_be_a_value(program, words, at) and (places := places - 1) < 0:
            return


def scripts(words: list[str], start: int, stdin: str | None) -> list[str]:
    """The texts that the program at `start` has a shell run."""
    program, arguments = program_name(words[start]), words[start + 1 :]
    if program == "eval":
        return [" ".join(arguments), stdin] if stdin else [" ".join(arguments)]
    if program in SHELLS:
        for at, argument in enumerate(arguments):
            if re.fullmatch(r"-[a-z]*c[a-z]*", argument):
                script = operands(program, arguments[at + 1 :])[:1]
                return [*script, stdin] if stdin and _is_substitution(script) else script
        script = operands(program, arguments)
        reads_stdin = (
            "-s" in arguments or script in ([], ["/dev/stdin"]) or _is_substitution(script)
        )
        return [stdin] if stdin and reads_stdin and "-n" not in arguments else []
    if program in _TAKES_LINES:
        return [argument for argument in arguments if " " in argument]
    if program in ("source", "."):
        return (
            [stdin] if stdin and (_is_substitution(arguments) or "/dev/stdin" in arguments) else []
        )
    # As in `git rebase -x 'git push'`, `su -c 'git push'` and `--exec='git push'`.
    options = {"--run", "--exec"}
    if program in _WRAPPERS:
        options |= {"-c", "--command"}
    elif program == "git" and "rebase" in arguments:
        options.add("-x")
    given = [] if program in _MENTIONS else _values(arguments, options)
    if program in _WRAPPERS or "foreach" in arguments:
        # As in `watch 'git push'` and `ssh host 'git push'`.
        quoted = [words[at] for at in _run_by(words, start) if " " in words[at]]
        is_login = program == "ssh" and len(operands(program, arguments)) == 1
        given += [stdin] if stdin and is_login else quoted
    return given


def _is_substitution(operands: list[str]) -> bool:
    """Whether the first is what another command prints, which counts as the program's input."""
    return bool(operands) and operands[0].startswith(("<(", "$(", "`"))


def brings_in_other_work(words: list[str]) -> bool:
    """Not so a `git checkout` that makes a branch, or that undoes the edits of some files."""
    if program_name(words[0]) != "git":
        return False
    verb = next(iter(operands("git", words[1:])), None)
    if verb in ("checkout", "switch"):
        return {"-b", "-B", "-c", "-C", "--create", "--", "."}.isdisjoint(
            words[words.index(verb) :]
        )
    return verb in ("merge", "pull", "rebase", "stash")


def printed(words: list[str], stdin: str | None) -> str | None:
    """What a command writes to a pipe, if its text alone says so."""
    if words and words[0] in _PRINTERS:
        return " ".join(operands(words[0], words[1:])).replace("\\n", "\n")
    return stdin if words == ["cat"] else None


def folders_named(words: list[str]) -> list[str]:
    """Where options such as `-C` send the program."""
    return _values(words, _FOLDER_OPTIONS)


def _values(words: list[str], options: set[str]) -> list[str]:
    attached = [(name, value) for name, _, value in (word.partition("=") for word in words)]
    apart = [(name, value) for name, value in pairwise(words) if is_option(name)]
    return [value for name, value in (*attached, *apart) if name in options and value]


def files_of(program: str, arguments: list[str]) -> Files:
    paths = operands(program, arguments)
    is_recursive = any(re.fullmatch(r"-[a-zA-Z]*[rR][a-zA-Z]*|--recursive", a) for a in arguments)
    if program in _PRINTERS:
        return Files()
    if program in _READERS:
        return Files(read=paths)
    if program == "mv":
        return Files(edited=paths, changed=_copies(paths), removed=paths[:-1])
    if program in _EDITORS:
        return Files(edited=paths, removed=paths if is_recursive else [])
    if program == "cp":
        return Files(paths[:-1], paths[-1:], changed=_copies(paths), searched=paths[:-1])
    if program == "sed":
        has_script = any(re.match(r"-[ef]$|--expression|--file", one) for one in arguments)
        paths = [path for path in paths if path][0 if has_script else 1 :]
        return Files(edited=paths) if _edits_in_place(program, arguments) else Files(read=paths)

    # A file may also follow a mark: --env-file=.env, curl's @.env, git's HEAD:.env.
    marked = [re.split("[=@:]", one)[-1] for one in arguments if "://" not in one]
    names = [*paths, *(one for one in marked if not one.startswith("-"))]
    files = Files(named=[name for name in dict.fromkeys(names) if "://" not in name])
    if program in _SEARCHERS:
        files.searched = paths[1:] or (["."] if is_recursive or "grep" not in program else [])
    elif program in ("tar", "zip", "rsync", "scp") or paths[:1] == ["grep"]:
        files.searched = paths
    elif program == "find" and _RUNNING_OPTIONS.intersection(arguments):
        files.searched = list(takewhile(lambda one: not is_option(one), arguments))
    if program in _MENTIONS or _HARMLESS_OPTIONS & set(arguments):
        return files
    files.changed = _values(arguments, _OUTPUT_OPTIONS)
    verbs = {program, *paths[:1]}
    if program in _COPIERS:
        files.changed += [*paths[-1:], *_copies(paths)]
    elif verbs & _CHANGING_VERBS or _edits_in_place(program, arguments):
        files.changed += paths
    if program == "find" and _FINDS_TO_REMOVE_ALL.match(" ".join(arguments[1:])):
        files.removed = paths[:1]
    elif (program, *paths[:1]) == ("git", "clean"):
        if not any(re.fullmatch(r"-[a-zA-Z]*n[a-zA-Z]*", one) for one in arguments):
            files.changed, files.removed = paths[1:], paths[1:]
    elif verbs & _REMOVING_VERBS and program not in _NAMES_A_PLACE_FIRST:
        files.removed = paths[:-1] if "mv" in verbs else paths
    return files


def _copies(paths: list[str]) -> list[str]:
    """What is written if the last path is a folder."""
    return [os.path.join(paths[-1], os.path.basename(path)) for path in paths[:-1]]


def _edits_in_place(program: str, arguments: list[str]) -> bool:
    if any(one.partition("=")[0] in _CHANGING_OPTIONS for one in arguments):
        return True
    # Elsewhere these letters mean other things, such as "ignore case" and "whole words".
    if program in ("sed", "gsed", "perl", "ruby", "yq", "awk", "gawk"):
        return any(re.match(r"-[Eanprsuzlw\d]*i", one) for one in arguments)
    is_formatter = re.search("fmt|format|prettier|imports", program)
    return bool(is_formatter and {"-w", "-i"} & set(arguments))
