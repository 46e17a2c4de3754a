"""Follow-up turns with shell commands as harnesses, in the real sandbox and in containers."""

import io
import json
import shutil

import pytest
from django.core.management import CommandError, call_command

from authoring.solve.agent import SolveOptions, make_agent
from authoring.solve.turns import Terms, take_turns
from fullpass_formats.benchmarks.benchmark_folder import read_benchmark
from fullpass_formats.benchmarks.tasks import Caps
from fullpass_formats.files.layers import read_layer
from fullpass_formats.files.trees import read_tree, write_tree
from fullpass_formats.grades.results import CriterionGrade, Finding, TaskGrade
from fullpass_formats.grades.verdicts import encode
from grading.faults import BrokenCheck, Stopped
from grading.local import batch
from grading.options import GradingOptions
from grading.pipeline import grade_task
from tests.containers import REWARD_BY_STATUS, write_files, write_task
from tests.services import free_port

WORDS = ("alpha", "beta", "gamma")
NOTE = "cat > told-$FULLPASS_TURN"
# Each turn meets one more criterion.
STEADY = f"{NOTE}; set -- {' '.join(WORDS)}; shift $((FULLPASS_TURN - 1)); touch $1"


@pytest.fixture
def benchmark(tmp_path, monkeypatch):
    monkeypatch.setenv("FULLPASS_NPM_REGISTRY", f"http://127.0.0.1:{free_port()}/")
    files = {
        "project/index.html": "<h1>An app</h1>",
        "user_queries.json": '[{"text": "Make the files."}]',
        "rubric.json": json.dumps({"criteria": [f"There is {word}." for word in WORDS]}),
        "checks.py": "".join(f"def criterion_{n}(page): pass\n" for n in (1, 2, 3)),
    }
    return write_files(tmp_path / "benchmark/cases/one", files).parents[1]


@pytest.fixture
def gradings(monkeypatch):
    """In place of the browser, each criterion is met by a file. It fails while `down` is there."""
    made = []

    def grade(task, app, *_, **__):
        if (task.folder / "down").exists():
            raise BrokenCheck("A check broke.")
        made.append(task.id)
        verdicts = ["PASS" if (app / word).exists() else "FAIL" for word in WORDS]
        findings = (Finding(verdict=each, source="check", reason="why") for each in verdicts)
        criteria = [CriterionGrade(first=finding) for finding in findings]
        return TaskGrade(task_id=task.id, outcome="graded", criteria=criteria)

    monkeypatch.setattr(batch, "grade_task", grade)
    return made


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def solve(benchmark, out, gradings):
    def solve(command, *more, follow_ups=2):
        arguments = ["--harness=command", f"--command={command}", "--model=example", *more]
        call_command("solve", benchmark, f"--out={out}", f"--follow-ups={follow_ups}", *arguments)

    return solve


def graded(benchmark, out, *more):
    call_command("grade", benchmark, out, *more, stdout=(said := io.StringIO()))
    return json.loads(said.getvalue()) if "--json" in more else said.getvalue()


def told(out, turn):
    return (out / f"turns/{turn}/one/told-{turn}").read_text()


def test_each_turn_is_kept_and_the_first_is_the_summary(solve, benchmark, out, gradings):
    solve(STEADY, follow_ups=3)
    assert sorted(each.name for each in (out / "turns").iterdir()) == ["2", "3"]
    assert (out / "one/told-1").read_text() == "Make the files."
    assert not (out / "one/beta").exists()
    summary = graded(benchmark, out, "--json")["summary"]
    turns = summary.pop("turns")
    assert turns[0] == summary
    assert [round(turn["strict"]) for turn in turns] == [33, 67, 100, 100]
    assert [turn["full_pass"] for turn in turns] == [0, 0, 100, 100]
    assert "finishes 0% at once, and 100% after three follow-ups" in graded(benchmark, out)


