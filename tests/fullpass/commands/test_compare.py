"""No test here may use the database: the command needs no site."""

import json
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command

from fullpass_formats.grades.results import CriterionGrade, Finding, TaskGrade
from fullpass_formats.grades.scoring import report
from fullpass_formats.grades.verdict_files import journal_line
from fullpass_formats.grades.verdicts import decode

GATE = "--fail-on-regression"
SWE = Path(__file__).parents[4] / "shared/data/swe-bench-verified"


@pytest.fixture
def run(capsys):
    """Returns the exit status and what was printed."""

    def command(*arguments):
        try:
            call_command("compare", *map(str, arguments))
        except CommandError as failure:
            return failure.returncode, capsys.readouterr().out + str(failure)
        return 0, capsys.readouterr().out

    return command


@pytest.fixture
def compare(tmp_path, run):
    """Each side has a word for each task, or is a tuple of such runs."""

    def command(base, new, *flags):
        for name, side in (("base", base), ("new", new)):
            runs = enumerate(side if isinstance(side, tuple) else [side])
            lines = (f"t{n},{word},{at}" for at, words in runs for n, word in enumerate(words))
            (tmp_path / name).write_text("\n".join(["task,resolved,run", *lines]))
        return run(tmp_path / "base", tmp_path / "new", *flags)

    return command


def grades(*verdicts, names="abcdefgh"):
    def criterion(verdict):
        return CriterionGrade(first=Finding(verdict=verdict, source="check"))

    return {
        task: TaskGrade(task_id=task, outcome="graded", criteria=[*map(criterion, decode(letters))])
        for task, letters in zip(names, verdicts, strict=False)
    }


def write_journal(folder, graded, **tags):
    folder.mkdir(parents=True)
    lines = (journal_line(grade, ["One.", "Two."]) for grade in graded.values())
    (folder / "journal.jsonl").write_text("".join(lines))
    (folder / "run.json").write_text(json.dumps(tags))


@pytest.mark.parametrize(
    ("new", "status", "words"),
    [
        ("0000001111", 1, "NEW is measurably worse. -60.00 points"),
        ("0000011111", 1, "NEW is measurably worse than BASE."),
        ("0000111111", 0, "on these tasks? Not measurably."),
        (["error"] * 6 + ["1"] * 4, 2, "Run the errored tasks again"),
        ("11111111", 2, 'Task "t8" is missing'),
        ("111111111?", 2, "NEW, new, line 11"),
    ],
)
def test_the_exit_status_gates_a_change(compare, new, status, words):
    found, printed = compare("1" * 10, new, "--fail-on-regression")
    assert found == status
    assert words in printed


@pytest.mark.parametrize(
    ("base", "new", "flags", "status"),
    [
        ("1" * 50, "0" * 5 + "1" * 45, [], 1),
        ("11111", "00000", [], 1),
        (("111",) * 3, ("000",) * 3, [], 1),
        (("111",) * 3, "000", [], 1),
        (("111",) * 3, ("111", "011", "111"), [], 0),
        ("1111", "0000", [], 2),
        ("1111", "1111", [], 2),
        ("1111000000", "0000000000", [], 2),
        ("1111", "1110", ["--max-drop", "25"], 0),
        ("1111", "1110", ["--max-drop", "24.9"], 1),
        ("1111", "0000", ["--max-drop", "100"], 2),
        ("11111", "00000", ["--max-drop", "100"], 1),
        ("1" * 10, "1" * 10, ["--max-drop", "nan"], 2),
        ("1" * 10, "1" * 10, ["--max-drop", "-1"], 2),
        (["error"] * 5 + ["1"] * 5, "1111100000", [], 1),
        ("1" * 10, ["error"] + ["1"] * 9, ["--max-drop", "5"], 2),
    ],
)
def test_the_gate_is_one_sided_uses_repeats_and_has_a_limit(compare, base, new, flags, status):
    assert compare(base, new, GATE, *flags)[0] == status


def test_a_limit_is_a_gate_by_itself(compare):
    assert compare("1111", "1110", "--max-drop", "5")[0] == 1


def test_a_base_that_leaves_too_little_to_lose_is_not_passed_in_silence(compare):
    status, printed = compare("1111000000", "1110000000", GATE)
    assert status == 0
    assert "BASE finishes too few for any NEW to fail" in printed


def test_the_two_questions_get_their_own_answers(compare):
    these, others = compare(("1111",) * 3, ("1100",) * 3)[1].split("other tasks like them?")
    assert "on these tasks? NEW is measurably worse" in these
    assert "no measurable difference" in others


def test_journals_of_repeats_are_compared_with_reports_of_repeats(tmp_path, run):
    (tmp_path / "new").mkdir()
    for repeat in "123":
        write_journal(tmp_path / "base" / repeat, grades("PP", "PP"), model="m", harness="h")
        (tmp_path / f"new/{repeat}.json").write_text(json.dumps(report(grades("PF", "HF"))))
    found = json.loads(run(tmp_path / "base", tmp_path / "new", "--json")[1])
    assert found["base"]["agent"] == "m, h"
    assert found["base"]["runs"] == found["new"]["runs"] == 3
    assert found["new"]["strict"] == 25
    assert found["regression"]
    assert found["warnings"] == []


def test_two_agents_journals_are_not_taken_for_repeats(tmp_path, run):
    for model in "mn":
        write_journal(tmp_path / model, grades("PP"), model=model)
    status, printed = run(tmp_path, tmp_path / "m")
    assert status == 2
    assert "several agents" in printed


def test_a_loss_of_coverage_alone_fails(tmp_path, run):
    write_journal(tmp_path / "base", grades(*["PF"] * 5))
    write_journal(tmp_path / "new", grades(*["FF"] * 5))
    assert run(tmp_path / "base", tmp_path / "new", GATE)[0] == 1


def test_work_that_was_never_graded_is_told_what_it_needs(tmp_path, run):
    (tmp_path / "m--h--1/task").mkdir(parents=True)
    (tmp_path / "m--h--1/run.json").write_text('{"model": "m"}')
    status, printed = run(tmp_path, tmp_path)
    assert status == 2
    assert "Add --benchmark" in printed


def test_the_markdown_links_lost_tasks_and_keeps_names_as_text(tmp_path, run):
    names = ["a_(b)[c]", "kept"]
    write_journal(tmp_path / "base", grades("PP", "PP", names=names))
    write_journal(tmp_path / "new", grades("PF", "PP", names=names), model="<img>|@me [x](y)")
    link = "https://example.org/{task}/"
    _, printed = run(tmp_path / "base", tmp_path / "new", "--markdown", "--link", link)
    assert r"- [<code>a\_(b)\[c\]</code>](https://example.org/a_%28b%29%5Bc%5D/): " in printed
    assert r"| <code>&lt;img&gt;\|\@me \[x\](y)</code> |" in printed
    assert "kept" not in printed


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
