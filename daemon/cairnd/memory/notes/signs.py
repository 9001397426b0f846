"""How a file shows that a project has a task, a name, a command or a dependency. Pure.

There are two tests. Any trace of a thing keeps a mention alive. But only a declaration shows that
the project once had it, so the names of other people's code never count as lost.
"""

import re
import string
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Literal, NamedTuple

SignKind = Literal["task", "name", "command", "flag", "dependency", "version", "path"]
# Up to so many, searching a text for each word is quicker than splitting it.
FEW_WORDS = 12
# A pattern sees so many characters on either side of a name.
AROUND = 250
# A JSON file of this size is no configuration.
LARGE_DATA_BYTES = 100_000


class Runner(NamedTuple):
    # Patterns for its files, for a task's declaration with NAME in it, and for its own commands.
    files: str
    declaration: str
    verbs: tuple[str, ...] = ()
    own: str = ""


_JSON_KEY = r'"NAME"\s*:\s*["\[]'
_NODE = r"package\.json"
_BUILT_IN = "add|audit|ci|create|dlx|exec|i|init|install|link|outdated|pack|publish|remove|update|x"
RUNNERS = {
    "npm": Runner(_NODE, _JSON_KEY, ("run", "run-script"), "(?!(?:test|start|stop)$).*"),
    "pnpm": Runner(_NODE, _JSON_KEY, ("run",), _BUILT_IN),
    "yarn": Runner(_NODE, _JSON_KEY, ("run",), _BUILT_IN),
    "bun": Runner(_NODE, _JSON_KEY, ("run",), f"{_BUILT_IN}|test|build"),
    "composer": Runner(r"composer\.json", _JSON_KEY, ("run", "run-script"), _BUILT_IN),
    "make": Runner(
        r"(?:gnu)?makefile[\w.]*|.*\.ma?k", r"^(?:[^\s:=#]+ +)*NAME(?: [^:=\n]*)?:(?!=)"
    ),
    "just": Runner(r"\.?justfile|.*\.just", r"^(?:@|alias |mod\?? )?NAME(?: [^\n]*|:(?!=)|$)"),
    "task": Runner(r"taskfiles?[\w./-]*\.ya?ml", r"""^ {1,4}["']?NAME["']?:|aliases:.*\bNAME\b"""),
    "mise": Runner(
        r"\.?mise[\w./]*\.toml|tasks\.toml",
        r"""^\[(?:tasks\.)?["']?NAME["']?\]|^(?:tasks\.)?["']?NAME["']? *=|^alias.*["']NAME["']""",
        ("run", "r"),
        f"{_BUILT_IN}|use|fmt|watch|doctor|generate|trust",
    ),
}