def test_hidden_criteria_give_only_a_count(solve, out):
    solve(STEADY)
    assert told(out, 2) == (
        "Make the files.\n\nThe task is not finished: 2 of its criteria are not met.\n"
        "Finish it, and keep what already works."
    )
    assert json.loads((out / "run.json").read_text())["feedback"] == "count"


def test_public_criteria_are_named_if_they_failed(solve, benchmark, out):
    (benchmark / "benchmark.toml").write_text('criteria = "public"')
    solve(STEADY)
    assert [word for word in WORDS if word in told(out, 2)] == ["beta", "gamma"]
    assert [word for word in WORDS if word in told(out, 3)] == ["gamma"]


def test_a_benchmark_may_script_its_requests(solve, benchmark, out):
    (benchmark / "cases/one/follow_ups.json").write_text('[{"text": "Now the second."}]')
    solve(STEADY)
    assert told(out, 2) == "Make the files.\n\nNow the second."
    assert not (out / "turns/3").exists()


def test_a_turn_that_breaks_something_is_counted(solve, benchmark, out):
    solve("if [ -e alpha ]; then mv alpha beta; else touch alpha; fi")
    found = graded(benchmark, out, "--json")["follow_ups"]
    assert found == {"feedback": "count", "given": 2, "broke": 1, "added_cost": None}


def test_an_unchanged_turn_is_not_graded_again(solve, benchmark, out, gradings):
    solve("touch alpha")
    assert gradings == ["one"]
    graded(benchmark, out)
    assert gradings == ["one", "one"]


def test_each_turn_has_the_caps_to_itself(solve, benchmark, out):
    (benchmark / "benchmark.toml").write_text("[caps]\nseconds = 3")
    solve(
        f"touch {' '.join(WORDS)}; cat > ~/told; [ $FULLPASS_TURN = 2 ] || sleep 100; cp ~/told ."
    )
    assert "went past its limit" in (out / "turns/2/one/told").read_text()
    turns = graded(benchmark, out, "--json")["summary"]["turns"]
    assert [turn["full_pass"] for turn in turns] == [0, 100, 100]


@pytest.mark.parametrize("more", [[], ["--no-sandbox"]])
def test_a_failure_in_grading_gives_no_message_and_loses_no_turn(solve, benchmark, out, more):
    command = f"{STEADY}; echo $PWD >> ~/seen; cp ~/seen seen; [ -e began ] || date +%N > began"
    (down := benchmark / "cases/one/down").touch()
    with pytest.raises(CommandError, match="Unfinished tasks: 1 of 1"):
        solve(command, *more)
    assert not (out / "one").exists()
    [began] = [file.read_text() for file in out.rglob("began")]
    with pytest.raises(CommandError, match='its follow ups is "2", not "1"'):
        solve(command, follow_ups=1)
    down.unlink()
    solve(command, *more)
    assert (out / "turns/3/one/began").read_text() == (out / "one/began").read_text() == began
    folders = (out / "turns/3/one/seen").read_text().splitlines()
    assert folders == [folders[0]] * 3
    assert list((out / ".solve/turns").iterdir()) == []


def test_a_named_task_is_run_again_and_kept_if_that_fails(solve, benchmark, out, monkeypatch):
    monkeypatch.setenv("WORK", "touch alpha")
    solve("$WORK", "--env=WORK")
    monkeypatch.setenv("WORK", "false")
    with pytest.raises(CommandError, match="Unfinished"):
        solve("$WORK", "--env=WORK", "--task=one")
    assert (out / "turns/3/one/alpha").exists()
    monkeypatch.setenv("WORK", f"touch {' '.join(WORDS)}")
    solve("$WORK", "--env=WORK", "--task=one")
    assert not (out / "turns/2/one").exists()
    assert graded(benchmark, out, "--json")["summary"]["full_pass"] == 100


def test_follow_ups_need_the_criteria(solve, benchmark, out):
    (benchmark / "cases/one/rubric.json").unlink()
    with pytest.raises(CommandError, match="--follow-ups grades each turn"):
        solve("true")
    assert not out.exists()


