"""Whether a task's checks may run at the same time. When in doubt, they may not."""

import ast
import re
from collections.abc import Iterable
from pathlib import Path

# Sleeping holds up the other checks, and all pages share the clipboard, files and these settings.
_SHARED = re.compile(
    r"\b(sleep|subprocess|seed|set_options|set_test_id_attribute|contexts|write_text|write_bytes)\b"
    r"|clipboard|(Control|Meta)\+(Key)?[cvx]\b|\bopen\(",
    re.IGNORECASE,
)
_CHANGING_METHODS = frozenset(
    ("add", "append", "clear", "discard", "extend", "insert", "pop", "popleft", "remove")
) | {"setdefault", "sort", "update"}


def are_independent(files: Iterable[Path]) -> bool:
    """False if one check could affect another through anything but the app."""
    for file in files:
        try:
            module = ast.parse(file.read_bytes())
        except (SyntaxError, ValueError):
            return False
        if _SHARED.search(ast.unparse(module)) or _changes_its_own_variables(module):
            return False
    return True


def _changes_its_own_variables(module: ast.Module) -> bool:
    statements = [
        *module.body,
        *(m for c in module.body if isinstance(c, ast.ClassDef) for m in c.body),
    ]
    for function in (node for node in statements if isinstance(node, ast.FunctionDef)):
        nodes = list(ast.walk(function))
        local = {node.arg for node in nodes if isinstance(node, ast.arg)}
        local |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        for node in nodes:
            changed = _root_name(_changed_by(node))
            if isinstance(node, ast.Global) or (changed and changed not in local):
                return True
    return False


def _changed_by(node: ast.AST) -> ast.expr | None:
    match node:
        case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Attribute(ctx=ast.Store()):
            return node.value
        case ast.Call(func=ast.Attribute(value=owner, attr=name)) if name in _CHANGING_METHODS:
            return owner
        case ast.Call(func=ast.Name(id="next"), args=[iterator, *_]):
            return iterator
    return None


def _root_name(node: ast.expr | None) -> str | None:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None