_MANIFESTS = (
    r"package\.json|composer\.json|deno\.jsonc?|pnpm-workspace\.yaml|pyproject\.toml|setup\.py"
    r"|requirements[\w.-]*\.txt|cargo\.toml|go\.mod|gemfile|.*\.gemspec|pubspec\.yaml|mix\.exs"
)
# Prose keeps old names for good, and so does what tools write down.
_NOT_CODE = re.compile(
    r"\.(?:md[xc]?|markdown|rst|adoc|org|lock|sum|map|svg|snap|jsonl|log|patch|diff|min\.js"
    r"|png|jpe?g|gif|webp|ico|pdf|woff2?|ttf|mp[34]|zip|gz|wasm)$|-lock\.\w+$|(?<!lists)\.txt$"
    r"|(?:^|/)(?:\.\w*(?:rules|hints)|\.\w+/(?:agents|commands)/.*\.toml"
    r"|changelog|changes|news|node_modules/.*)$",
    re.IGNORECASE,
)
_SAMPLES = re.compile(
    r"(?:^|[/._-])(?:tests?|specs?|testdata|fixtures?|examples?|vendor|third.party|docs?)[/._-]",
    re.IGNORECASE,
)
# A variable counts only at the top of a file, since any sample of code may share a local's name.
_DEFINITION = (
    r"\b(?:def|defn-?|func|fn|fun|function\*?|class|type|interface|struct|enum|trait|protocol"
    r"|module|static|define) +(?:\([^()\n]*\) *|[\w.]+[.:])?NAME\b"
    r"|^(?:(?:export |local )?(?:const|let|var|val|local) +NAME\b|NAME *(?::[^=\n]+)?=(?!=))"
    r"|^[ \t]*(?:(?:public|private|protected|static|async|export)[^=(\n]* )?NAME\(.*\).*\{$"
    r"|^[ \t]*(?:public|private|protected|pub|readonly) [^=(\n]*\bNAME\b"
    r"|^(?:\t| {2,4})NAME\??: [^=\n]+;$"
    r"|\b(?i:create (?:or replace )?(?:table|view|function) (?:if not exists )?)[\w.\"]*NAME\b"
)
_ASSIGNMENT = r"\b(?:const|let|var|val) +(?:[{\[][\w, ]*)?NAME\b|^[ \t]*NAME *(?::[^=\n]+)?:?=(?!=)"
_SCRIPTS = re.compile(r"\.(?:\w{0,2}sh|ps1|ya?ml|mk)$|(?i:makefile|justfile|dockerfile)")
# What a build or a linter is told about a path may be as stale as a note.
_SETTINGS = re.compile(r"\.(?:json|ya?ml|toml|ini|cfg|xml)$|(?:^|/)\.[^/]*$|\.config\.\w+$")
_PATH_LITERAL = r"""(?:["'=}]|\$\w+/)(?:[^\s"']*/)?NAME(?:["'/`]|$)"""
# One word in quotes is seldom a folder.
_FOLDER_LITERAL = (
    r"""["'}]/?NAME/|(?:~|\}|\$\w+)/NAME\b|(?:(?i:join|path|dir)\w*[ (].*|/ )["']NAME["']"""
)
_EXPANSION = r"\$(?:[{(]|env:)?NAME\b"
_VARIABLE = r"""(?i:env)[^\n]{0,20}\bNAME\b|\$\{?NAME\b|= *["']NAME["']"""
_SUBCOMMAND = (
    r"""(?:\bcase |==+ *|(?i:command|parser)\w*\( *|\b(?:Use|[Nn]ame) *[:=] *)["']NAME["' ]"""
    r"""|^\s*["']?NAME["']?(?:\)|\s*=>)|command.*\n(?:async )?def NAME\("""
)
# In Rust, a variant of an enum.
_VARIANT = r"^    NAME(?: \{|\(|,)"
_OPTION = (
    r"""(?:(?i:option|argument|flags?|\barg)\w*(?:\(|::)|\bcase |==+|includes\()[^\n]*"""
    r"""(?<=["' ])(?:--)?NAME["' =,]"""
    r"""|(?i:option|argument)\(\n[^\n]*["' ]--NAME["' =]|^\s*(?:-\w\|)?--NAME(?:\|-\w)?\)"""
    r"""|#\[(?:arg|clap)\(.*long.*\n\s*(?:pub )?NAME:|\bNAME["']?: \{\s*type:"""
)
_DEPENDENCY = (
    r"""(?i)["']NAME["']\s*:\s*["'](?:[\^~><=*\d]|catalog:|workspace:|latest)"""
    r"""|^\s*["']?NAME(?:\[.*\])? *(?:[><~=]=|= *["{][\^~\d v]| v\d)|["']NAME(?:\[.*\])?[><~=]="""
    r"""|(?:gem|dependency) ["']NAME["']"""
)
# In Python's manifests. In package.json, such a list holds files or keywords.
_LISTED = r"""^\s*"NAME",?$|^(?:dependencies|dev) = \[.*"NAME\""""
_VERSION = (
    r"""(?:^\s*|["']|requires-)NAME(?:\[\w+\])?["' :=@^~>]+(?:\{ version = ")?v?(\d+(?:\.\d+)*)"""
)
# It stands for the name, so that no pattern has to be compiled for each name.
_MARK = "\N{LATIN LETTER ALVEOLAR CLICK}"
_SPACES = bytes(
    c if chr(c) in string.ascii_letters + string.digits + "_" else ord(" ") for c in range(256)
)


