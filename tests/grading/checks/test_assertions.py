"""What a bare assert in checks.py says when it fails."""

import traceback

import pytest

from grading.checks.loading import compile_explained


def run(tmp_path, source):
    (tmp_path / "checks.py").write_text(source)
    names = {}
    exec(compile_explained(tmp_path / "checks.py"), names)
    return names


@pytest.mark.parametrize(
    ("assertion", "values"),
    [
        ("total == '12'", ["total is '11'"]),
        ("len(rows) == 3", ["rows is [1, 2]", "len(rows) is 2"]),
        ("not rows", ["rows is [1, 2]"]),
        ("rows == [2, 1]", ["rows is [1, 2]"]),
        ("0 < rows[1] < 2", ["rows[1] is 2"]),
        ("total == '1' and 1 / 0", ["total is '11'"]),
        ("max(*rows) == 1", ["max(*rows) is 2"]),
    ],
)
def test_a_bare_assert_shows_its_values(tmp_path, assertion, values):
    check = run(tmp_path, f"def check(total, rows):\n    assert {assertion}")["check"]
    with pytest.raises(AssertionError) as failure:
        check("11", [1, 2])
    assert str(failure.value).splitlines() == [f"Failed: assert {assertion}", *values]


def test_each_part_runs_once(tmp_path):
    rows = [1, 2]
    with pytest.raises(AssertionError, match=r"rows\.pop\(\) is 2"):
        run(tmp_path, "def check(rows): assert rows.pop() == 5")["check"](rows)
    assert rows == [1]


def test_an_assert_with_a_message_keeps_it(tmp_path):
    with pytest.raises(AssertionError, match=r"^No total\.$"):
        run(tmp_path, "assert 1 == 2, 'No total.'")


def test_a_traceback_names_the_authors_line(tmp_path):
    with pytest.raises(ZeroDivisionError) as failure:
        run(tmp_path, "assert True\n\nassert 1 / 0 == 1")
    assert traceback.extract_tb(failure.tb)[-1].lineno == 3
