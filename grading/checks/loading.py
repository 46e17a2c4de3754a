"""Load a task's checks.py, so that an `assert` with no message reports what it compared."""

import ast
import reprlib
import sys
from collections.abc import Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, TypeVar

T = TypeVar("T")

_VALUES = "_fullpass_values"
# These show nothing that their source does not, or cannot be passed to a function as they are.
_NOT_SHOWN = (ast.Constant, ast.GeneratorExp, ast.Lambda, ast.Starred)
_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 300
_SHORT.maxlist = _SHORT.maxtuple = _SHORT.maxset = _SHORT.maxdict = 20


def load_checks(file: Path, helpers: Sequence[Path]) -> dict[str, Any]:
    """The names that it defines. It may import `helpers`, but none replaces an installed module."""
    sys.meta_path.append(_Finder({helper.stem: helper for helper in helpers}))
    module = sys.modules["checks"] = ModuleType("checks")
    module.__file__ = str(file)
    exec(compile_explained(file), vars(module))
    return vars(module)


def compile_explained(file: Path) -> CodeType:
    module = _BareAsserts().visit(ast.parse(file.read_bytes(), str(file)))
    # With optimize=0, PYTHONOPTIMIZE cannot remove the asserts and so pass every check.
    return compile(ast.fix_missing_locations(module), file, "exec", dont_inherit=True, optimize=0)


class _Finder(MetaPathFinder):
    def __init__(self, files: dict[str, Path]) -> None:
        self._files = files

    def find_spec(self, fullname: str, path: object, target: object = None) -> ModuleSpec | None:
        if file := self._files.get(fullname):
            return spec_from_file_location(fullname, file, loader=_Loader(fullname, str(file)))
        return None


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """Writes no bytecode, which would change the benchmark's folder."""
        return compile_explained(Path(self.path))


class Values:
    """The parts of one assertion, noted as Python evaluates them, so that none runs twice."""

    def __init__(self, assertion: str) -> None:
        self._assertion = assertion
        self._parts: dict[str, object] = {}

    def note(self, source: str, value: T) -> T:
        self._parts[source] = value
        return value

    def explain(self) -> str:
        shown = {source: _SHORT.repr(value) for source, value in self._parts.items()}
        parts = [f"{source} is {value}" for source, value in shown.items() if source != value]
        return "\n".join([f"Failed: {self._assertion}", *parts])


class _BareAsserts(ast.NodeTransformer):
    def visit_Assert(self, node: ast.Assert) -> list[ast.stmt]:
        if node.msg is not None:
            return [node]
        start = ast.parse(
            f"from {__name__} import Values as {_VALUES}\n"
            f"{_VALUES} = {_VALUES}({ast.unparse(node)!r})"
        ).body
        for statement in start:
            for part in ast.walk(statement):
                ast.copy_location(part, node)
        node.test, node.msg = _noting(node.test), _method("explain")
        return [*start, node]


def _noting(node: ast.expr) -> ast.expr:
    """The same expression, noting the operands of its comparisons and the arguments of a call."""
    match node:
        case ast.BoolOp():
            node.values = [_noting(value) for value in node.values]
        case ast.UnaryOp(op=ast.Not()):
            node.operand = _noting(node.operand)
        case ast.Compare():
            node.left, *node.comparators = map(_noted, [node.left, *node.comparators])
        case _:
            return _noted(node)
    return node


def _noted(node: ast.expr) -> ast.expr:
    if isinstance(node, _NOT_SHOWN):
        return node
    source = ast.Constant(ast.unparse(node))
    if isinstance(node, ast.Call):
        node.args = [_noted(argument) for argument in node.args]
    return ast.copy_location(_method("note", source, node), node)


def _method(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(
        ast.Attribute(ast.Name(_VALUES, ast.Load()), name, ast.Load()), [*arguments], []
    )
