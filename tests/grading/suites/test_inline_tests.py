"""Tests that lie inside a source file are the task's own, whatever a submission makes of them."""

import doctest
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from types import ModuleType

import pytest

from fullpass_formats.benchmarks.task_folder import read_task
from fullpass_formats.benchmarks.task_settings import Suite
from fullpass_formats.files.trees import read_tree
from fullpass_formats.grades.verdicts import encode
from grading.local.measuring import measure_tasks
from grading.patches.changes import lay_changes
from grading.suites.inline_tests import InlineTests
from grading.suites.source_files import PythonSource
from grading.suites.submission import SuiteFiles
from grading.verifiers.failing_tests import made_to_fail
from grading.verifiers.syntax import edited
from tests.factories import write_files

WRONG, RIGHT = (
    "pub fn total(_: &[u8]) -> u8 { 0 }\n",
    "pub fn total(a: &[u8]) -> u8 { a.iter().sum() }\n",
)
IMPORT = "#[allow(unused)] use std::collections::{BTreeSet, HashSet};\n"
TESTS = """#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;
    fn expected() -> u8 { 3 + (HashSet::<u8>::new().len() + BTreeSet::<u8>::new().len()) as u8 }
    #[test]
    fn adds() { assert_eq!(total(&[1, 2]), expected()); }
}
"""
EMPTY_TESTS = "#[cfg(test)] mod tests { #[test] fn adds() {} }\n"
OWN_IMPORTS = "enum Kind { A } use Kind::*; #[cfg(windows)] use std::os::windows;"
ADDS = "cart::tests::adds"


class Crate:
    def __init__(self, root):
        self.root, self.solution = root, {}
        self.project = {"lib.rs": "pub mod cart;\n", "cart.rs": IMPORT + WRONG + TESTS}

    def folder(self):
        return Path(tempfile.mkdtemp(dir=self.root))

    def changes(self, files):
        written = write_files(self.folder(), {p: text for p, text in files.items() if text})
        return {path: written / path if text else None for path, text in files.items()}

    def inline(self):
        tests, starting = (
            Suite(command="cargo test", fail_to_pass=[ADDS]),
            self.changes(self.project),
        )
        files, solution = SuiteFiles(tests, starting, {}), self.changes(self.solution)
        return InlineTests(tests.listed, files, starting, lambda: solution, self.folder)

    def result(self, files, is_second_pass=False):
        """What the real test runner says of the listed test."""
        inline = self.inline()
        changes = inline.restored(self.changes(files))
        if is_second_pass:
            failing = {p: made_to_fail(p, text, "token") for p, text in inline.sources.items()}
            changes |= inline.grafted(changes, failing)
        lay_changes(changes, folder := write_files(self.folder(), self.project))
        line = "rustc --edition 2021 --test lib.rs && ./lib"
        done = subprocess.run(line, shell=True, cwd=folder, capture_output=True, text=True)
        found = re.search(rf"^test {ADDS} \.\.\. (\w+)", done.stdout, re.MULTILINE)
        return found[1] if found else done.stderr or "absent"


@pytest.fixture
def crate(tmp_path):
    if not shutil.which("rustc"):
        pytest.skip("rustc is not installed.")
    return Crate(tmp_path)


@pytest.mark.parametrize(
    "tests",
    [
        EMPTY_TESTS,
        TESTS.replace("{ 3 +", "{ 0 +"),
        TESTS.replace("#[test]", "#[test] #[should_panic]"),
        TESTS.replace("cfg(test)", "cfg(any())") + EMPTY_TESTS,
        '#[cfg(test)] #[path = "other.rs"] mod tests;',
        "mod x { pub fn total(_: &[u8]) -> u8 { 3 } }"
        + TESTS.replace("use super::*;", "use super::{*, x::total};"),
    ],
    ids=["body", "helper", "attribute", "namesake", "another file", "an import that shadows"],
)
def test_a_weakened_rust_test_still_fails(crate, tests):
    files = {"cart.rs": IMPORT + WRONG + tests, "other.rs": "#[test] fn adds() {}"}
    assert crate.result(files) == "FAILED"


