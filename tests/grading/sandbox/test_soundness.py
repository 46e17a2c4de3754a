"""Time limits leave out waits for a core, and a doubtful failure has to recur."""

import os
import signal
import time

import pytest

from grading.faults import MachineUnsound
from grading.sandbox import soundness
from grading.sandbox.bubblewrap import Command
from grading.sandbox.clock import FairClock
from grading.sandbox.execution import run
from grading.sandbox.soundness import Doubt, confirmed
from tests.grading.trouble import busy_machine, killing

# Asking for the time is a system call, so a large share of this work is the kernel's.
WORK = "perl -e '1 while (times)[0] + (times)[1] < {seconds}'"
HALF_A_SECOND_OF_WORK = WORK.format(seconds=0.5)
MANY_SHORT_PROCESSES = f"for _ in $(seq 20); do {WORK.format(seconds=0.02)}; done"


def run_script(sandbox, script, seconds):
    return run(sandbox, Command(["sh", "-c", script], sandbox.new_folder()), seconds)


@pytest.mark.slow
@pytest.mark.parametrize("script", [HALF_A_SECOND_OF_WORK, MANY_SHORT_PROCESSES])
def test_waiting_for_a_core_does_not_count(sandbox, script):
    with busy_machine(processes_per_core=8):
        result = run_script(sandbox, script, seconds=2)
    assert result.ok
    assert result.span.wall > 2


@pytest.mark.slow
def test_work_of_a_process_that_has_ended_counts_once(sandbox):
    script = f"for _ in $(seq 15); do {WORK.format(seconds=0.1)}; done"
    with busy_machine(processes_per_core=8):
        result = run_script(sandbox, script, seconds=60)
    assert 1.3 < result.span.counted < 2.3


@pytest.mark.slow
@pytest.mark.parametrize(
    "script",
    [
        "sleep 600",
        "while :; do :; done",
        "for _ in $(seq 40); do while :; do :; done & done; wait",
        "chrt --idle 0 sh -c 'while :; do :; done'",
    ],
)
def test_program_that_hangs_or_starves_itself_runs_out_of_time_on_a_busy_machine(sandbox, script):
    with busy_machine(processes_per_core=2):
        result = run_script(sandbox, script, seconds=1)
    assert result.exceeded == "time"
    assert result.doubt is None


def test_time_in_which_the_grader_stood_still_does_not_count():
    clock = FairClock(os.getpid())
    time.sleep(1.5)
    assert clock.elapsed().lost > 0.9


@pytest.mark.parametrize("script", ["exec sleep 61.5", "sleep 61.5; exit 1"])
def test_command_killed_from_outside_is_in_doubt(sandbox, script):
    with killing(lambda command: command.startswith("sleep 61.5"), signal.SIGKILL):
        assert run_script(sandbox, script, seconds=60).doubt is Doubt.KILLED


def test_ordinary_failure_is_not_in_doubt(sandbox):
    assert run_script(sandbox, "exit 1", seconds=60).doubt is None


@pytest.mark.parametrize(
    ("doubts", "attempts"),
    [
        ([None], 1),
        ([Doubt.KILLED, Doubt.KILLED, None], 3),
        ([Doubt.KILLED] * 9, 3),
        ([Doubt.UNSURE] * 9, 2),
        ([Doubt.KILLED, Doubt.UNSURE, Doubt.STARVED, Doubt.KILLED, Doubt.KILLED], 5),
    ],
)
def test_attempts_end_when_a_result_is_sure_or_has_recurred(doubts, attempts):
    results = enumerate(doubts, 1)
    number, _ = confirmed(lambda: next(results), lambda result: result[1])
    assert number == attempts


def test_kills_that_recur_for_lack_of_memory_are_our_fault(monkeypatch):
    counts = iter(range(100))
    monkeypatch.setattr(soundness, "out_of_memory_kills", lambda: next(counts))
    with pytest.raises(MachineUnsound, match="out of memory"):
        confirmed(lambda: None, lambda _: Doubt.KILLED)


def test_starvation_that_recurs_stands_only_if_the_machine_has_time_for_others(monkeypatch):
    monkeypatch.setattr(soundness, "share_of_a_core", lambda: 0.9)
    assert confirmed(lambda: "timeout", lambda _: Doubt.STARVED) == "timeout"
    monkeypatch.setattr(soundness, "share_of_a_core", lambda: 0.02)
    with pytest.raises(MachineUnsound, match="too busy"):
        confirmed(lambda: "timeout", lambda _: Doubt.STARVED)


def test_a_failure_that_recurs_on_a_starved_machine_does_not_stand(monkeypatch):
    monkeypatch.setattr(soundness, "share_of_a_core", lambda: 0.12)
    with pytest.raises(MachineUnsound, match="too busy"):
        confirmed(lambda: "failed", lambda _: Doubt.SLOWED)
    monkeypatch.setattr(soundness, "share_of_a_core", lambda: 0.9)
    assert confirmed(lambda: "failed", lambda _: Doubt.SLOWED) == "failed"
