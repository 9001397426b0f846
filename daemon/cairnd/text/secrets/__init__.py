"""The one credential detector. It knows a secret by its shape, its name or its place.

Every pattern runs in linear time, and only on text that has a hint of a secret. All of them also
read text that was escaped for JSON, and no span crosses a line or the end of a JSON string.
"""

import re
from itertools import pairwise
from typing import Any

from cairnd.text.secrets import (
    arguments,
    authorization,
    commands,
    names,
    nearby,
    places,
    private_keys,
    tokens,
)
from cairnd.text.secrets.hints import finder_of
from cairnd.text.secrets.values import MASK, Secret

__all__ = ["MASK", "first_secret", "mask", "mask_json"]

# Those whose kind says the most come first. Each has a `HINT`: a pattern that the lowered text
# holds whenever its `find` would yield anything.
_DETECTORS = [tokens, places, authorization, private_keys, commands, names, arguments, nearby]
_HINTED = [(finder_of(detector.HINT), detector.find) for detector in _DETECTORS]
_has_any_hint = finder_of(*(detector.HINT for detector in _DETECTORS))
_SHORTEST = len("pw=a1b2")
_JSON_NAME_END = re.compile(r'(?<!\\)(?:\\\\)*?(\\{7}"|\\{3}"|\\"|")\s*:\s*\Z')
_JSON_NUMBER = re.compile(r"-?[0-9]++(?:\.[0-9]++)?(?:[eE][+-]?[0-9]++)?(?![^\s,\]}\\])")
_OTHER_JSON = re.compile(r"[\[{]|(?:true|false|null)(?![^\s,\]}\\])")


def mask(text: str) -> tuple[str, int]:
    """Return the text with each credential replaced, and how many there were.

    The lines stay as many, JSON text stays valid, and masking again changes nothing.
    """
    if not (secrets := _secrets(text)):
        return text, 0
    pieces: list[str] = []
    done = count = 0
    for secret in sorted(secrets):
        count += secret.spans[0][0] >= done  # One may be found by its shape and by its name.
        for start, end in secret.spans:
            if start >= done:
                kept, stand_in = text[done:start], MASK
                if (quote := _quote_of_member(text, start)) and (
                    number := _JSON_NUMBER.match(text, start)
                ):
                    stand_in, end = quote + MASK + quote, number.end()
                # If the span took the letter of an escape, its backslash goes too.
                pieces += kept.rstrip("\\") if text[start] in "bfnrtu/" else kept, stand_in
            done = max(done, end)
    return "".join([*pieces, text[done:]]), count


def mask_json(value: Any, label: str | None = None) -> tuple[Any, int]:
    """Mask every string of a parsed JSON value, member names included.

    `label` is the name that the value stands under, if that name marks a credential.
    """
    if isinstance(value, str):
        masked, count = mask(value)
        if label and not count:
            before, after = f"{label}: '", "'"
            labelled, count = mask(before + value + after)
            masked = labelled.removeprefix(before).removesuffix(after)
        return masked, count
    if isinstance(value, list | tuple):
        # In a pair, a flat list of headers or a command's arguments, a value follows its name.
        items = [
            mask_json(item, _label(before) or label) for before, item in pairwise([None, *value])
        ]
        return [item for item, _ in items], sum(count for _, count in items)
    if not isinstance(value, dict):
        return value, 0
    members: dict[Any, Any] = {}
    total = 0
    for name, member in value.items():
        labels = value.values() if name in ("value", "Value", "values") else [name]
        masked, in_member = mask_json(member, next(filter(_label, labels), None))
        masked_name, in_name = mask_json(name)
        if in_name and masked_name in members:
            masked_name += f" {len(members)}"
        members[masked_name] = masked
        total += in_member + in_name
    return members, total


def first_secret(text: str) -> str | None:
    """Name the kind of the first credential in the text, such as "GitHub token"."""
    first = min(_secrets(text), key=lambda secret: secret.spans[0][0], default=None)
    return first.kind if first else None


def _label(name: object) -> str | None:
    return name if isinstance(name, str) and names.is_secret_name(name) else None


def _secrets(text: str) -> list[Secret]:
    if len(text) < _SHORTEST:
        return []
    # The hints are ASCII, and `lower` takes up to 16 bytes for each character of other text.
    lowered = text.encode("ascii", "replace").decode().lower()
    if not _has_any_hint(lowered):
        return []
    found = (
        one for is_hinted, find in _HINTED if is_hinted(lowered) for one in find(text, lowered)
    )
    return [secret for secret in found if not _is_json_syntax(text, secret.spans[0][0])]


def _quote_of_member(text: str, start: int) -> str | None:
    """The quote that ends a JSON member's name, if that member's value starts here."""
    name_end = _JSON_NAME_END.search(text, max(start - 60, 0), start)
    return name_end[1] if name_end else None


def _is_json_syntax(text: str, start: int) -> bool:
    return bool(_OTHER_JSON.match(text, start) and _quote_of_member(text, start))
