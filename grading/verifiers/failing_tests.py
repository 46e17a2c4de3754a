"""Rewrite a test file so that each test runs its body, and then fails.

An honest runner reports every such test as failed. What the body itself raises, such as a skip, is
raised again, so code that escapes from the middle of a test still does. Some tests are missed, such
as those that a macro makes, so only a control run shows which ones must fail.
"""

import hashlib
import json
import re
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import PurePosixPath

import tree_sitter_cpp
import tree_sitter_go
import tree_sitter_java
import tree_sitter_javascript
import tree_sitter_python
import tree_sitter_rust
import tree_sitter_typescript
from tree_sitter import Language, Node, Query, QueryCursor

from grading.verifiers.syntax import (
    Edit,
    Grammar,
    edited,
    is_rust_test,
    parsed,
    rust_attributes,
    text_of,
)

# Runners are slower when every test fails, since they describe each failure.
SLOWER_WHEN_FAILING = 2


def made_to_fail(
    path: str, content: bytes, token: str, only: Container[str] | None = None
) -> bytes | None:
    """A copy in which each test fails with `token` in its message. None if there is no test.

    `only` limits it to some of the `names_of_tests`.
    """
    source = _rewritten(path, content, token, only)
    return edited(content, source.edits) if source and source.names else None


def names_of_tests(path: str, content: bytes) -> set[str]:
    """The functions' names, or the titles, of the tests that `made_to_fail` rewrites."""
    source = _rewritten(path, content, "", None)
    return source.names if source else set()


@dataclass
class _Source:
    path: str
    content: bytes
    grammar: Grammar
    # The token as a string literal, and a name that is as hard to foresee.
    message: str
    helper: str
    only: Container[str] | None
    names: set[str] = field(default_factory=set)
    edits: list[Edit] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.root = parsed(self.grammar, self.content)

    def matches(self, query: str) -> Iterator[dict[str, Node]]:
        for _, captures in QueryCursor(_compiled(self.grammar, query)).matches(self.root):
            yield {name: nodes[0] for name, nodes in captures.items()}

    def takes(self, name: str) -> bool:
        """Whether the test of this name is to be rewritten."""
        if self.only is None or name in self.only:
            self.names.add(name)
        return name in self.names

    def insert(self, position: int, text: str) -> None:
        self.edits.append((position, position, text))

    def replace(self, node: Node, text: str) -> None:
        self.edits.append((node.start_byte, node.end_byte, text))


@cache
def _compiled(grammar: Grammar, query: str) -> Query:
    return Query(Language(grammar()), query)


def _ancestors(node: Node) -> Iterator[Node]:
    while node.parent:
        yield (node := node.parent)


# A test fails through the assertions that it uses itself, since those may have been disabled.
_PYTHON_DECORATOR = """\
def {helper}(test):
    import functools, inspect
    @functools.wraps(test)
    {asynchronous}def wrapper(*args, **kwargs):
        try:
            {wait}test(*args, **kwargs)
        except Exception as error:
            error.args += ({message},)
            raise
        if args and hasattr(args[0], "assertEqual"):
            args[0].assertEqual(0, 1, {message})
        else:
            assert False, {message}
    wrapper.__signature__ = inspect.signature(test)
    return wrapper
"""


def _python(source: _Source) -> None:
    first, helpers = len(source.content), {}
    for found in source.matches("(function_definition name: (identifier) @name) @function"):
        function, name = found["function"], text_of(found["name"])
        # From the function itself out to its statement at the top level.
        around = [function, *_ancestors(function)][:-1]
        is_decorated = len(around) > 1 and around[1].type == "decorated_definition"
        decorators = around[1].children[:-1] if is_decorated else []
        is_fixture = any("fixture" in text_of(each).partition("(")[0] for each in decorators)
        is_nested = any(each.type == "function_definition" for each in around[1:])
        if not name.startswith("test") or is_fixture or is_nested or not source.takes(name):
            continue
        is_async = function.children[0].type == "async"
        helper = source.helper + "a" * is_async
        helpers[helper] = _PYTHON_DECORATOR.format(
            helper=helper,
            message=source.message,
            asynchronous="async " * is_async,
            wait="await " * is_async,
        )
        line = source.content.rfind(b"\n", 0, function.start_byte) + 1
        indentation = re.sub(rb"[^ \t]", b"", source.content[line : function.start_byte]).decode()
        source.insert(function.start_byte, f"@{helper}\n{indentation}")
        first = min(first, around[-1].start_byte)
    # Not at the top of the file, where a `from __future__` import must be.
    source.edits.insert(0, (first, first, "".join(helpers.values())))