def test_a_folder_of_repeats_is_graded_run_by_run(solve, benchmark, out, tmp_path):
    solve(STEADY, "--repeats=2", follow_ups=1)
    runs = graded(benchmark, out, "--json", f"--out={tmp_path / 'grades'}")["runs"]
    assert [run["run"] for run in runs] == ["example--command--1", "example--command--2"]
    assert [len(run["summary"]["turns"]) for run in runs] == [2, 2]
    tags = json.loads((tmp_path / "grades/example--command--2/run.json").read_text())
    assert tags["harness"] == "command"
    shutil.rmtree(out / "example--command--2/one")
    with pytest.raises(CommandError, match=r"example--command--2/one: .* is missing"):
        graded(benchmark, out)


def turns_of(folder, command, kept, terms, **options):
    [task], machine = read_benchmark(folder).tasks, GradingOptions.from_environment()
    asked = SolveOptions("", command=command)

    def grade(app, evidence, in_place):
        return grade_task(task, app, evidence, machine, in_place=in_place)

    agent = make_agent("command", "example", asked, [folder], print)
    return take_turns(agent, task, Caps(), kept, terms, grade=grade, should_stop=bool, **options)


def test_another_worker_carries_on_in_a_container_from_a_copy_of_the_turns(tmp_path):
    checks = f'[ "$(cat ~/turns | xargs)" = "1 2" ] && [ ! -e sums.py ]\n{REWARD_BY_STATUS}'
    files = {"tests/test.sh": f"#!/bin/bash\n{checks}", "tests/test_sums.py": None}
    task = write_task(tmp_path / "sums", files | {"solution/solve.sh": None})
    command = (
        "echo $FULLPASS_TURN >> ~/turns; [ $FULLPASS_TURN = 2 ] || rm sums.py; ls /tests > seen"
    )
    terms = Terms(follow_ups=2, scoring=True)

    def die(turn):
        write_tree(read_tree(tmp_path / "first"), tmp_path / "second")
        raise Stopped

    with pytest.raises(Stopped):
        turns_of(task, command, tmp_path / "first", terms, on_turn=die)
    turns = turns_of(task, command, tmp_path / "second", terms)
    assert [encode(turn.grade.verdicts) for turn in turns] == ["F", "P"]
    seen = [e.content.read() for e in read_layer(turns[1].app.layer) if e.path == "/app/seen"]
    assert seen == [b""]


SERVE = "python3 -m http.server 8000 >log 2>&1 &\nuntil curl -s localhost:8000; do sleep 0.1; done"
SERVER_IN_STEPS = {
    "task.toml": 'steps = [{name = "one"}, {name = "two"}]',
    "steps/one/instruction.md": "Wait.",
    "steps/one/solution/solve.sh": "#!/bin/bash\n",
    "steps/two/instruction.md": "Serve.",
    "steps/two/solution/solve.sh": f"#!/bin/bash\n{SERVE}",
    "tests/test.sh": f"#!/bin/bash\ncurl -sf localhost:8000\n{REWARD_BY_STATUS}",
    "tests/test_sums.py": None,
}
# It writes over the file, so that the first pass never finds it emptied.
PLANT = "(while :; do echo 1 1<>/logs/verifier/reward.txt; sleep 0.01; done) >/dev/null 2>&1 &"


@pytest.mark.parametrize(("command", "verdicts"), [(SERVE, "P"), (PLANT, "F")])
def test_a_task_that_needs_a_process_is_graded_in_place_with_no_follow_up(
    tmp_path, command, verdicts
):
    files = {
        "solution/solve.sh": f"#!/bin/bash\n{SERVE}",
        "tests/test.sh": f"#!/bin/bash\ncurl -sf localhost:8000\n{REWARD_BY_STATUS}sleep 1",
        "tests/test_sums.py": None,
    }
    task = write_task(tmp_path / "sums", files)
    [turn] = turns_of(task, command, tmp_path / "kept", Terms(follow_ups=2, scoring=True))
    assert turn.in_place
    assert encode(turn.grade.first_verdicts) == "P"
    assert encode(turn.grade.verdicts) == verdicts
