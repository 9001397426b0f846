"""What a parsed file defines, and which of it a symbol means."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from cairnd.code.languages import Language
from cairnd.code.names import Name, names_of, split_symbol, trait_of
from cairnd.code.parsing import Syntax

if TYPE_CHECKING:
    from tree_sitter import Node

# Deeper definitions are no one's symbols, and their names would grow without bound.
MOST_OWNERS = 50

_LISTED = ("variable_declarator", "const_spec", "const_element", "property_element")
_WITH_MODIFIERS = (
    *("export_statement", "field_declaration", "constant_declaration"),
    *("event_field_declaration", "property_declaration"),
)
_INDENT = re.compile(rb"[ \t]*")


class Definition(NamedTuple):
    # With its owners, but without namespaces.
    name: Name
    # With namespaces, and once more with the trait that it implements.
    long_names: tuple[Name, ...]
    # Offsets in the file: of the first decorator, of the definition proper, and of the end.
    start: int
    head: int
    end: int
    is_function: bool = True
    is_secondary: bool = False
    is_local: bool = False
    # A variable, a field or a prototype, and not a function or a type.
    is_value: bool = False


class Outline(NamedTuple):
    definitions: list[Definition]
    by_own_name: dict[str, list[Definition]]
    # The words of a `package` line, which may lead a symbol.
    package: Name
    # Offsets of what the grammar could not read.
    errors: list[tuple[int, int]]


class _Scope(NamedTuple):
    end: int
    name: Name = ()
    long_names: tuple[Name, ...] = ((),)
    is_local: bool = False


def outline_of(syntax: Syntax) -> Outline:
    language, roles = syntax.language, _roles(syntax.language)
    found: list[Definition] = []
    errors: list[tuple[int, int]] = []
    package: Name = ()
    scopes = [_Scope(len(syntax.shown) + 1)]
    for node in syntax.nodes(" ".join([*roles, "ERROR"])):
        if node.is_error:
            errors.append((node.start_byte, node.end_byte))
            continue
        while node.start_byte >= scopes[-1].end:
            scopes.pop()
        outer, role = scopes[-1], roles[node.type]
        names = names_of(syntax, node) if role != "closures" and len(scopes) < MOST_OWNERS else []
        if not names:
            if node.type in language.closures.split():
                scopes.append(outer._replace(end=node.end_byte, is_local=True))
            continue
        if role == "namespaces" and b"{" not in syntax.text[node.start_byte : node.end_byte]:
            package += names[0]
            continue
        start, end = _extent(syntax, node, role)
        is_function = role == "functions" or _holds_a_function(node)
        is_secondary = role in ("secondary", "namespaces") and not is_function
        is_secondary = is_secondary or _is_extension(node)
        is_value = role in ("values", "secondary") and not is_function
        is_value = is_value and node.type != "impl_item"
        head = (node.child_by_field_name("name") or node).start_byte
        for own in names:
            long_names = tuple(name + own for name in outer.long_names)
            found.append(
                Definition(
                    *(outer.name + own, long_names, start, head, end),
                    *(is_function, is_secondary, outer.is_local, is_value),
                )
            )
        if role == "namespaces":
            scopes.append(_Scope(end, outer.name, outer.long_names + long_names, outer.is_local))
        elif not _is_chained(node):
            if trait := trait_of(syntax, node):
                long_names += (long_names[-1] + trait,)
            is_local = outer.is_local or role == "functions"
            # Its extent may be a whole statement, whose other names it does not own.
            reach = node.end_byte if node.type in _LISTED else end
            scopes.append(_Scope(reach, found[-1].name, long_names, is_local))
        # Only the shortest and the longest spellings are kept, or nesting would double them.
        if len(spellings := scopes[-1].long_names) > 4:
            scopes[-1] = scopes[-1]._replace(long_names=spellings[:1] + spellings[-3:])
    by_own_name: dict[str, list[Definition]] = {}
    for definition in found:
        by_own_name.setdefault(definition.name[-1], []).append(definition)
    return Outline(found, by_own_name, package, errors)


def meanings(outline: Outline, symbol: str, folders: Collection[str]) -> list[list[Definition]]:
    """What the symbol can mean: one list for each name, holding all its overloads.

    It may start with the file's package, or with `folders` of its path.
    """
    name = split_symbol(symbol)
    spellings = [(symbol,), name, (f"{symbol}()",)]
    if " " in symbol:  # The title of a test may hold any punctuation.
        spellings += [tuple(symbol.split("::")), tuple(symbol.split("."))]
    while len(name) > 1 and (name[0] in outline.package or name[0] in folders):
        spellings.append(name := name[1:])
    for name in filter(None, spellings):
        if matches := [
            each
            for each in outline.by_own_name.get(name[-1], ())
            if any(long[-len(name) :] == name for long in each.long_names)
        ]:
            return _likeliest(matches, name)
    # A function inside a method, or in an anonymous class, may go by its outer owners alone.
    name = split_symbol(symbol) or (symbol,)
    nested = (each for each in outline.by_own_name.get(name[-1], ()) if each.is_local)
    return with_overloads([each for each in nested if each.is_function and is_under(each, name)])


def is_under(definition: Definition, name: Name) -> bool:
    owners = iter(definition.name[:-1])
    return all(owner in owners for owner in name[:-1])


def with_overloads(definitions: list[Definition]) -> list[list[Definition]]:
    """One list for each name. A prototype or a field gives way to a definition of its name."""
    groups: dict[Name, list[Definition]] = {}
    for each in definitions:
        groups.setdefault(each.name, []).append(each)
    return [
        [each for each in group if _rank(each) == best]
        for group in groups.values()
        for best in [min(map(_rank, group))]
    ]


def _rank(each: Definition) -> tuple[bool, ...]:
    return each.is_local and not each.is_function, each.is_secondary, each.is_local


def _likeliest(matches: list[Definition], name: Name) -> list[list[Definition]]:
    def unlikeliness(group: list[Definition]) -> tuple[bool, ...]:
        first = group[0]
        omits_owner = len(first.name) > len(name)
        is_constructor = omits_owner and first.name[-2] == first.name[-1]
        is_by_trait = first.name[-len(name) :] != name
        return *_rank(first), omits_owner, is_by_trait, is_constructor

    groups = with_overloads(matches)
    best = min(map(unlikeliness, groups))
    return [group for group in groups if unlikeliness(group) == best]


@cache
def _roles(language: Language) -> dict[str, str]:
    roles = ("closures", "namespaces", "secondary", "values", "types", "functions")
    return {kind: role for role in roles for kind in getattr(language, role).split()}


def _value_of(node: Node) -> Node | None:
    return node.child_by_field_name("value") or node.child_by_field_name("right")


def _holds_a_function(node: Node) -> bool:
    value = _value_of(node)
    while value and value.type == node.type:
        value = _value_of(value)
    return value is not None and "function" in value.type


def _is_chained(node: Node) -> bool:
    """In `a = b = 1` and `a = function b() {}`, `a` does not own `b`."""
    value = _value_of(node)
    if value is None:
        return False
    is_named = value.type in ("function_expression", "class") and value.child_by_field_name("name")
    return value.type.startswith("assignment") or bool(is_named)


def _is_extension(node: Node) -> bool:
    kind = node.child_by_field_name("declaration_kind")
    return kind is not None and kind.type == "extension"


def _extent(syntax: Syntax, node: Node, role: str) -> tuple[int, int]:
    language, whole = syntax.language, node
    while (parent := whole.parent) and _wraps(syntax, parent, whole):
        whole = parent
    start, end = whole.start_byte, whole.end_byte
    earlier = whole.prev_sibling
    while earlier and (earlier.is_extra or earlier.type in language.attributes.split()):
        if not earlier.is_extra or _directs(syntax, earlier, start):
            start = earlier.start_byte
        earlier = earlier.prev_sibling
    # Python's grammar gives a block the comments that follow it.
    last = whole
    while role in ("functions", "types") and (
        children := [each for each in last.children[-20:] if "comment" not in each.type]
    ):
        last = children[-1]
        end = end if last.next_sibling is None else last.end_byte
    later = whole.next_sibling
    while later and later.type in ("heredoc_body", ";", "getter", "setter", "comment"):
        end, later = end if later.type == "comment" else later.end_byte, later.next_sibling
    if language.has_macros:
        start = _start_with_macros(syntax, start)
    if node.has_error and role in ("functions", "types") and not language.indented:
        end = _closing_brace(syntax.text, start) or end
    end = min(end, len(syntax.text))
    while end > start + 1 and syntax.text[end - 1 : end].isspace():
        end -= 1
    return start, end


def _directs(syntax: Syntax, comment: Node, start: int) -> bool:
    """Whether it is a directive for the definition right below, as `//go:embed` is."""
    if not syntax.language.has_attributes_in_comments:
        return False
    is_directive = re.search(syntax.language.directives, syntax.text[slice(*comment.byte_range)])
    return is_directive is not None and b"\n\n" not in syntax.text[comment.end_byte : start]


def _wraps(syntax: Syntax, parent: Node, node: Node) -> bool:
    language = syntax.language
    if parent.type in ("argument_list", "call") and language.grammar == "ruby":
        return node.type in ("method", "singleton_method", "argument_list")  # `private def`
    if node.type == "const_spec" and (
        not _value_of(node) or syntax.text.find(b"iota", *parent.byte_range) >= 0
    ):
        return True  # In Go, such a value depends on those above it.
    if parent.type not in language.wrappers.split():
        return False
    # Several in one statement share its type and its modifiers. Without any, each stands alone.
    holders = {parent.type, parent.parent and parent.parent.type}
    if node.type == "const_element" or not holders.isdisjoint(_WITH_MODIFIERS):
        return True
    neighbours = (node.prev_named_sibling, node.next_named_sibling)
    is_group = node.prev_sibling is not None and node.prev_sibling.type == "("
    return not is_group and all(each is None or each.type != node.type for each in neighbours)


def _start_with_macros(syntax: Syntax, start: int) -> int:
    """Take in the hidden macros before a definition, up to a blank line or a directive."""
    blank = start
    while blank and syntax.shown[blank - 1] in b" \t\n":
        blank -= 1
    before = re.split(rb"\n[ \t]*(?:#.*)?(?=\n)", syntax.text[blank:start])[-1]
    before = re.sub(rb"\A\s*#.*", b"", before)
    return start - len(before.lstrip())


def _closing_brace(text: bytes, start: int) -> int | None:
    """After a syntax error the grammar may end a body anywhere, and indentation knows better."""
    line = text.rfind(b"\n", 0, start) + 1
    indent = _INDENT.findall(text[line:start])[0]
    opening = re.compile(rb"\{[ \t]*(?://.*|/\*.*)?\n|[;}][ \t]*\n|\n\n").search(text, start)
    if opening is None or not opening[0].startswith(b"{"):
        return None
    closing = re.compile(rb"^%s\};?" % indent, re.MULTILINE).search(text, opening.end())
    return closing.end() if closing else None
