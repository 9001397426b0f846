"""From text to the terms that are indexed and searched, in memory and in history.

A text yields *words*, in order, which phrases match, and *parts*: other spellings that a
programmer might search for, such as `header` in `parseHttpHeader`.
"""

import re
import threading
import unicodedata
from collections.abc import Iterable

import Stemmer

# English inflections that no stemmer undoes: "chosen" should find "choose". Forms that are common
# words in their own right (bit, bound, left, lay, rose) are left out.
_FORMS = """
    become became; begin began begun; blow blew blown; break broke broken; bring brought;
    build built; buy bought; catch caught; choose chose chosen; come came; deal dealt; dig dug;
    draw drew drawn; drink drank drunk; drive drove driven; eat ate eaten; fall fell fallen;
    feel felt; fight fought; find found; fly flew flown; forbid forbade forbidden;
    forget forgot forgotten; freeze froze frozen; get got gotten; give gave given;
    go went gone goes; grow grew grown; hang hung; hear heard; hide hid hidden; hold held;
    keep kept; know knew known; learn learnt; lend lent; lose lost; make made; mean meant;
    meet met; override overrode overridden; overwrite overwrote overwritten; pay paid;
    rebuild rebuilt; rerun reran; rewrite rewrote rewritten; ride rode ridden; run ran; say said;
    see saw seen; seek sought; sell sold; send sent; shake shook shaken; show shown;
    shrink shrank shrunk; sing sang sung; sleep slept; speak spoke spoken; spend spent;
    spin spun; stand stood; steal stole stolen; sweep swept; swim swam swum; take took taken;
    teach taught; tear tore torn; tell told; think thought; throw threw thrown;
    understand understood; undo undid undone; wake woke woken; wear wore worn; win won;
    withdraw withdrew withdrawn; write wrote written;
    alias aliases; analysis analyses; child children; criterion criteria; foot feet;
    half halves; index indices; man men; matrix matrices; mouse mice; person people;
    schema schemas schemata; status statuses; tooth teeth; vertex vertices; woman women
"""

BASE_FORMS = {form: base for base, *forms in map(str.split, _FORMS.split(";")) for form in forms}


# Terms made under other rules would not be found, so each index notes these. Raise the number
# whenever a text would get other terms.
RULES_VERSION = f"2, snowball {Stemmer.version()}, unicode {unicodedata.unidata_version}"
LONGEST_TERM = 80
LONGEST_PHRASE = 64
CACHED_CHARACTERS = 300_000

# Written without spaces: Thai, Lao, Myanmar, Khmer, kana, Han, and Hangul with its particles.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
)
# Python's \w leaves out the vowel signs of Indic scripts.
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])"
_SYMBOL = "[\u2600-\u27bf\U0001f300-\U0001faff]"
_LANGUAGE = r"(?:[A-Za-z]\+\+|[CcFf]#|[Cc]lang\+\+|[Nn]otepad\+\+)(?![+#A-Za-z])"
_CONTRACTION = "['’](?:s|t|d|m|re|ve|ll|S|T)"
TOKEN = re.compile(
    rf"[{_UNSPACED}]+|{_SYMBOL}|{_LANGUAGE}|{_LETTER}++(?:{_CONTRACTION}(?!{_LETTER}))?"
)
# The same for ASCII text, and several times as fast.
_ASCII_TOKEN = re.compile(rf"{_LANGUAGE}|[A-Za-z0-9]++(?:{_CONTRACTION}(?![A-Za-z0-9]))?")
UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
has_unspaced = re.compile(f"[{_UNSPACED}]").search
_JOINED = re.compile(r"(?<![A-Za-z0-9])[A-Za-z0-9]++(?:[-_][A-Za-z0-9]++)++")
_BRITISH = re.compile(
    r"(?<=[a-z]{3})our(?=(?:ites?|al|able|hood|ful|ed|ing|s)?$)"
    r"|(?<=[a-z]{3}[ltrmngs][iy])s(?=(?:e[sdr]?|ers|ing|ations?|able)$)|(?<=analy)s(?=e[dr]?$|ing$)"
)
_HUMP = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_ACCENT = re.compile("[\u0300-\u036f]")
# What is invisible, and the vowel marks of Hebrew and Arabic, which most writers leave out.
_OPTIONAL = re.compile(
    "[\u00ad\u200c-\u200f\u2060\ufeff"
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"
    "\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06dc\u06df-\u06e8\u06ea-\u06ed]"
)
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
MOST_HUMPS = 8
# A lone surrogate, which no decoded file and no accepted query holds.
_PASSAGE_END = "\ud800"

_stemmer = Stemmer.Stemmer("english", 0)
_stemming = threading.Lock()  # A Snowball stemmer keeps state between calls.


def words_of(text: str) -> str:
    """The text's words, between spaces."""
    return " ".join(filter(None, map(_current().__getitem__, text.split())))


def parts_of(text: str) -> str:
    return _analysed(text.split())[1]