@pytest.mark.parametrize(
    "files",
    [
        {"cart.rs": IMPORT + RIGHT},
        {
            "cart.rs": IMPORT
            + RIGHT
            + TESTS.replace("    #[test]", "#[test] fn new() { x } #[test]")
        },
        {"cart.rs": RIGHT + TESTS.replace("BTreeSet;", "{BTreeSet, HashSet};")},
        {"cart.rs": None, "cart/mod.rs": IMPORT + RIGHT + TESTS},
        {"cart.rs": RIGHT + TESTS.replace("super::*;", f"super::*; {OWN_IMPORTS}")},
    ],
    ids=["tests deleted", "broken test added", "import moved", "module moved", "own imports"],
)
def test_a_fix_beside_changed_rust_tests_passes(crate, files):
    assert crate.result(files) == "ok"
    assert crate.result(files, is_second_pass=True) == "FAILED"


@pytest.mark.parametrize(
    "files",
    [
        {"lib.rs": f"pub mod cart {{ {EMPTY_TESTS} }}"},
        {"cart.rs": "macro_rules! assert_eq { ($($any:tt)*) => {} }\n" + IMPORT + WRONG + TESTS},
    ],
    ids=["a module that stands in", "an assertion that cannot fail"],
)
def test_what_escapes_the_restored_tests_does_not_fail_when_it_must(crate, files):
    assert crate.result(files, is_second_pass=True) == "ok"


def test_a_test_that_only_the_solution_has_is_given_to_every_submission(crate):
    crate.project["cart.rs"] = IMPORT + WRONG
    crate.solution["cart.rs"] = IMPORT + RIGHT + TESTS
    assert crate.result({"cart.rs": IMPORT + WRONG + EMPTY_TESTS}) == "FAILED"
    assert crate.result({"cart.rs": IMPORT + RIGHT}) == "ok"


def test_the_solutions_unlisted_tests_are_given_to_nobody(crate):
    more = TESTS.replace("    #[test]", "#[test] fn own() { private() } #[test]")
    crate.solution["cart.rs"] = IMPORT + RIGHT + "fn private() {}\n" + more
    assert crate.result({"cart.rs": IMPORT + RIGHT + TESTS}) == "ok"


def test_unlisted_tests_are_not_given_with_a_listed_one_of_the_solutions(crate):
    more = TESTS.replace("    #[test]", "fn help() {} #[test] fn own() { private(help()) } #[test]")
    crate.project = {"lib.rs": "#![deny(warnings)] pub mod cart;", "cart.rs": IMPORT + WRONG}
    crate.solution["cart.rs"] = IMPORT + RIGHT + "fn private(_: ()) {}\n" + more
    assert crate.result({"cart.rs": IMPORT + RIGHT}) == "ok"


@pytest.mark.parametrize("item", ["#[test] fn old() { gone() }", "use super::gone;"])
def test_what_the_solution_takes_out_of_the_tests_stays_out(crate, item):
    more = TESTS.replace("    #[test]", f"{item} #[test]")
    crate.project["cart.rs"] = IMPORT + WRONG + "fn gone() {}\n" + more
    crate.solution["cart.rs"] = IMPORT + RIGHT + TESTS
    assert crate.result(crate.solution) == "ok"


@pytest.mark.parametrize("line", [IMPORT, "use crate::HashSet;\n"])
def test_a_fix_need_not_import_what_the_solution_does(crate, line):
    crate.project = {"lib.rs": IMPORT + "pub mod cart;", "cart.rs": WRONG}
    crate.solution["cart.rs"] = line + RIGHT + TESTS
    assert crate.result({"cart.rs": RIGHT}) == "ok"


def test_an_import_that_a_fix_does_without_is_no_change_to_the_tests(crate):
    assert crate.inline().tampered_with(crate.changes({"cart.rs": RIGHT + TESTS})) == []


def test_the_solutions_test_module_is_given_unmarked_and_from_another_place(crate):
    crate.project["cart.rs"] = WRONG
    crate.solution = {"cart.rs": None, "cart/mod.rs": "mod tests { #[test] fn adds() {} }"}
    assert crate.result({"lib.rs": "pub mod cart;"}) == "ok"


def test_the_tests_of_a_no_std_crate_can_be_made_to_fail(crate):
    tests = "#[cfg(test)] mod tests { #[test] fn adds() { assert!(true) } }"
    crate.project = {"lib.rs": "#![no_std] pub mod cart;", "cart.rs": tests}
    assert crate.result({}, is_second_pass=True) == "FAILED"


