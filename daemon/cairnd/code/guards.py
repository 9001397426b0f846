"""What stands around some code and governs it, such as an `if`, an `#if` or a `private`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from cairnd.code.definitions import Definition
from cairnd.code.languages import suffix_of
from cairnd.code.macros import conditionals_around
from cairnd.code.parsing import Syntax

if TYPE_CHECKING:
    from tree_sitter import Node

# Kinds of node that decide whether, or how often, the code inside them runs.
_GOVERNS = re.compile(
    r"(?:if|elif|else_if|unless|while|until|do|do_while|repeat_while|for|for_in|for_each|foreach"
    r"|enhanced_for|c_style_for|for_range|guard|except|catch|finally|ternary|conditional"
    r"|(?:expression_|type_)?(?:switch|case|match|when)|(?:default|communication)_case|case_match"
    r"|elsif|rescue|ensure|in_clause|switch_block_statement_group|singleton_class)"
    r"(?:_(?:statement|expression|clause|modifier|loop|block|arm|entry|item|case|default|rule"
    r"|section|expression_arm|conditional_expression))?"
)
_BODY = re.compile(r"(?!variable_).*(?:block|body|statements?|_group)|then|do|[{:\n]|=>|->")
_BRANCHES = ("elif_clause", "else_if_clause")
_CONTINUES = re.compile(
    r"binary|_operator$|ternary|conditional(?:_access)?_expr|^conditional$|member_(?:access|expr|call)"
    r"|^(?:call|attribute|method_invocation|field_access|pipeline|concatenated_string)$"
    r"|^(?:field|selector|navigation|additive|conjunction|disjunction|try|await|as)_expression$"
)
_IF = re.compile(r"(?:if|unless|guard)(?:_statement|_expression|_modifier)?")
# A line that passes an error on leaves what happens to good input as it was.
_LEAVES = re.compile(rb"(?:return|continue|break|next(?![(.\[]| *=))\b(?!.*(?:[Ee]rr|ERR))")
_NUMBERED = ("enumerator_list", "enum_member_declaration_list", "enum_body", "const_declaration")
_RUBY_ACCESS = ("public", "private", "protected", "module_function")
_CONDITION = re.compile(
    rb"[\s}{-]*(?i:if|ifn?eq|ifn?def|else|els?e?if|unless|while|for|case|when|match|switch)\b"
)
_SECTION = re.compile(rb"\[[^\[\]]+\]\s*")
_IN_SECTIONS = (".ini", ".cfg", ".conf", ".service", ".editorconfig")
_IN_BLOCKS = (".yml", ".yaml", ".tf", ".hcl", ".conf", ".css", ".scss", ".less")


class Guard(NamedTuple):
    start: int
    end: int
    # What it amounts to, where that is not its tokens.
    meaning: bytes | None = None


def guards_in_tree(syntax: Syntax, start: int, end: int) -> list[Guard]:
    """Of the code between these offsets, in the order of the file."""
    first = _first_token(syntax, start, end)
    if first is None:
        return []
    guards, child = {*_continuation(syntax, end), *_early_exits(syntax, first)}, first
    if syntax.language.has_macros or syntax.language.grammar in ("c_sharp", "swift"):
        guards.update(map(Guard._make, conditionals_around(syntax.text, start)))
    while parent := child.parent:
        if _GOVERNS.fullmatch(parent.type):
            guards.update(_conditions(parent, child))
        if syntax.language.grammar == "rust" and child.start_byte < start:
            guards.update(_cfg_attributes(syntax, child))
        # These bear on a member as a whole, and not on a line of its body.
        if child.is_named and child.start_byte >= start:
            guards.update(_access(syntax, parent, child), _position(parent, child))
        child = parent
    return sorted(guards, key=lambda each: each[:2])


def guards_among_keys(keys: list[Definition], text: bytes, start: int, end: int) -> list[Guard]:
    """The keys above the first one between these offsets, or above the value that is there."""
    own = next((each for each in keys if start <= each.start < end), None)
    guards = []
    for key in keys:
        if own:
            is_above = key.start <= own.start < key.end and len(key.name) < len(own.name)
        else:
            is_above = key.start <= start < key.end
        if is_above:
            line_end = (text + b"\n").index(b"\n", key.start)
            guards.append(Guard(key.start, line_end, _label(keys, text, key)))
    return guards


def guards_by_layout(path: str, lines: Sequence[bytes], first: int) -> list[Guard]:
    """For a file without a grammar: what stands above line `first` and is indented less."""
    starts = [0, *accumulate(len(line) + 1 for line in lines[:first])]
    suffix, guards, depth = suffix_of(path), [], _indent(lines[first - 1])
    for index in reversed(range(first - 1)):
        line = lines[index]
        if not line.strip() or line.lstrip().startswith((b"#", b"//")):
            continue
        guard = Guard(starts[index], starts[index + 1] - 1, b"".join(line.split()))
        if suffix in _IN_SECTIONS and _SECTION.fullmatch(line):
            return [guard]
        if _indent(line) < depth:
            depth = _indent(line)
            if suffix in _IN_BLOCKS or _CONDITION.match(line):
                guards.append(guard)
    return guards[::-1]


def _indent(line: bytes) -> int:
    return len(line) - len(line.lstrip())


def _label(keys: list[Definition], text: bytes, key: Definition) -> bytes:
    """An item of a list goes by its `name` or its `id`, since its position means little."""
    if not key.name[-1].isdigit() or text[key.start : key.end].lstrip(b"\"'").startswith(
        key.name[-1].encode()
    ):
        return key.name[-1].encode()
    names = ((*key.name, "name"), (*key.name, "id"))
    own = next((each for each in keys if each.name in names and each.start >= key.start), None)
    return b" ".join(re.findall(rb"\w+", text[own.start : own.end])) if own else b"-"


def _first_token(syntax: Syntax, start: int, end: int) -> Node | None:
    """The `}` of `} else {` belongs to the branch before."""
    start = end - len(syntax.shown[start:end].lstrip(b"} \t\n"))
    return syntax.root.descendant_for_byte_range(start, start + 1) if start < end else None


def _conditions(node: Node, child: Node) -> Iterator[Guard]:
    """What must hold for `child` to run."""
    yield from _heading(node, child)
    earlier: Node | None = child
    while earlier:
        is_else = earlier.type == "else" or (earlier.type == ":" and _is_ternary(node))
        if is_else:
            yield Guard(earlier.start_byte, earlier.start_byte + len(earlier.type), b"else")
        elif earlier.type in _BRANCHES:
            yield from _heading(earlier, None)
        earlier = earlier.prev_sibling
    if child.type == "else_clause":
        yield Guard(*child.children[0].byte_range, b"else")


def _early_exits(syntax: Syntax, first: Node) -> Iterator[Guard]:
    """In its function, each earlier `if done: return`, which governs it as an `else` would."""
    functions = f"{syntax.language.functions} {syntax.language.closures}".split()
    holders, node = [], first.parent
    # Among those kinds are calls, which may define a test.
    while node and (node.type not in functions or "call" in node.type):
        holders.append(node)
        node = node.parent
    for holder in holders if node else ():
        for each in holder.named_children:
            if each.end_byte > first.start_byte:
                break
            if each.type == "expression_statement":  # Rust's `if` stands in one.
                each = each.named_child(0) or each
            if _IF.fullmatch(each.type) and _ends_by_leaving(syntax, each):
                yield from _heading(each, None)


def _ends_by_leaving(syntax: Syntax, branch: Node) -> bool:
    node = branch.child_by_field_name("consequence") or branch.child_by_field_name("body") or branch
    while not _LEAVES.match(syntax.text, node.start_byte, node.end_byte):
        inside = [each for each in node.named_children if not each.is_extra]
        if not inside or not (node == branch or _BODY.fullmatch(node.type)):
            return False
        node = inside[-1]
    return True


def _is_ternary(node: Node) -> bool:
    return node.type.startswith(("ternary", "conditional"))


def _heading(node: Node, child: Node | None) -> Iterator[Guard]:
    condition = node.child_by_field_name("condition")
    body = node.child_by_field_name("consequence") or node.child_by_field_name("body")
    if condition and body and body.end_byte <= condition.start_byte:
        yield Guard((condition.prev_sibling or condition).start_byte, condition.end_byte)
        return
    last = None
    for each in node.children:
        if each == body or (not body and last and _BODY.fullmatch(each.type)):
            break
        if each == child and last and not body and _follows_heading(last):
            break
        last = last if each.is_extra or each.type in (":", "then") else each
    if last and (body or node.type != "do"):
        yield Guard(node.start_byte, last.end_byte)


def _follows_heading(last: Node) -> bool:
    return last.type in (")", "switch_label") or last.type.endswith("_pattern")


def _cfg_attributes(syntax: Syntax, node: Node) -> Iterator[Guard]:
    earlier = node.prev_sibling
    while earlier and (earlier.type == "attribute_item" or earlier.is_extra):
        if syntax.text_of(earlier).startswith("#[cfg("):
            yield Guard(*earlier.byte_range)
        earlier = earlier.prev_sibling


def _access(syntax: Syntax, parent: Node, member: Node) -> Iterator[Guard]:
    """Who may call it, where a line above says so for many members. Also a Ruby `sig`."""
    if syntax.language.grammar == "cpp" and parent.type == "field_declaration_list":
        above = [each for each in parent.children if each.start_byte <= member.start_byte]
        label = next((each for each in above[::-1] if each.type == "access_specifier"), None)
        is_class = parent.parent is not None and parent.parent.type == "class_specifier"
        said = syntax.text_of(label) if label else "private" if is_class else "public"
        if said != "public":
            yield Guard(*(label or parent.children[0]).byte_range, said.encode())
    elif syntax.language.grammar == "ruby" and member.type in ("method", "singleton_method"):
        own, access = member.child_by_field_name("name"), None
        for each in parent.named_children:
            if each.type not in ("identifier", "call"):
                continue
            word, *rest = re.findall(r"[\w?!=]+", syntax.text_of(each)) or [""]
            if word == "sig" and each.next_named_sibling == member:
                yield Guard(*each.byte_range)
            is_above = not rest and each.start_byte < member.start_byte
            is_named = own and rest[:1] != ["def"] and syntax.text_of(own) in rest
            if word in _RUBY_ACCESS and (is_above or is_named):
                access = Guard(*each.byte_range, word.encode())
        if access and access.meaning != b"public":
            yield access


def _position(parent: Node, member: Node) -> Iterator[Guard]:
    """An enumerator without a value counts on from the last one that has one."""
    if parent.type not in _NUMBERED or member.is_extra or member.type == "enum_constant":
        return
    if member.type not in (
        "enumerator",
        "enum_member_declaration",
        "const_spec",
        "property_identifier",
    ):
        return
    steps, earlier = 0, member
    while not earlier.child_by_field_name("value") and (before := earlier.prev_named_sibling):
        steps, earlier = steps + (not before.is_extra), before
    if steps:
        yield Guard(earlier.start_byte, member.end_byte, b"+%d" % steps)
        if value := earlier.child_by_field_name("value"):
            yield Guard(*value.byte_range)


def _continuation(syntax: Syntax, end: int) -> Iterator[Guard]:
    """What follows the last token, if it goes on with the same expression."""
    end = len(syntax.shown[:end].rstrip())
    node = syntax.root.descendant_for_byte_range(max(end - 1, 0), end)
    while node and node.is_extra:
        node = node.prev_sibling
    while node and node.parent and node.end_byte <= end:
        later = node.next_sibling
        while later and later.is_extra:
            later = later.next_sibling
        if later:
            if _CONTINUES.search(node.parent.type):
                yield Guard(later.start_byte, node.parent.end_byte, b"continued")
            return
        node = node.parent