def phrase_of(text: str) -> str:
    return " ".join(words_of(text).split()[:LONGEST_PHRASE])


def spellings_of(word: str) -> tuple[str, ...]:
    """Its own terms first. Then those by which `load_user` and `loadUser` find each other."""
    whole = phrase_of(word)
    if has_unspaced(word):
        return (whole,)
    if " " in whole:
        other = phrase_of(re.sub("[-_]", "", word))
    else:
        other = " ".join(parts_of(word).split()[:LONGEST_PHRASE])
    return (whole, other) if other and other != whole else (whole,)


def needle_for(spelling: str) -> str:
    """What to look for among terms that stand between spaces. A final `*` makes a prefix."""
    return f" {spelling[:-1]}" if spelling.endswith("*") else f" {spelling} "


def terms_of(passages: Iterable[str]) -> tuple[str, str]:
    """The words and the parts, each with a line for every passage."""
    return _analysed(f" {_PASSAGE_END} ".join(passages).split())


def terms_by_chunk(chunks: list[str]) -> list[str]:
    """For each stretch between spaces, its words and its parts together."""
    known = _current()
    words, parts = [*map(known.__getitem__, chunks)], known.parts
    if parts.keys().isdisjoint(chunks):
        return words
    return [
        f"{own} {parts[c]}" if c in parts else own for c, own in zip(chunks, words, strict=True)
    ]


def folded(token: str) -> str:
    """Without case and accents."""
    if token.isascii():
        return token.lower()
    plain = _ACCENT.sub("", unicodedata.normalize("NFKD", token)).casefold()
    return unicodedata.normalize("NFC", plain).translate(_PLAIN_LETTERS).replace("’", "'")


def stem(token: str) -> str:
    word = folded(token)[:LONGEST_TERM]
    if "'" in word:
        head, _, tail = word.partition("'")
        word = head + tail if tail == "t" else head  # doesn't and doesnt; Mel's and Mel.
    return _stemmed(word)


def _stemmed(word: str) -> str:
    word = BASE_FORMS.get(word, word)
    if "our" in word or "is" in word or "ys" in word:
        word = _BRITISH.sub(lambda found: "z" if found[0] == "s" else "or", word)
    with _stemming:
        stemmed: str = _stemmer.stemWord(word)
    return stemmed


def forget_chunks() -> None:
    global _chunks
    _chunks = _Chunks()


def _current() -> "_Chunks":
    if _chunks.characters > CACHED_CHARACTERS:
        forget_chunks()
    return _chunks


def _analysed(chunks: list[str]) -> tuple[str, str]:
    known = _current()
    words = " ".join(filter(None, map(known.__getitem__, chunks)))
    return words, " ".join(filter(None, map(known.parts.get, chunks)))


def _normalised(chunk: str) -> str:
    if chunk.isascii():
        return chunk
    return unicodedata.normalize("NFC", _OPTIONAL.sub("", unicodedata.normalize("NFKD", chunk)))


def _humps(token: str) -> str:
    humps = _HUMP.findall(token) if token.isascii() and token.isalnum() else []
    # Hashes and base64 break into many scraps that nobody searches for.
    is_name = 1 < len(humps) <= MOST_HUMPS and sum(map(str.isdigit, humps)) < 2
    return " ".join(map(stem, humps)) if is_name else ""


class _Chunks(dict[str, str]):
    """The words of each chunk seen. Most repeat, and `dict` finds them without running Python."""

    def __init__(self) -> None:
        self[_PASSAGE_END] = "\n"
        self.parts = {_PASSAGE_END: "\n"}
        self.characters = 0

    def __missing__(self, chunk: str) -> str:
        self.characters += len(chunk)
        bare = chunk.rstrip(".,:;")
        if bare.isascii() and bare.isalpha() and bare[1:].islower():
            words = _stemmed(bare[:LONGEST_TERM].lower()) if bare == chunk else self[bare]
        else:
            words, parts = self._analyse(_normalised(chunk))
            if parts:
                self.parts[chunk] = parts  # First, because another thread may be reading.
        self[chunk] = words
        return words

    def _analyse(self, chunk: str) -> tuple[str, str]:
        words: list[str] = []
        parts = [stem(name.replace("_", "").replace("-", "")) for name in _JOINED.findall(chunk)]
        for token in (_ASCII_TOKEN if chunk.isascii() else TOKEN).findall(chunk):
            if has_unspaced(token):
                words += [token[at : at + 2] for at in range(max(len(token) - 1, 1))]
                parts += dict.fromkeys(token) if len(token) > 1 else ()
            elif token.isascii() and token.isdigit():
                words.append(token[:LONGEST_TERM])
            elif token == chunk or not token.isascii():
                words.append(stem(token))
                parts.append(_humps(token))
            else:
                words.append(self[token])
                parts.append(self.parts.get(token, ""))
        return " ".join(filter(None, words)), " ".join(filter(None, parts))


_chunks = _Chunks()