class Sign(NamedTuple):
    kind: SignKind
    name: str
    # A task's runner, a subcommand's parent, a version's number, or the file of a name.
    detail: str = ""
    # It counts only if this program is the project's own.
    program: str = ""

    @property
    def file(self) -> str:
        return self.detail if self.kind == "name" else ""

    @property
    def files(self) -> str:
        """A pattern for the names of the only files that can show it, if it has such files."""
        if self.kind == "task":
            return RUNNERS[self.detail].files
        if self.kind == "dependency":  # A tool may be fetched by the task that runs it.
            return "|".join([_MANIFESTS, *(RUNNERS[r].files for r in ("make", "just", "mise"))])
        return _MANIFESTS if self.kind == "version" else ""

    def spellings(self) -> set[str]:
        if self.kind == "task" and self.detail in ("task", "just"):  # They have namespaces.
            return {self.name, self.name.rpartition(":")[2]}
        if self.kind == "path":  # Code may join it from its parts.
            return {self.name.replace("/", joint) for joint in ("/", '", "', "', '", '" / "')}
        if self.kind == "version":
            return {self.name, re.sub(r"\.?js$", "", self.name), f"{self.name}css"}
        if self.kind == "name" and self.name.isupper() and self.name.count("_") > 1:
            # Code may put a variable's name together, as in `${provider}_BASE_URL`.
            return {self.name, self.name[self.name.index("_") :]}
        if self.kind not in ("command", "flag"):
            return {self.name}
        name = self.name.removeprefix("--")
        forms = {name}
        for parts in (name.split("-"), name.removeprefix("no-").split("-")):
            camel = "".join(map(str.capitalize, parts))
            forms |= {"-".join(parts), "_".join(parts), camel, camel[:1].lower() + camel[1:]}
        return forms - {""}

    def is_in(self, path: str, text: str) -> bool:
        if self.kind == "task":
            return self.is_declared_in(path, text)
        if self.kind == "path":
            is_program = not (_SAMPLES.search(path) or _SETTINGS.search(path))
            is_word = self.name.isalpha() and self.name.islower()
            return is_program and self._fits(_FOLDER_LITERAL if is_word else _PATH_LITERAL, text)
        if self.kind == "version":
            return self.detail in self.versions_in(text)
        if self.kind == "dependency":
            return self.name in text.lower()
        if self.kind == "command":
            if f"{self.detail or self.program} {self.name}" in text:
                return True
            parents = Sign("command", self.detail).spellings() or {""}
            has_parent = any(parent in path or parent in text for parent in parents)
            return has_parent and self._fits(rf"""["'`]NAME["'` ]|{_commands_in(text)}""", text)
        if self.file not in ("", path):
            return False
        return any(self._contexts(text))

    def is_declared_in(self, path: str, text: str) -> bool:
        if self.kind == "task":
            return self._fits(RUNNERS[self.detail].declaration, text)
        is_sample = _SAMPLES.search(path) and self.file != path
        if self.kind == "path" or is_sample or not self.is_in(path, text):
            return False
        if self.kind == "name" and self.name.isupper() and _SCRIPTS.search(path):
            return self._fits(_EXPANSION, text)  # What a script only sets is for another program.
        if self.kind == "name":
            is_variable = self.name.isupper() and self._fits(_VARIABLE, text)
            # A class's constants are indented, and so are Go's exported ones.
            is_constant = self.name[0].isupper() and self._fits(_ASSIGNMENT, text)
            return is_variable or is_constant or self._fits(_DEFINITION, text)
        if self.kind == "command":
            return self._fits(_commands_in(text), text)
        if self.kind == "dependency":
            is_listed = path.endswith((".toml", ".py")) and self._fits(_LISTED, text.lower())
            return is_listed or self._fits(_DEPENDENCY, text.lower())
        return self.kind == "version" or self._fits(_OPTION, text)

    def is_made_in(self, sample: str) -> bool:
        """Whether a sample of code defines the name itself."""
        if self.name.isupper() and self._fits(r"^[ \t]*NAME=", sample):
            # It sets a variable for the project, unless it is the one to read it.
            return self._fits(_EXPANSION, sample)
        return self.kind == "name" and self._fits(f"{_DEFINITION}|{_ASSIGNMENT}", sample)

    def is_older_than(self, version: str) -> bool:
        return [*map(int, self.detail.split("."))] < [*map(int, version.split("."))]

    def versions_in(self, text: str) -> list[str]:
        """With as many parts as the note gives."""
        found = filter(None, map(_compiled(_VERSION).search, self._contexts(text.lower())))
        parts = self.detail.count(".") + 1
        return [".".join([*each[1].split("."), "0", "0"][:parts]) for each in found]

    def _fits(self, pattern: str, text: str) -> bool:
        return any(map(_compiled(pattern).search, self._contexts(text)))

    def _contexts(self, text: str) -> Iterator[str]:
        """Each use of the name as a whole word, marked, with the lines above and below it."""
        for name in self.spellings():
            end = 0
            while name and (start := text.find(name, end)) >= 0:
                end = start + len(name)
                before, after = text[max(0, start - AROUND) : start], text[end : end + AROUND]
                if not _compiled(r"\w").search(before[-1:] + after[:1]):
                    above, below = before.split("\n")[-2:], after.split("\n")[:2]
                    yield "\n".join(above) + _MARK + "\n".join(below)


