"""A failure counts only if the machine was sound, and a submission has no say in that."""

import os
import time
from contextlib import ExitStack
from itertools import count

import pytest

from fullpass_formats.benchmarks.benchmark_folder import read_task
from fullpass_formats.grades.verdicts import encode
from grading.faults import BrowserFailed, MachineUnsound
from grading.options import GradingOptions
from grading.pipeline import grade_task
from grading.sandbox import monitor
from grading.sandbox.bubblewrap import Command
from grading.sandbox.execution import run
from grading.sandbox.monitor import MOST_WAIT_SECONDS, Monitor
from grading.sandbox.soundness import MOST_REPEATS, on_sound_machine, spoil_attempt
from tests.factories import write_files
from tests.grading.trouble import SHELF, TIGHT_TASK, busy_machine, kill_sandbox_of, killing

# Its children are reaped by the kernel, which then counts their time towards nobody.
HIDDEN_LOAD = """perl -e '$SIG{CHLD} = "IGNORE"; alarm 2; fork for 1..2;
while (1) { if (!fork) { $n++ while $n < 3e5; exit } select undef, undef, undef, 0.01 }'"""


def attempts_at(sandbox, script):
    made = []

    def attempt():
        made.append(run(sandbox, Command(["sh", "-c", script], sandbox.new_folder()), 60))
        return made[-1]

    on_sound_machine(attempt, lambda done: not done.ok)
    return made


def play(monkeypatch, story):
    """Capitals are attempts on a sound machine: P passes, and F fails. Returns those made."""
    kills, made = [0], []
    monkeypatch.setattr(monitor, "_out_of_memory_kills", lambda: kills[0])

    def attempt():
        made.append(story[len(made)])
        kills[0] += made[-1].islower()
        return made[-1]

    assert on_sound_machine(attempt, lambda letter: letter in "Ff") == made[-1]
    return "".join(made)


@pytest.mark.parametrize("story", ["P", "p", "F", "fF", "fPP", "fPF", "fpfF", "fffPP"])
def test_attempts_end_at_a_sound_failure_or_at_enough_passes(monkeypatch, story):
    assert play(monkeypatch, story + "PPP") == story


def test_failures_that_are_all_spoiled_give_no_verdict(monkeypatch):
    with pytest.raises(MachineUnsound, match="out of memory"):
        play(monkeypatch, "f" * (MOST_REPEATS + 1))


def test_spoiled_attempt_is_discarded_whatever_its_result():
    numbers = count(1)

    def attempt():
        next(numbers)
        spoil_attempt(BrowserFailed("It died."))

    with pytest.raises(BrowserFailed):
        on_sound_machine(attempt, lambda _: False)
    assert next(numbers) == MOST_REPEATS + 2


@pytest.mark.parametrize(
    "script", ["echo Killed SIGKILL Timeout ECONNREFUSED; exit 137", "kill -9 $$", "kill -9 0"]
)
def test_nothing_that_a_command_says_or_does_to_itself_buys_an_attempt(
    sandbox, monkeypatch, script
):
    # Other tests pass their containers' memory limits.
    monkeypatch.setattr(monitor, "_out_of_memory_kills", lambda: 0)
    assert len(attempts_at(sandbox, script)) == 1


def test_sandbox_that_is_killed_from_outside_is_run_again(sandbox):
    with killing(lambda command: command.startswith("sleep 1.61"), kill=kill_sandbox_of):
        made = attempts_at(sandbox, "sleep 1.61")
    assert [done.ok for done in made] == [False, True, True]


@pytest.mark.slow
def test_load_that_a_command_hides_is_not_put_down_to_others(sandbox, monkeypatch):
    """This needs a machine on which nothing else runs."""
    monkeypatch.setattr(monitor, "MOST_WAIT_SECONDS", MOST_WAIT_SECONDS)
    assert len(attempts_at(sandbox, f"{HIDDEN_LOAD}; exit 1")) == 1


@pytest.mark.parametrize(("others_are_busy", "starved"), [(True, True), (False, False)])
def test_waits_count_only_while_others_use_the_cores(
    sandbox, monkeypatch, others_are_busy, starved
):
    monkeypatch.setattr(monitor, "MOST_WAIT_SECONDS", MOST_WAIT_SECONDS)
    monkeypatch.setattr(monitor, "_is_busy", lambda *_: others_are_busy)
    crowd = f"for _ in $(seq {4 * os.cpu_count()}); do while :; do :; done & done; wait"
    with Monitor() as watched:
        run(sandbox, Command(["sh", "-c", crowd], sandbox.new_folder()), 1.5)
    assert watched.was_starved is starved


def test_machine_that_stood_still_was_not_sound(monkeypatch):
    clock = time.monotonic
    with Monitor() as watched:
        monkeypatch.setattr(time, "monotonic", lambda: clock() + 60)
    assert "stood still" in watched.trouble


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can take a core from others.")
@pytest.mark.parametrize(
    ("answer", "verdict"), [(1, "P"), pytest.param(2, "F", marks=pytest.mark.slow)]
)
def test_runners_own_timeout_changes_no_verdict_on_a_busy_machine(tmp_path, answer, verdict):
    task = read_task(write_files(tmp_path / "tight", TIGHT_TASK))
    app = write_files(tmp_path / "app", {"shelf.py": SHELF.format(answer)})
    with ExitStack() as stack:

        def on_stage(stage):
            if stage == "testing":
                stack.enter_context(busy_machine(processes_per_core=3, seconds=30))

        grade = grade_task(task, app, tmp_path / "evidence", GradingOptions(), on_stage)
    assert encode(grade.verdicts) == verdict
