"""Find the listed tests inside one source file, and carry them into another version of it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import ClassVar

import tree_sitter_python
import tree_sitter_rust
from tree_sitter import Node

from grading.verifiers.syntax import Edit, Grammar, is_rust_test, parsed, rust_attributes, text_of

# The names of the modules, classes or functions around something, and then its own.
_Place = tuple[str, ...]


class Source(ABC):
    # The kinds of node that have a place, each with a mark if its names are apart from the others'.
    named: ClassVar[Mapping[str, str]]
    # The kinds that may have such a node inside them.
    containers: ClassVar[Collection[str]]

    def __init__(self, content: bytes, grammar: Grammar) -> None:
        self.content, self.root = content, parsed(grammar, content)
        self.definitions: dict[_Place, list[Node]] = {(): [self.root]}
        ahead: list[tuple[_Place, Node]] = [((), self.root)]
        while ahead:
            place, node = ahead.pop()
            if node.type in self.named:
                place = (*place, _name(node) + self.named[node.type])
                self.definitions.setdefault(place, []).append(node)
            if node == self.root or node.type in self.containers:
                ahead += [(place, child) for child in reversed(node.named_children)]

    @abstractmethod
    def listed_tests(self) -> list[str]:
        """The text of each."""

    @abstractmethod
    def edits_to(self, submitted: "Source") -> Iterator[Edit]:
        """What gives the submitted version of this file the listed tests of this one."""


class PythonSource(Source):
    named: ClassVar = {"class_definition": "", "function_definition": ""}
    containers = (
        *("class_definition", "decorated_definition", "block"),
        *("if_statement", "elif_clause", "else_clause", "try_statement", "except_clause"),
    )

    def __init__(self, content: bytes, module: str, listed: Sequence[str]) -> None:
        super().__init__(content, tree_sitter_python.language)
        self._doctests = {
            place: text
            for place, nodes in self.definitions.items()
            if ">>>" in (text := text_of(_docstring(nodes[-1])))
            if any(name.endswith(".".join(("", module, *place))) for name in listed)
        }

    def listed_tests(self) -> list[str]:
        return list(self._doctests.values())

    def edits_to(self, submitted: Source) -> Iterator[Edit]:
        # A docstring that is gone needs no mending, since its test then does not run.
        for place, text in self._doctests.items():
            for given in filter(None, map(_docstring, submitted.definitions.get(place, ()))):
                yield given.start_byte, given.end_byte, text


def _docstring(definition: Node) -> Node | None:
    first = next((each for each in _body(definition) if each.type != "comment"), None)
    is_text = first and first.type == "expression_statement" and "string" in first.children[0].type
    return first if is_text else None


def _name(definition: Node) -> str:
    return text_of(definition.child_by_field_name("name"))


def _body(definition: Node) -> list[Node]:
    body = definition.child_by_field_name("body") if definition.parent else definition
    return body.named_children if body else []


_FOR_TESTS = re.compile(r"#\[\s*cfg\s*\((all\(\s*)?test\b")


class RustSource(Source):
    """A module for tests is restored whole, with its helpers. Any other test is restored alone."""

    named: ClassVar = {"mod_item": "", "function_item": "()"}
    containers = ("mod_item", "declaration_list")

    def __init__(self, content: bytes, words: set[str]) -> None:
        super().__init__(content, tree_sitter_rust.language)
        self._words = words

    def listed_tests(self) -> list[str]:
        return [self._whole(each) for each in self._listed_in(self.root)]

    def edits_to(self, submitted: Source) -> Iterator[Edit]:
        restored = set[_Place]()
        for place, nodes in self.definitions.items():
            is_inside = any(place[:length] in restored for length in range(len(place)))
            if is_inside or not any(map(self._is_restored, nodes)):
                continue
            restored.add(place)
            given = submitted.definitions.get(place, [])
            text = "\n".join(self._with_imports(node, given) for node in nodes)
            for node in given:
                yield _start_of(node), node.end_byte, text if node == given[0] else ""
            for parent in [] if given else submitted.definitions.get(place[:-1], []):
                end = parent.end_byte - 1 if parent.parent else parent.end_byte
                yield end, end, f"\n{text}\n"

    def _is_restored(self, node: Node) -> bool:
        return self._is_listed(node) or (_is_test_module(node) and any(self._listed_in(node)))

    def _listed_in(self, module: Node) -> Iterator[Node]:
        is_for_tests = _is_test_module(module)
        # Its tests are in a file of their own, and another could be named in its place.
        if is_for_tests and not _body(module) and _name(module) in self._words:
            yield module
        for node in _body(module):
            if node.type == "mod_item":
                yield from self._listed_in(node)
            elif self._is_listed(node) or (is_for_tests and self._makes_listed_tests(node)):
                yield node

    def _is_listed(self, node: Node) -> bool:
        return is_rust_test(node) and _name(node) in self._words

    def _makes_listed_tests(self, node: Node) -> bool:
        is_macro = node.type in ("macro_invocation", "expression_statement")
        return is_macro and not self._words.isdisjoint(re.findall(r"\w+", text_of(node)))

    def _whole(self, node: Node) -> str:
        return self.content[_start_of(node) : node.end_byte].decode(errors="replace")

    def _with_imports(self, own: Node, given: Sequence[Node]) -> str:
        """Tests borrow their file's imports, so a fix that no longer needs one moves it to them."""
        text, taken = self._whole(own), {*map(_bound_by, _imports(own)), *map(_name, _body(own))}
        moved = [line for each in given for line in _imports(each) if _bound_by(line) not in taken]
        if not moved or not _body(own):
            return text
        return text[:-1] + "".join(f"#[allow(unused)] use {line};\n" for line in moved) + "}"


def _is_test_module(item: Node) -> bool:
    attributes = rust_attributes(item) if item.type == "mod_item" else []
    return any(_FOR_TESTS.match(text_of(each)) for each in attributes)


def _start_of(item: Node) -> int:
    return min(each.start_byte for each in (item, *rust_attributes(item)))


def _imports(module: Node) -> Iterator[str]:
    """Each on its own, as `a::{b}`."""

    def spread(prefix: str, node: Node | None) -> Iterator[str]:
        if node and node.type == "scoped_use_list":
            path = text_of(node.child_by_field_name("path"))
            yield from spread(f"{prefix}{path}::", node.child_by_field_name("list"))
        elif node and node.type == "use_list":
            yield from (line for each in node.named_children for line in spread(prefix, each))
        elif node and "comment" not in node.type:
            yield f"{prefix}{{{text_of(node)}}}"

    for node in _body(module):
        if node.type == "use_declaration":
            yield from spread("", node.child_by_field_name("argument"))


def _bound_by(line: str) -> str:
    """An import that binds no name is told apart by its whole path."""
    parts = [part for part in re.findall(r"[\w*]+", line) if part != "self"]
    return " ".join(parts) if parts[-1:] in ([], ["*"], ["_"]) else parts[-1]
