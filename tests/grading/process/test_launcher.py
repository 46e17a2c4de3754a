"""Each task gets a process of its own, forked from one that has done the imports."""

import os
import signal

import pytest

from fullpass_formats.grades.verdicts import Outcome, encode
from grading.environments.installers.chromium import find_chromium
from grading.faults import BrowserUnavailable, PlatformFault
from grading.options import GradingOptions
from tests.grading.trouble import kill_matching, own_processes


@pytest.mark.long
def test_a_task_gets_the_current_environment(bench, monkeypatch, tmp_path):
    bench.submit({"index.html": "Hello"})
    (tmp_path / "own-browser").symlink_to(find_chromium(GradingOptions()))
    with pytest.raises(BrowserUnavailable):
        bench.grade(chromium="own-browser")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{tmp_path}")
    assert encode(bench.grade(chromium="own-browser").verdicts) == "P"


@pytest.mark.long
def test_a_killed_fork_server_is_replaced(bench):
    assert bench.grade().outcome == Outcome.BUILD_FAILED
    assert kill_matching(lambda command: "grading.process.fork_server" in command)
    assert encode(bench.grade().verdicts) == "F"


@pytest.mark.long
def test_a_child_that_dies_is_our_fault(bench, leftovers):
    bench.submit({"index.html": "Hello"})

    def kill_the_grader(stage):
        forks = [pid for pid, command in own_processes().items() if "fork_server" in command]
        os.kill(forks[-1], signal.SIGKILL)

    with pytest.raises(PlatformFault, match="process died"):
        bench.grade(on_stage=kill_the_grader)
    assert leftovers() == []
