"""A rule's pattern for commands.

An `allow` is matched against a command's text. A `deny` or an `ask` is also read as a program,
its verbs, and its other words, since a command can be spelled in many ways.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import translate
from functools import lru_cache
from itertools import takewhile

from cairnd.text.programs import SHELLS, is_option, program_name, verb_places
from cairnd.text.shell import Command
from cairnd.workbench.permissions.patterns import without_braces

# Only the pairs that programs agree on. A first letter is no guide: `-a` is not `--amend`.
_SHORT_FOR = {"force": "f", "recursive": "r", "R": "r", "all": "a", "delete": "d", "yes": "y"}
_SHORT_FOR |= {"global": "g", "volumes": "v", "in-place": "i", "no-verify": "n"}
# Such a pattern is about more than one command's words.
_ABOUT_THE_LINE = re.compile(r"^\*|^\S*=|^(?:for|while|if) |[&;<>$`(]|\|\|")


def allows_command(pattern: str, command: Command) -> bool:
    """Only `*` is special. `pytest *` also matches `pytest` alone."""
    return bool(_text_regex(pattern, widely=False).match(command.text))


def restricts_command(pattern: str, command: Command) -> bool:
    return any(_ends(stages, command) for stages in _pipelines(pattern))


def restricts_line(pattern: str, line: str) -> bool:
    return bool(_ABOUT_THE_LINE.search(pattern) and _text_regex(pattern, widely=True).match(line))


@dataclass(frozen=True)
class _Shape:
    """What a pattern asks of one command."""

    text: re.Pattern[str]
    program: str
    # These follow the program in this order, with nothing but options between them.
    verbs: tuple[str, ...]
    # These may be anywhere after the program.
    options: tuple[str, ...]
    others: tuple[str, ...]

    @classmethod
    def of(cls, pattern: str) -> "_Shape":
        program, *words = _with_compose(_split(pattern)) or [""]
        verbs = tuple(takewhile(lambda word: not word.startswith(("*", "-")), words))
        rest = [word for word in words[len(verbs) :] if word.strip("*")]
        options = tuple(word for word in rest if is_option(word.lstrip("*")))
        others = tuple(word for word in rest if word not in options)
        return cls(_text_regex(pattern, widely=True), program_name(program), verbs, options, others)

    @property
    def is_distinctive(self) -> bool:
        """Whether such words are a command even among the arguments of an unknown program.

        `git push` and `rm -rf` are. `curl` may be a package, and `rm -f` a verb of docker's.
        """
        letters = sum(len(option.strip("*-")) for option in self.options)
        return "*" not in self.program and (bool(self.verbs) or letters > 1)

    def fits(self, command: Command) -> bool:
        words = command.words
        # The text of a here-document counts for `psql *DROP*`, but it holds no options.
        fed = [command.stdin] if command.stdin and not self.options else []
        texts = [
            " ".join([program_name(words[at]), *words[at + 1 :], *fed]) for at in command.starts
        ]
        if any(map(self.text.match, [command.text, *texts])):
            return True
        starts = [*command.starts, *(command.possible_starts if self.is_distinctive else ())]
        return any(
            self._fits_words(_with_compose(words[at:]))
            for at in starts
            if self._is_program(words[at])
        )

    def _is_program(self, word: str) -> bool:
        name = program_name(word).replace("docker-compose", "docker")
        if self.program in SHELLS:
            return name in SHELLS
        # `pip` is also `pip3`.
        return _is(self.program, name) or self.program == name.rstrip("0123456789.")

    def _fits_words(self, words: list[str]) -> bool:
        program, places = program_name(words[0]), {0}
        for verb in self.verbs:
            following = {at for last in places for at in verb_places(program, words, last + 1)}
            places = {at for at in following if _is(verb, words[at])}
        given = [word for word in takewhile(lambda word: word != "--", words) if is_option(word)]
        if program == "git" and any(word.startswith("+") for word in words):
            given.append("--force")  # As in `git push origin +main`.
        # A value may be attached: --request=POST, -XPOST.
        values = [*words[1:], *(word.partition("=")[2] or word[2:] for word in given)]
        return (
            bool(places)
            and all(_has_option(option, given, words) for option in self.options)
            and all(any(_is(other, value) for value in values) for other in self.others)
        )


def _has_option(option: str, given: list[str], words: list[str]) -> bool:
    if any(_is(option, word) for word in given if " " not in word):
        return True
    name, _, value = option.strip("*").lstrip("-").partition("=")
    if value and not any(_is(value, word.rpartition("=")[2]) for word in words):
        return False
    if name in (word.lstrip("-").partition("=")[0] for word in given):
        return True
    wanted = _letters(option.strip("*"))
    groups = [_letters(word) for word in given]
    # A longer group may be a word, as in `go test -race`, so it is not combined with others.
    combined = set[str]().union(*(group for group in groups if len(group) <= 3))
    return 0 < len(wanted) <= 4 and any(wanted <= group for group in (combined, *groups))


def _letters(option: str) -> set[str]:
    """The one-letter options that a word stands for: `r` and `f` for `-rf`."""
    if option.startswith("--"):
        return set(_SHORT_FOR.get(option[2:], ""))
    if re.match(r"-[A-Z][A-Z]{3}", option):
        return {option[1]}  # With its value attached, as in -XPOST.
    letters = option[1:]
    if not letters.isalnum() or len(set(letters)) < len(letters) or len(letters) > 5:
        return set()
    return {_SHORT_FOR.get(letter, letter) for letter in letters}


def _ends(stages: tuple[_Shape, ...], command: Command) -> bool:
    """Whether the command is the last of such a pipeline. Others may stand between its stages."""
    if not stages[-1].fits(command):
        return False
    earlier = list(stages[:-1])
    for feeder in _feeders(command):
        if not earlier:
            break
        if earlier[-1].fits(feeder):
            earlier.pop()
    return not earlier


def _feeders(command: Command) -> Iterator[Command]:
    while command.fed_by:
        yield (command := command.fed_by)


@lru_cache(maxsize=4096)
def _pipelines(pattern: str) -> list[tuple[_Shape, ...]]:
    pipelines: list[tuple[_Shape, ...]] = []
    # Claude Code writes `git push *` as `git push:*`.
    for one in dict.fromkeys([pattern, *without_braces(pattern.removesuffix(":*"))]):
        pipelines.append((_Shape.of(one),))
        if len(stages := one.split("|")) > 1 and all(map(str.strip, stages)):
            pipelines.append(tuple(_Shape.of(stage.strip()) for stage in stages))
    return pipelines


def _is(pattern: str, word: str) -> bool:
    return bool(_regex(pattern).match(word)) if "*" in pattern else pattern == word


@lru_cache(maxsize=4096)
def _text_regex(pattern: str, widely: bool) -> re.Pattern[str]:
    spellings = [" ".join(_split(pattern))]
    if widely:
        for one in without_braces(pattern.removesuffix(":*")):
            spellings += [f"{' '.join(_split(one)).removesuffix(' *')} *", " ".join(one.split())]
    return _regex(*spellings, *(one.removesuffix(" *") for one in spellings))


@lru_cache(maxsize=4096)
def _regex(*patterns: str) -> re.Pattern[str]:
    globs = [re.sub(r"[?\[]", r"[\g<0>]", one) for one in dict.fromkeys(patterns)]
    return re.compile("|".join(map(translate, globs)))


def _split(pattern: str) -> list[str]:
    try:
        return shlex.split(pattern)
    except ValueError:
        return pattern.split(" ")


def _with_compose(words: list[str]) -> list[str]:
    if words and program_name(words[0]) == "docker-compose":
        return ["docker", "compose", *words[1:]]
    return words
