"""Find the listed tests inside one source file, and carry them into another version of it."""

import re
from abc import ABC, abstractmethod
from codecs import BOM_UTF8
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import ClassVar

import tree_sitter_python
import tree_sitter_rust
from tree_sitter import Node

from grading.verifiers.syntax import (
    RUST_FOR_TESTS,
    Edit,
    Grammar,
    edited,
    is_rust_test,
    parsed,
    rust_attributes,
    text_of,
)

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

    def parts(self) -> set[str]:
        """The text of each listed test, and of all that is restored with it."""
        return set(self.listed_tests())

    def without_own_tests(self, project: "Source") -> bytes:
        """A solution's file, less the unlisted tests that may need what only it has."""
        return self.content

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
        # A property's setter, or a definition for another platform, shares its place.
        self._doctests = {
            place: texts
            for place, nodes in self.definitions.items()
            if any(texts := list(map(_doctest, nodes)))
            if any(name.endswith(".".join(("", module, *place))) for name in listed)
        }

    def listed_tests(self) -> list[str]:
        return [text for texts in self._doctests.values() for text in texts if text]

    def edits_to(self, submitted: Source) -> Iterator[Edit]:
        for place, texts in self._doctests.items():
            given, last = submitted.definitions.get(place, []), [*filter(None, texts)][-1]
            paired = texts if len(texts) == len(given) else [last] * len(given)
            for definition, text in zip(given, paired, strict=True):
                if text and (first := _first_statement(definition)):
                    yield _as_docstring(text, first, submitted.content)


def _as_docstring(text: str, first: Node, content: bytes) -> Edit:
    start = first.start_byte
    if _is_docstring(first):
        return start, first.end_byte, text
    before = content[content.rfind(b"\n", 0, start) + 1 : start].removeprefix(BOM_UTF8)
    return start, start, f"{text}; " if before.strip() else f"{text}\n{before.decode()}"


def _first_statement(definition: Node) -> Node | None:
    return next((each for each in _body(definition) if each.type != "comment"), None)


def _is_docstring(first: Node) -> bool:
    return first.type == "expression_statement" and "string" in first.children[0].type


def _doctest(definition: Node) -> str:
    first = _first_statement(definition)
    return text_of(first) if first and _is_docstring(first) and ">>>" in text_of(first) else ""


def _name(definition: Node) -> str:
    return text_of(definition.child_by_field_name("name")).removeprefix("r#")


def _body(definition: Node) -> list[Node]:
    body = definition.child_by_field_name("body") if definition.parent else definition
    return body.named_children if body else []


_STANDARD = re.compile(r"(::)?(std|core|alloc)::")


