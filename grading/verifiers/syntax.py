"""Parse and edit source code, with tree-sitter."""

import re
from collections.abc import Callable, Iterable

from tree_sitter import Language, Node, Parser

Grammar = Callable[[], object]
# The bytes from one position up to another, and the text that takes their place.
Edit = tuple[int, int, str]

# It is `#[cfg(test)]`, or has `test` anywhere in an `all`.
RUST_FOR_TESTS = re.compile(rb'#\[\s*cfg\s*\((all\(([^()]|\([^()]*\))*?)?(?<![\w"-])test\b')
_RUST_TEST = re.compile(r"#\[\s*(\w+::)*(test|rstest|test_case)\b")


def parsed(grammar: Grammar, content: bytes) -> Node:
    return Parser(Language(grammar())).parse(content).root_node


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def edited(content: bytes, edits: Iterable[Edit]) -> bytes:
    pieces, position = [], 0
    for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [content[position:start], text.encode()]
        position = end
    return b"".join([*pieces, content[position:]])


def rust_attributes(item: Node) -> list[Node]:
    attributes, before = [], item.prev_named_sibling
    while before and before.type in ("attribute_item", "line_comment", "block_comment"):
        attributes.append(before)
        before = before.prev_named_sibling
    return [each for each in attributes if each.type == "attribute_item"]


def is_rust_test(item: Node) -> bool:
    attributes = rust_attributes(item) if item.type == "function_item" else []
    return any(_RUST_TEST.match(text_of(each)) for each in attributes)
