"""Tells a break from an addition, in two texts that support/interface.py has printed.

A text has sections, such as a method or a command. Each line in one is `key: word | word`, and
the words are what the key may be. `key!` is required, or in a result always there. `->` is the
result, `key[]` an array's items, `key{}` an object's values and `key{key}` its names. A word that
begins with `in.` or `out.` leads to the section of that shape, whose name does not matter.

What a caller gives may widen, and what it gets may narrow. Both may gain keys.
"""

import json
import math
import re

LIMITED = re.compile(r"(\w+)(?: ([\[(])(\S*?)\.\.(\S*)([\])]))?(?: matching (.*))?")
JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}


def parsed(text):
    """Each section's keys, as `{key: (is_required, words)}`."""
    sections = {}
    for line in text.splitlines():
        if not line.startswith(" "):
            keys = sections[line] = {}
            continue
        key, _, words = line.strip().partition(":")
        alternatives = words.strip().split(" | ") if words else []
        keys[key.removesuffix("!")] = key.endswith("!"), alternatives
    return sections


def is_shape(word):
    return word.startswith(("in.", "out."))


def extent(word):
    """The type, bounds and pattern of a word. A bound that is left out sorts inside its number."""
    try:
        value = json.loads(word)
        size = len(value) if isinstance(value, str) else value
        return JSON_TYPES[type(value)], (size, 0), (size, 0), value
    except (ValueError, KeyError):
        kind, opening, low, high, closing, pattern = LIMITED.fullmatch(word).groups()
        lowest = float(low or (0 if kind in ("string", "array", "object") else -math.inf))
        highest = float(high or math.inf)
        return kind, (lowest, opening == "("), (highest, -(closing == ")")), pattern


def covers(wide, narrow):
    """Whether every value that `narrow` allows is allowed by `wide`."""
    if wide == narrow or (wide == "any" and not narrow.startswith(("takes ", "repeats"))):
        return True
    if is_shape(narrow):
        return wide == "object"
    types = ("string", "integer", "number", "boolean", "array", "object")
    is_value = narrow.startswith((*types, '"', "true", "false")) or narrow.lstrip("-").isdecimal()
    if not (wide.startswith(types) and is_value):
        return False
    kind, low, high, pattern = extent(wide)
    its_kind, its_low, its_high, its_pattern = extent(narrow)
    is_literal = narrow.startswith('"')
    return (
        (its_kind == kind or (its_kind, kind) == ("integer", "number"))
        and low <= its_low
        and its_high <= high
        and bool(
            not pattern
            or (re.search(pattern, its_pattern) if is_literal else pattern == its_pattern)
        )
    )


def breaks(released_text, todays_text):
    released, today = parsed(released_text), parsed(todays_text)

    def in_keys(path, old_name, new_name, is_result, trail):
        if (old_name, new_name) in trail:
            return
        trail = trail | {(old_name, new_name)}
        old, new = released[old_name], today[new_name]
        for key, (was_required, old_words) in old.items():
            if key not in new:
                if not key.endswith(("]", "}")):  # The container's own line reports that.
                    yield f"{path} {key} is gone"
                continue
            if is_result and was_required and not new[key][0]:
                yield f"{path} {key} may now be absent"
            is_output = is_result or key == "->"
            yield from in_words(f"{path} {key}", old_words, new[key][1], is_output, trail)
        for key, (is_required, _) in new.items():
            if is_required and not is_result and not (key in old and old[key][0]):
                yield f"{path} {key} is now required"

    def in_words(path, old, new, is_result, trail):
        needed, allowed = (new, old) if is_result else (old, new)
        for word in needed:
            shapes = [other for other in allowed if is_shape(other) and is_shape(word)]
            pairs = [(other, word) if is_result else (word, other) for other in shapes]
            if any(covers(other, word) for other in allowed if not is_shape(other)):
                continue
            if pairs:  # Of a union's shapes, the closest is taken for this one's counterpart.
                yield from min(([*in_keys(path, *p, is_result, trail)] for p in pairs), key=len)
            else:
                yield f"{path} {'may now be' if is_result else 'has lost'} {word}"

    found = []
    for name in released:
        if not is_shape(name):
            is_there = name in today
            found += in_keys(name, name, name, False, set()) if is_there else [f"{name} is gone"]
    return found
