"""No test here may use the database: the command needs no site."""

import json
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command

SWE = Path(__file__).parents[4] / "shared/data/swe-bench-verified"


@pytest.fixture
def compare(tmp_path, capsys):
    """Each side has a word for each task. Returns the exit status and what was printed."""

    def command(base, new, *flags):
        for name, words in (("base", base), ("new", new)):
            lines = (f"t{number},{word}" for number, word in enumerate(words))
            (tmp_path / name).write_text("\n".join(["task,resolved", *lines]))
        try:
            call_command("compare", str(tmp_path / "base"), str(tmp_path / "new"), *flags)
        except CommandError as failure:
            return failure.returncode, capsys.readouterr().out + str(failure)
        return 0, capsys.readouterr().out

    return command


@pytest.mark.parametrize(
    ("new", "status", "words"),
    [
        ("0000001111", 1, "NEW is measurably worse. -60.00 points"),
        ("0000011111", 0, "no measurable difference"),
        (["error"] * 6 + ["1"] * 4, 2, "Run the errored tasks again"),
        ("11111111", 2, 'Task "t8" is missing'),
        ("111111111?", 2, "NEW, new, line 11"),
    ],
)
def test_the_exit_status_gates_a_change(compare, new, status, words):
    found, printed = compare("1" * 10, new, "--fail-on-regression")
    assert found == status
    assert words in printed


def test_a_regression_fails_only_when_asked_and_a_gain_never(compare):
    assert compare("1" * 10, "0" * 10)[0] == 0
    assert compare("0" * 10, "1" * 10, "--fail-on-regression")[0] == 0


def test_the_json_names_the_tasks_that_changed(compare):
    report = json.loads(compare("1100", "0111", "--json")[1])
    assert report["full_pass"]["difference"] == 25
    assert report["won"] == ["t2", "t3"]
    assert report["lost"] == ["t0"]
    assert report["strict"] is None


@pytest.mark.long
@pytest.mark.skipif(not SWE.is_dir(), reason="Needs real results in ../shared/data.")
def test_real_reports_give_the_published_test(capsys):
    call_command("compare", str(SWE / "codex-baseline"), str(SWE / "codex-second-pass"))
    printed = capsys.readouterr().out
    assert "completion 81.40%, coverage 90.12%" in printed
    assert "8 won, 2 lost; exact McNemar p = 0.109." in printed
