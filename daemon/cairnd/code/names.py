"""The names that a node defines, and how a symbol spells them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from cairnd.code.parsing import Syntax

if TYPE_CHECKING:
    from tree_sitter import Node

# From the outermost owner inwards, such as ("Client", "send").
Name = tuple[str, ...]

LONGEST_NAME = 200

_OPERATOR = re.compile(r"\boperator\b\s*(\S.*)|(?<![^.#:])([^\w\s.#:$~()]+@?)$")
_AS_TRAIT = re.compile(r"^<(.+) as (?:\w+::)*(.+)>(?=::)")
_BRACKETED = re.compile(r"<[^<>]*>|\[[^\[\]]*\]|(?<=\w)\([^()]*\)")
_SEPARATOR = re.compile(r"::|->|[.\\:]|(?<=[^.:])#")
_DECORATION = re.compile(r"^(?:[\s(*&$]|'\w+|mut |dyn |const )+|[\s)]+$")
_TEST = re.compile(r"(?:RSpec\.)?(?:it|test|describe|context|suite|task)(?:\.\w+)?")
_MACRO = re.compile(r"[A-Z][A-Z0-9_]+")
_LISTS = ("pattern_list", "tuple_pattern", "list_pattern", "array_pattern", "object_pattern")
_KEYWORDS = {
    "indexer_declaration": "this",
    "secondary_constructor": "constructor",
    "anonymous_initializer": "init",
    "companion_object": "Companion",
    "deinit_declaration": "deinit",
    "subscript_declaration": "subscript",
}


def endings_of(symbol: str) -> list[str]:
    """What its own name may be, the longest first. A quoted name may itself hold dots."""
    return [symbol[found.end() :] for found in re.finditer(r"^|\.|::", symbol)]


def split_symbol(symbol: str) -> Name:
    """`(*Pool[T]).Get`, `Pool<T>::get` and `Pool#get` each give an owner and a name."""
    if symbol.isidentifier() and symbol != "prototype":
        return (symbol,)
    last: Name = ()
    if operator := _OPERATOR.search(symbol):
        own = operator[2] or "operator" + operator[1].replace(" ", "")
        symbol, last = symbol[: operator.start()], (own,)
    symbol, count = _AS_TRAIT.subn(r"\1::\2", symbol)[0], 1
    while count:
        symbol, count = _BRACKETED.subn("", symbol)
    parts = (_DECORATION.sub("", part) for part in _SEPARATOR.split(symbol))
    return (*(part for part in parts if part not in ("", "prototype")), *last)


def names_of(syntax: Syntax, node: Node) -> list[Name]:
    """Empty when the node defines nothing, as most calls do not."""
    if node.type in _KEYWORDS and not node.child_by_field_name("name"):
        return [(_KEYWORDS[node.type],)]
    if node.child_by_field_name("declarator"):
        return list(_declared(syntax, node))
    names = _SPECIAL.get(node.type, _named)(syntax, node)
    return [name for name in names if name and _is_citable("".join(name))]


def _is_citable(name: str) -> bool:
    return 0 < len(name) <= LONGEST_NAME and name.isprintable() and name == name.strip()


def trait_of(syntax: Syntax, node: Node) -> Name:
    trait = node.child_by_field_name("trait")
    return split_symbol(syntax.text_of(trait))[-1:] if trait else ()


def _spelled(syntax: Syntax, node: Node) -> Iterator[Name]:
    text = syntax.text_of(node)
    if node.type in _LISTS or node.type.endswith(("splat_pattern", "rest_pattern")):
        for inner in node.named_children:
            yield from _spelled(syntax, inner.child_by_field_name("value") or inner)
    elif text[:1] in "'\"`":
        yield (text[1:-1],)
    elif node.type == "computed_property_name":
        yield split_symbol(text[1:-1]) or (text,)
    else:
        yield split_symbol(text.removeprefix("var ")) or (text,)


def _named(syntax: Syntax, node: Node) -> Iterator[Name]:
    if node.type.endswith("_specifier") and not node.child_by_field_name("body"):
        return  # A mention, as in `struct stat found;`.
    for field in ("name", "property", "key"):
        if named := [each for each in node.children_by_field_name(field) if each.type != ","]:
            # Swift's grammar also calls a result's type a name.
            for each in named if named[0].type == named[-1].type else named[:1]:
                yield from _spelled(syntax, each)
            return
    if not node.type.endswith(("function", "function_expression", "class", "_definition")):
        for inner in node.named_children:
            if inner.type == "variable_declaration":
                inner = inner.named_children[0]
            if inner.type.endswith(("identifier", "name")):
                yield from _spelled(syntax, inner)
                return


def _declared(syntax: Syntax, node: Node) -> Iterator[Name]:
    """C puts a name inside its declarator, as in `int (*name)(void)`."""
    for inner in node.children_by_field_name("declarator"):
        parameters = None
        while inner.type.endswith("declarator") and inner.named_children:
            parameters = inner.child_by_field_name("parameters") or parameters
            inner = inner.child_by_field_name("declarator") or inner.named_children[-1]
        text = syntax.text_of(inner)
        if "operator" in text and "(" in text.replace("operator()", ""):
            text = text.partition("(")[0]  # A cast, such as `operator bool() const`.
        is_macro = _MACRO.fullmatch(text) and not node.child_by_field_name("type")
        if is_macro and parameters and node.type == "function_definition":
            # As in `TEST(Pool, Grows) { ... }`.
            yield (text, *re.findall(r"\w+", syntax.text_of(parameters)))
        elif not inner.has_error and (name := split_symbol(text)) and _is_c_name(name[-1]):
            yield name


def _is_c_name(own: str) -> bool:
    """After an error, the grammar may take a statement or a result's type for one."""
    return " " not in own and own not in ("if", "else", "for", "while", "switch", "catch")