_SCRIPT_TEST = re.compile(
    r"(f?it|test|specify|\w+\.test)"
    r"(\.(only|concurrent|sequential|serial|(each|for|skipIf|runIf)\b.*))*",
    re.DOTALL,
)
_MAY_BE_A_FUNCTION = (
    *("arrow_function", "function_expression"),
    *("identifier", "member_expression", "call_expression"),
)
# Runners read a test's `length` for a callback, and its source text for fixtures.
_SCRIPT_WRAPPER = """
;function {helper}{signature} {{
  const body{any} = test;
  if (typeof body !== "function") return test;
  const marked = (error{any}) => {{
    for (const key of ["message", "stack"]) try {{ error[key] += " " + {message}; }} catch (_) {{}}
    return error;
  }};
  const failure = () => {{ try {{ {assertion}; }} catch (error) {{ return marked(error); }} }};
  const fail = () => {{ const error = failure(); if (error) throw error; }};
  const wrapper{any} = function ({this}...args{any}) {{
    const done = /^[^{{=]*\\b(done|cb|callback)\\b[^{{=,]*(=>|{{)/.test(String(body))
      && typeof args[args.length - 1] === "function" && args.pop();
    if (done) args.push((error{any}) => done(error ? marked(error) : failure()));
    let result{any};
    try {{ result = body.apply(this, args); }} catch (error) {{ throw marked(error); }}
    if (done) return result;
    if (!result || !result.then) return fail();
    return result.then(fail, (error{any}) => {{ throw marked(error); }});
  }};
  wrapper.toString = () => String(body);
  return Object.defineProperty(wrapper, "length", {{ value: body.length }});
}}
"""


def _script(source: _Source) -> None:
    for found in source.matches("(call_expression function: (_) @callee arguments: (_) @given)"):
        given = [each for each in found["given"].named_children if each.type != "comment"]
        if len(given) < 2 or not _SCRIPT_TEST.fullmatch("".join(text_of(found["callee"]).split())):
            continue
        # In `test.each(table)(title, body)`, only the outer call declares tests.
        if re.search(r"\.(each|for|skipIf|runIf)$", text_of(found["callee"])):
            continue
        title = text_of(given[0]).strip("'\"`")
        for argument in given[1:]:
            if argument.type in _MAY_BE_A_FUNCTION and source.takes(title):
                source.insert(argument.start_byte, f"{source.helper}(")
                source.insert(argument.end_byte, ")")
    if re.search(rb"\bexpect\(.*\)\.to[A-Z]", source.content):
        assertion = f'expect({source.message}).toBe("")'
    elif used := re.search(rb"\bassert\.(strictEqual|equal|deep(Strict)?Equal)\(", source.content):
        assertion = f'{used[0].decode()}String({source.message}), "")'
    else:
        assertion = f"throw new Error({source.message})"
    is_typed = "t" in PurePosixPath(source.path).suffix
    wrapper = _SCRIPT_WRAPPER.format(
        helper=source.helper,
        message=source.message,
        assertion=assertion,
        signature="<T>(test: T): T" if is_typed else "(test)",
        any=": any" * is_typed,
        this="this: any, " * is_typed,
    )
    # A function's declaration is hoisted, so no line of the file moves.
    source.insert(len(source.content), wrapper)


_GO_PARAMETER = "parameters: (parameter_list . (parameter_declaration) @parameter .)"
_GO_TESTS = f"""
(function_declaration name: (_) @name {_GO_PARAMETER} body: (_) @body (#match? @name "^Test"))
(call_expression
  function: (selector_expression field: (_) @run (#eq? @run "Run"))
  arguments: (argument_list . (_) @name (func_literal {_GO_PARAMETER} body: (_) @body)))
"""


def _go(source: _Source) -> None:
    for found in source.matches(_GO_TESTS):
        parameter = found["parameter"]
        is_test = text_of(parameter.child_by_field_name("type")) == "*testing.T"
        if not is_test or not source.takes(text_of(found["name"]).strip('"`')):
            continue
        if (t := text_of(parameter.child_by_field_name("name"))) in ("", "_"):
            source.replace(parameter, f"{(t := source.helper)} *testing.T")
        failure = f"if !{t}.Skipped() {{ {t}.Error({source.message}) }}"
        source.insert(found["body"].start_byte + 1, f" defer func() {{ {failure} }}();")


# It names std itself, since the crate may be no_std.
_RUST_GUARD = (
    " struct {guard}; impl Drop for {guard} {{ fn drop(&mut self) {{"
    " extern crate std; if std::thread::panicking() {{ std::eprintln!({message}) }}"
    " else if {checks} {{ panic!({message}) }} }} }}"
    " let {helper} = {guard};"
)
# A test fails only if the assertions that it uses do, since source above it can redefine them.
_RUST_ASSERTIONS = {"assert": "false", "assert_eq": "0, 1", "assert_ne": "0, 0"}