def _commands_in(text: str) -> str:
    return f"{_SUBCOMMAND}|{_VARIANT}" if "Subcommand" in text else _SUBCOMMAND


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace("NAME", _MARK), re.MULTILINE)


def is_code(path: str) -> bool:
    return _NOT_CODE.search(path) is None


def words_of(data: bytes) -> list[bytes]:
    return data.translate(_SPACES).split()


class Search:
    """Looks for many signs at once, and passes over each file only once."""

    def __init__(self, signs: Iterable[Sign]) -> None:
        self.wanted = set(signs)
        self._by_word: dict[bytes, list[Sign]] = defaultdict(list)
        by_files = defaultdict(list)
        for sign in self.wanted:
            if sign.files:
                by_files[sign.files].append(sign)
            for spelling in () if sign.files else sign.spellings():
                self._by_word[max(words_of(spelling.encode()), key=len, default=b"")].append(sign)
        self._by_files = [(re.compile(rf"(?i)(?:^|/)(?:{k})$"), v) for k, v in by_files.items()]
        self._words = set(self._by_word)
        # Hashes of the texts that have none of the words, so that a copy is not split again.
        self._wordless: set[int] = set()

    def wants(self, path: str) -> bool:
        return bool(self._words and is_code(path)) or bool(self._for_manifest(path))

    def drop(self, sign: Sign) -> None:
        self.wanted.discard(sign)
        for spelling in sign.spellings():
            word = max(words_of(spelling.encode()), key=len, default=b"")
            if self.wanted.isdisjoint(self._by_word.get(word, ())):
                self._words.discard(word)

    def likely_in(self, path: str, data: bytes) -> Iterator[tuple[Sign, str]]:
        """The signs whose words the file has, each with its text."""
        signs = set()
        if in_manifest := self._for_manifest(path):
            lower = data.decode(errors="replace").lower()
            signs = {s for s in in_manifest if any(n.lower() in lower for n in s.spellings())}
        is_text = is_code(path) and b"\0" not in data[:8000]
        is_text &= len(data) < LARGE_DATA_BYTES or not path.endswith((".json", ".csv", ".xml"))
        if is_text and (len(self._words) > FEW_WORDS or any(word in data for word in self._words)):
            for word in self._words_in(data):
                signs.update(self._by_word[word])
        if signs := signs & self.wanted:
            text = data.decode(errors="replace").replace("\r\n", "\n")
            yield from ((sign, text) for sign in signs)

    def _words_in(self, data: bytes) -> set[bytes]:
        if hash(data) in self._wordless:
            return set()
        if not (words := self._words.intersection(words_of(data))):
            self._wordless.add(hash(data))
        return words

    def _for_manifest(self, path: str) -> list[Sign]:
        name = "/".join(path.rsplit("/", 2)[-2:])
        return [sign for files, own in self._by_files if files.search(name) for sign in own]


def renamed(name: str, before: str, after: str) -> str | None:
    """The new word that stands where the name stood, with the same lines around it."""
    whole = rf"(?<![\w-]){re.escape(name)}(?![\w-])"
    old, new = ([s for line in t.split("\n") if (s := line.strip())] for t in (before, after))
    added = set(new) - set(old)
    names = set()
    for at, line in enumerate(old):
        if name in line and len(parts := re.split(whole, line)) > 1:
            form = re.compile(r"([\w:.-]+)".join(map(re.escape, parts)))
            for found in filter(None, map(form.fullmatch, added)):
                following = [re.sub(whole, found[1], each) for each in old[at + 1 : at + 2]]
                is_new = not re.search(rf"(?<![\w:-]){re.escape(found[1])}(?![\w-])", before)
                if is_new and following == new[new.index(found[0]) + 1 :][:1]:
                    names.add(found[1])
    return names.pop() if len(names) == 1 else None