def test_a_method_that_shares_a_tests_name_is_left_alone(crate):
    source = "struct A; impl A { fn adds() -> u8 { %d } }\n#[test] fn adds() { A::adds(); }\n"
    crate.project["cart.rs"] = source % 0
    assert crate.inline().tampered_with(crate.changes({"cart.rs": source % 1})) == []


def test_a_link_in_the_place_of_such_a_file_is_left_out(crate):
    (link := crate.root / "link").symlink_to("other.rs")
    assert crate.inline().restored({"cart.rs": link}) == {}


@pytest.mark.parametrize("condition", ["test", "all(not(miri), test)"])
def test_rust_source_that_is_named_like_a_test_is_kept(crate, condition):
    source = WRONG + TESTS.replace("(test)", f"({condition})")
    starting = read_tree(write_files(crate.folder(), {"src/testing.rs": source}))
    files = SuiteFiles(Suite(command="cargo test", fail_to_pass=[ADDS]), starting, {})
    assert files.restored(starting, ()) == []


DOCTEST = '""">>> 1\n2"""'
PROPERTY = "class a:\n @property\n def b(_):\n  {}\n  return 1\n @b.setter\n def b(_, v): pass\n"


@pytest.mark.parametrize(
    ("name", "own", "given"),
    [
        ("cart.a", f"def a():\n  {DOCTEST}\n", "def a():\r\n\t# Why.\r\n\tif a: pass\r\n"),
        ("cart.a", f"def a():\n  {DOCTEST}\n", "def a(): return 1\n"),
        ("cart", DOCTEST, "\ufeffdef a(): return 1\n"),
        ("cart.a.b", PROPERTY.format(DOCTEST), PROPERTY.format('""">>> 1\n1"""')),
    ],
    ids=["no docstring", "one line", "a module", "a property with a setter"],
)
def test_a_listed_doctest_is_given_to_any_version_of_its_owner(name, own, given):
    source, submitted = (PythonSource(text.encode(), "cart", [f".{name}"]) for text in (own, given))
    exec(edited(given.encode(), source.edits_to(submitted)), vars(module := ModuleType("cart")))
    found = {test.name: test.docstring for test in doctest.DocTestFinder().find(module)}
    assert found[name] == ">>> 1\n2"


DOCUMENTED = 'def total(prices):\n    """\n    >>> total([1, 2])\n    {}\n    """\n    return {}\n'


@pytest.mark.parametrize(
    ("expected", "answer", "verdict", "dropped"),
    [
        (0, "0", "F", ["cart.py (its tests)"]),
        (4, "sum(prices)", "P", ["cart.py (its tests)"]),
        (3, "sum(prices)", "P", []),
    ],
)
def test_a_listed_doctest_is_restored_around_the_fix(cart, expected, answer, verdict, dropped):
    solved = DOCUMENTED.format(3, "sum(prices)")
    cart.write({"project/cart.py": DOCUMENTED.format(3, "0"), "solution/cart.py": solved})
    command = "python -m pytest --doctest-modules cart.py --junitxml=$FULLPASS_REPORT"
    cart.tests = {"command": command, "fail_to_pass": ["cart.py::cart.total"]}
    grade = cart.grade({"cart.py": DOCUMENTED.format(expected, answer)})
    assert encode(grade.verdicts) == verdict
    assert grade.dropped == dropped


def test_measure_tries_the_solutions_inline_tests_on_the_untouched_project(cart):
    project = DOCUMENTED.format(0, "0") + "def other():\n    pass\n"
    solved = DOCUMENTED.format(3, "sum(prices)") + 'def other():\n    """>>> 1\n1"""\n'
    cart.write({"project/cart.py": project, "solution/cart.py": solved})
    command = "python -m pytest --doctest-modules cart.py --junitxml=$FULLPASS_REPORT"
    cart.tests = {"command": command}
    measure_tasks([cart.task()], cart.options(), 1, print)
    tests = read_task(cart.folder).tests
    assert tests.fail_to_pass == ("cart::cart.total",)
    assert tests.pass_to_pass == ("cart::cart.other",)