def _rust(source: _Source) -> None:
    for found in source.matches("(function_item name: (_) @name body: (_) @body) @function"):
        if not (is_rust_test(found["function"]) and source.takes(text_of(found["name"]))):
            continue
        checks = [
            f"std::panic::catch_unwind(|| {{ {macro}!({failing}); }}).is_err()"
            for macro, failing in _RUST_ASSERTIONS.items()
            if re.search(rf"(?<![\w:]){macro}!", text_of(found["body"]))
        ]
        guard = _RUST_GUARD.format(
            guard=f"G{source.helper[1:]}",
            helper=source.helper,
            message=source.message,
            checks=" && ".join(checks) or "true",
        )
        source.insert(found["body"].start_byte + 1, guard)
        for each in rust_attributes(found["function"]):
            if text_of(each).startswith("#[should_panic"):
                source.replace(each, "")


_JAVA_TESTS = """
(method_declaration
  (modifiers [(marker_annotation name: (_) @kind) (annotation name: (_) @kind)] @annotation)
  name: (_) @name body: (_) @body
  (#match? @kind "(^|[.])(Parameterized|Repeated)?Test$"))
"""
_JAVA_ENDING = (
    "}} catch (Throwable {helper}e) {{ {helper} = false;"
    " {helper}e.addSuppressed(new AssertionError({message})); throw {helper}e; }}"
    " finally {{ if ({helper}) throw new AssertionError({message}); }} "
)


def _java(source: _Source) -> None:
    ending = _JAVA_ENDING.format(helper=source.helper, message=source.message)
    for found in source.matches(_JAVA_TESTS):
        if not source.takes(text_of(found["name"])):
            continue
        source.insert(found["body"].start_byte + 1, f" boolean {source.helper} = true; try {{")
        source.insert(found["body"].end_byte - 1, ending)
        if re.search(r"\bexpected\s*=", text_of(found["annotation"])):
            source.replace(found["annotation"], f"@{text_of(found['kind'])}")


_GOOGLE_TEST = re.compile(r"(TYPED_)?TEST(_[FP])?")
_CATCH_TEST = re.compile(r"(TEMPLATE_)?TEST_CASE(_METHOD)?|SCENARIO|SECTION")


def _cpp(source: _Source) -> None:
    # The grammar cannot know what a macro stands for, so only its tokens are relied on.
    tokens = list(_tokens(source.root))
    for index, macro in enumerate(map(text_of, tokens)):
        if _GOOGLE_TEST.fullmatch(macro):
            failure = f"if (!::testing::Test::IsSkipped()) ADD_FAILURE() << {source.message};"
        elif _CATCH_TEST.fullmatch(macro):
            failure = f"FAIL_CHECK({source.message});"
        else:
            continue
        depth, end = 0, index + 1
        while end < len(tokens) and (depth := depth + _DEPTH.get(tokens[end].type, 0)):
            end += 1
        has_body = index + 2 < end < len(tokens) - 1 and tokens[end + 1].type == "{"
        titles = (each for each in tokens[index:end] if each.type == "string_literal")
        if has_body and source.takes(text_of(next(titles, tokens[end - 1])).strip('"')):
            guard = f"G{source.helper[1:]}x{index}"
            text = f" struct {guard} {{ ~{guard}() {{ {failure} }} }} {guard.lower()};"
            source.insert(tokens[end + 1].end_byte, text)


_DEPTH = {"(": 1, ")": -1}


def _tokens(root: Node) -> Iterator[Node]:
    ahead = [root]
    while ahead:
        node = ahead.pop()
        if node.children and node.type != "string_literal":
            ahead.extend(reversed(node.children))
        elif not node.is_missing and node.type != "comment":
            yield node


# A pattern of files' names, with their grammar and their rewrite.
_LANGUAGES: dict[str, tuple[Grammar, Callable[[_Source], None]]] = {
    r"\.py$": (tree_sitter_python.language, _python),
    r"\.[cm]?jsx?$": (tree_sitter_javascript.language, _script),
    r"\.[cm]?ts$": (tree_sitter_typescript.language_typescript, _script),
    r"\.tsx$": (tree_sitter_typescript.language_tsx, _script),
    r"_test\.go$": (tree_sitter_go.language, _go),
    r"\.rs$": (tree_sitter_rust.language, _rust),
    r"\.java$": (tree_sitter_java.language, _java),
    r"\.(cc|cpp|cxx)$": (tree_sitter_cpp.language, _cpp),
}


def _rewritten(
    path: str, content: bytes, token: str, only: Container[str] | None
) -> _Source | None:
    for pattern, (grammar, rewrite) in _LANGUAGES.items():
        if re.search(pattern, path):
            helper = f"_{hashlib.sha256(token.encode()).hexdigest()[:10]}"
            source = _Source(path, content, grammar, json.dumps(token), helper, only)
            rewrite(source)
            return source
    return None
