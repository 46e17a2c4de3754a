"""Each language's own runner is given a file of passing tests, made to fail."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fullpass_formats.grades.suite_reports import Status, read_report
from grading.verifiers.failing_tests import made_to_fail, names_of_tests

TOKEN = "f00d5eed"


def output_of(folder, name, source, line):
    program = line.split()[0]
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed.")
    (folder / name).write_bytes(made_to_fail(name, source.encode(), TOKEN))
    done = subprocess.run(line, shell=True, cwd=folder, capture_output=True, text=True, check=False)
    return done.stdout + done.stderr


def results_in(folder):
    return {each.name: each for each in read_report((folder / "r.xml").read_bytes(), "r.xml")}


def failed_with_token(results):
    failed = (each for each in results.values() if each.status == Status.FAILED)
    return {each.name for each in failed if TOKEN in each.output}


PYTHON = '''\
"""A docstring."""
from __future__ import annotations
import pathlib, unittest
from unittest import mock
import pytest

@pytest.fixture
def test_data():
    return 1

def test_fixture(test_data):
    pathlib.Path("ran").write_text(str(test_data))

@pytest.mark.parametrize("n", [1])
def test_returns_early(n):
    if n: return

def test_fails(): raise KeyError("own")

def test_skips():
    pytest.skip()

class TestCase(unittest.IsolatedAsyncioTestCase):
\t@mock.patch("os.getcwd")
\tdef test_patched(self, getcwd):
\t\tdef test_inner(): pass
\t\ttest_inner()

\tasync def test_async(self):
\t\tpathlib.Path("awaited").touch()
'''


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_python_tests_run_their_bodies_and_then_fail(tmp_path, ending):
    line = f"{sys.executable} -m pytest --disable-plugin-autoload --tb=line --junitxml=r.xml"
    output_of(tmp_path, "test_a.py", PYTHON.replace("\n", ending), line)
    results = results_in(tmp_path)
    assert failed_with_token(results) == {
        *("test_fixture", "test_returns_early[1]", "test_fails", "test_patched", "test_async")
    }
    assert results["test_skips"].status == Status.SKIPPED
    assert "KeyError" in results["test_fails"].output
    assert (tmp_path / "ran").read_text() == "1"
    assert (tmp_path / "awaited").exists()


SCRIPT = """\
const { test, describe, it } = require("node:test");
const assert = require("assert"), fs = require("fs");
const named = () => {};
test("plain", () => assert.strictEqual(1, 1));
test("by name", named);
test("own failure", () => { throw new TypeError("own") });
test("skips", (t) => { t.skip() });
describe("group", () => {
  it("awaits", { timeout: 60000 }, async () => { await 1; fs.writeFileSync("awaited", "") });
  it("calls back", (t, done) => { setTimeout(() => { fs.writeFileSync("called", ""); done() }) });
}) // No line end follows."""


def test_javascript_tests_run_their_bodies_and_then_fail(tmp_path):
    line = "node --test --test-reporter=junit --test-reporter-destination=r.xml"
    output_of(tmp_path, "a.test.js", SCRIPT, line)
    failed = failed_with_token(results_in(tmp_path))
    assert failed >= {"plain", "by name", "own failure", "awaits", "calls back"}
    assert (tmp_path / "awaited").exists()
    assert (tmp_path / "called").exists()


def test_hooks_groups_and_steps_are_not_tests():
    source = b"""
    test.describe("group", () => {
      test.beforeEach("hook", async ({ page }) => {});
      test("one", async ({ page }: Fixtures) => { await test.step("step", async () => {}) });
      it.concurrent.each([[1]])("two %i", (n: number) => /a/.test("a"));
      test.todo("three");
    });"""
    assert names_of_tests("a.spec.ts", source) == {"one", "two %i"}


GO = """\
package a
import "testing"
func TestPlain(t *testing.T) { t.Log("body ran") }
func TestUnnamed(*testing.T) {}
func TestSkips(t *testing.T) { t.Skip() }
func TestTable(t *testing.T) {
	t.Run("row", func(t *testing.T) { return })
}
"""


@pytest.mark.slow
def test_go_tests_fail(tmp_path):
    output = output_of(tmp_path, "a_test.go", GO, "go test -vet=off -v a_test.go")
    failed = set(re.findall(r"--- FAIL: (\S+)", output))
    assert failed == {"TestPlain", "TestUnnamed", "TestTable", "TestTable/row"}
    assert "body ran" in output
    assert output.count(TOKEN) == 4


RUST = """\
#![deny(warnings)]
#[test]
fn plain() { println!("body ran") }
#[test]
// A comment.
#[should_panic(expected = "own")]
fn panics() { panic!("own") }
#[test]
fn result() -> Result<(), String> { Ok(()) }
"""


@pytest.mark.long
def test_rust_tests_fail(tmp_path):
    output = output_of(tmp_path, "a.rs", RUST, "rustc --test a.rs && ./a")
    assert "0 passed; 3 failed" in output
    assert "body ran" in output
    assert output.count(TOKEN) == 3


JAVA = """\
public class A {
    @interface Test { Class<?> expected() default Object.class; }
    @Test void plain() { System.out.println("body ran"); return; }
    @Test void empty() {}
    @Test(expected = Exception.class) void raises() throws Exception { throw new Exception(); }
    public static void main(String[] arguments) {
        for (String name : new String[] {"plain", "empty", "raises"})
            try { A.class.getDeclaredMethod(name).invoke(new A()); }
            catch (Exception error) { error.getCause().printStackTrace(); }
    }
}
"""


@pytest.mark.long
def test_java_tests_fail(tmp_path):
    output = output_of(tmp_path, "A.java", JAVA, "java A.java")
    assert "body ran" in output
    assert output.count(f"AssertionError: {TOKEN}") == 3
    assert "expected = " not in (tmp_path / "A.java").read_text()


CPP = """\
#include <gtest/gtest.h>
// TEST(Not, This) {
TEST(A, Plain) { puts("body ran"); return; }
namespace { struct B : testing::Test {};
TEST_F(B, Skips)
{ GTEST_SKIP(); } }
"""


@pytest.mark.slow
@pytest.mark.skipif(not Path("/usr/include/gtest").is_dir(), reason="GoogleTest is not installed.")
def test_googletest_tests_fail(tmp_path):
    line = "g++ a.cpp -lgtest -lgtest_main -pthread && ./a.out --gtest_output=xml:r.xml"
    output = output_of(tmp_path, "a.cpp", CPP, line)
    assert failed_with_token(results_in(tmp_path)) == {"Plain"}
    assert "body ran" in output


def test_catch2_cases_and_sections_are_found():
    source = b'TEST_CASE("adds (two)", "[sum]") {\n  SECTION("zero") { REQUIRE(f(0) == 0); }\n}\n'
    assert names_of_tests("a_test.cpp", source) == {"adds (two)", "zero"}


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("test_a.py", b"def helper(): pass\n"),
        ("test_a.py", b"\xff\x00 def ("),
        ("a.go", b"package a\nfunc TestA(t *testing.T) {}\n"),
        ("a.test.js", b"/a/.test('a')\n"),
        ("notes.txt", b"def test_a(): pass\n"),
    ],
)
def test_a_file_with_no_tests_is_left_alone(path, content):
    assert made_to_fail(path, content, TOKEN) is None