def _assigned(syntax: Syntax, node: Node) -> Iterator[Name]:
    if (left := node.child_by_field_name("left")) and "[" not in syntax.text_of(left)[1:]:
        for name in _spelled(syntax, left):
            yield name[1:] if name[0] in ("this", "self") else name


def _method(syntax: Syntax, node: Node) -> Iterator[Name]:
    """Go and Kotlin write a function's owner before its name."""
    owner = None
    if (receiver := node.child_by_field_name("receiver")) and receiver.named_children:
        owner = receiver.named_children[0].child_by_field_name("type")
    elif (own := node.child_by_field_name("name")) and (dot := own.prev_sibling):
        owner = dot.prev_sibling if dot.type == "." else None
    owners = split_symbol(syntax.text_of(owner).rstrip("?")) if owner else ()
    return (owners + name for name in _named(syntax, node))


def _implemented(syntax: Syntax, node: Node) -> Iterator[Name]:
    text = syntax.text_of(node.child_by_field_name("type") or node)
    yield split_symbol(text)[-1:] or (text,)


def _operator(syntax: Syntax, node: Node) -> Iterator[Name]:
    own = node.child_by_field_name("operator") or node.child_by_field_name("type")
    yield (f"operator{syntax.text_of(own) if own else ''}",)


def _destructor(syntax: Syntax, node: Node) -> Iterator[Name]:
    return ((f"~{name[-1]}",) for name in _named(syntax, node))


def _default_export(syntax: Syntax, node: Node) -> Iterator[Name]:
    if (value := node.child_by_field_name("value")) and not value.child_by_field_name("name"):
        yield ("default",)


def _called(syntax: Syntax, node: Node) -> Iterator[Name]:
    """Tests, such as `it("backs off", ...)`, and Ruby's `attr_reader :name`."""
    arguments = node.child_by_field_name("arguments")
    if not arguments or not 0 < arguments.start_byte - node.start_byte < 30:
        return
    called = syntax.text[node.start_byte : arguments.start_byte].decode(errors="replace").strip()
    given = arguments.named_children
    if called.startswith("attr_") or called == "define_method":
        yield from ((syntax.text_of(each)[1:],) for each in given if each.type == "simple_symbol")
    elif _TEST.fullmatch(called) and given:
        has_body = node.child_by_field_name("block") or "function" in given[-1].type
        if has_body and any(kind in given[0].type for kind in ("string", "symbol", "constant")):
            yield from _spelled(syntax, given[0])


_SPECIAL: dict[str, Callable[[Syntax, Node], Iterator[Name]]] = {
    "assignment": _assigned,
    "augmented_assignment": _assigned,
    "assignment_expression": _assigned,
    "type_alias_statement": _assigned,
    "method_declaration": _method,
    "function_declaration": _method,
    "impl_item": _implemented,
    "operator_declaration": _operator,
    "conversion_operator_declaration": _operator,
    "destructor_declaration": _destructor,
    "export_statement": _default_export,
    "call_expression": _called,
    "call": _called,
}