class RustSource(Source):
    """A module for tests is restored whole, with its helpers. Any other test is restored alone."""

    named: ClassVar = {"mod_item": "", "function_item": "()"}
    containers = ("mod_item", "declaration_list")

    def __init__(self, content: bytes, words: set[str]) -> None:
        super().__init__(content, tree_sitter_rust.language)
        self._words = words

    def listed_tests(self) -> list[str]:
        return list(map(self._whole, self._listed_in(self.root)))

    def parts(self) -> set[str]:
        parts = set[str]()
        for node in (node for _, nodes in self._restored() for node in nodes):
            parts.update(map(text_of, rust_attributes(node)))
            for each in _items(node):
                is_import = each.type == "use_declaration"
                parts.update(_spread(each) if is_import else [self._whole(each)])
        return parts

    def without_own_tests(self, project: Source) -> bytes:
        known, edits = project.parts(), list[Edit]()
        for node in (node for _, nodes in self._restored() for node in nodes):
            unlisted = (e for e in _items(node) if is_rust_test(e) and not self._is_listed(e))
            if own := [each for each in unlisted if self._whole(each) not in known]:
                edits += [(_start_of(each), each.end_byte, "") for each in own]
                # Their helpers stay, and a crate may deny warnings.
                edits.append((node.start_byte, node.start_byte, "#[allow(unused)] "))
        return edited(self.content, edits)

    def edits_to(self, submitted: Source) -> Iterator[Edit]:
        for place, nodes in self._restored():
            given = submitted.definitions.get(place, [])
            parents = submitted.definitions.get(place[:-1], [])
            text = "\n".join(self._with_imports(node, place, given, parents) for node in nodes)
            for node in given:
                yield _start_of(node), node.end_byte, text if node == given[0] else ""
            for parent in [] if given else parents:
                end = parent.end_byte - 1 if parent.parent else parent.end_byte
                yield end, end, f"\n{text}\n"

    def _restored(self) -> Iterator[tuple[_Place, list[Node]]]:
        restored = set[_Place]()
        for place, nodes in self.definitions.items():
            is_inside = any(place[:length] in restored for length in range(len(place)))
            if not is_inside and any(map(self._is_restored, nodes)):
                restored.add(place)
                yield place, nodes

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

    def _with_imports(
        self, own: Node, place: _Place, given: Sequence[Node], parents: Sequence[Node]
    ) -> str:
        """Tests borrow their file's imports, and a fix may do without some of those."""
        text = self._whole(own)
        if own.type != "mod_item" or not _body(own):
            return text
        lent = _imports(self.definitions[place[:-1]]) if "super *" in _names([own]) else {}
        has_new_glob = any(name.endswith("*") for name in _names(parents) - lent.keys())
        # Any other may name what the submission does not have, or has elsewhere.
        imports = {
            name: (path, line)
            for name, (path, line) in lent.items()
            if (_STANDARD.match(path) and "*" not in name)
            or (not has_new_glob and _is_type_in(text, name, path))
        }
        # The submission's tests may have taken them over. What else they defined is gone.
        gone = {"self", *(_name(item) for each in given for item in _body(each))}
        for name, (path, line) in _imports(given).items():
            first, *others = re.findall(r"\w+", path) or [""]
            if first not in gone and "tests" not in others:
                imports[name] = path, line
        taken = _names([own, *parents])
        added = (line for name, (_, line) in imports.items() if name not in taken)
        return text[:-1] + "".join(f"#[allow(unused)] {line}\n" for line in added) + "}"


def _is_type_in(text: str, name: str, path: str) -> bool:
    is_absolute = not path.startswith(("self::", "super::"))
    return is_absolute and name[:1].isupper() and name in re.findall(r"(?<![\w:])\w+", text)


def _is_test_module(item: Node) -> bool:
    if item.type != "mod_item":
        return False
    attributes = (each.text or b"" for each in rust_attributes(item))
    return _name(item) == "tests" or any(map(RUST_FOR_TESTS.match, attributes))


def _items(node: Node) -> Iterator[Node]:
    """Those of a module, at any depth. Anything else is its own."""
    if node.type == "mod_item" and _body(node):
        yield from (item for each in _body(node) for item in _items(each))
    elif node.type != "attribute_item" and "comment" not in node.type:
        yield node


def _start_of(item: Node) -> int:
    return min(each.start_byte for each in (item, *rust_attributes(item)))


def _names(modules: Sequence[Node]) -> set[str]:
    return {*_imports(modules), *(_name(item) for each in modules for item in _body(each))}


def _imports(modules: Sequence[Node]) -> dict[str, tuple[str, str]]:
    """By the name that each binds: its path, and a declaration of it alone."""
    return {
        _bound_by(path): (path, " ".join([*map(text_of, rust_attributes(node)), f"use {path};"]))
        for module in modules
        for node in _body(module)
        if node.type == "use_declaration"
        for path in _spread(node)
    }


def _spread(node: Node | None, prefix: str = "") -> Iterator[str]:
    """Each path of a `use` on its own, as `a::{b}`."""
    if node and node.type == "use_declaration":
        yield from _spread(node.child_by_field_name("argument"))
    elif node and node.type == "scoped_use_list":
        path = text_of(node.child_by_field_name("path"))
        yield from _spread(node.child_by_field_name("list"), f"{prefix}{path}::")
    elif node and node.type == "use_list":
        yield from (line for each in node.named_children for line in _spread(each, prefix))
    elif node and "comment" not in node.type:
        yield f"{prefix}{{{text_of(node)}}}" if prefix else text_of(node)


def _bound_by(line: str) -> str:
    """An import that binds no name is told apart by its whole path."""
    parts = [part for part in re.findall(r"[\w*]+", line) if part != "self"]
    return " ".join(parts) if parts[-1:] in ([], ["*"], ["_"]) else parts[-1]
