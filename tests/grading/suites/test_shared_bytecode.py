"""Projects of one environment share the bytecode of equal files, and only what it compiled."""

import marshal
import py_compile
from importlib.util import MAGIC_NUMBER

import pytest

from grading.pipeline import grade_task

SAYS = 'print("It says", {!r})\n'


@pytest.fixture
def cart(cart, tmp_path):
    """With a cache of its own, and tests that show what its module `helper` prints."""
    cart.cache, cart.environment = tmp_path / "cache", {"python": "3.11"}
    cart.tests["command"] = "python -c 'import helper'"
    cart.write({"project/helper.py": SAYS.format("one")})
    return cart


def said_by(cart, files):
    cart.write(files)
    task = cart.task()
    grade_task(task, task.starting_app, cart.evidence, cart.options(suite_controls=False))
    return cart.read("test-output").split()[-1]


def swap_bytecode(cart):
    [file] = cart.cache.glob("*/project/__pycache__/helper.*.pyc")
    assert file.read_bytes().startswith(MAGIC_NUMBER)
    code = compile(SAYS.format("swapped"), "helper.py", "exec")
    file.write_bytes(file.read_bytes()[:16] + marshal.dumps(code))


def test_an_equal_file_is_not_compiled_again(cart):
    said_by(cart, {})
    swap_bytecode(cart)
    assert said_by(cart, {"project/other.py": ""}) == "swapped"


def test_a_changed_file_of_the_same_size_is_compiled_again(cart):
    said_by(cart, {})
    assert said_by(cart, {"project/helper.py": SAYS.format("two")}) == "two"


def test_bytecode_that_a_setup_could_have_written_is_not_shared(cart):
    cart.tests["setup"] = "true"
    said_by(cart, {})
    swap_bytecode(cart)
    del cart.tests["setup"]
    assert said_by(cart, {}) == "one"


def test_bytecode_that_came_with_a_project_is_not_shared(cart):
    brought = cart.folder / "project/__pycache__/unused.pyc"
    py_compile.compile(cart.folder / "project/cart.py", brought)
    said_by(cart, {})
    swap_bytecode(cart)
    brought.unlink()
    assert said_by(cart, {}) == "one"


def test_a_project_cannot_replace_the_compiler(cart):
    said_by(cart, {"project/compileall.py": "open('replaced', 'w')"})
    assert list(cart.cache.glob("*/project/replaced")) == []
