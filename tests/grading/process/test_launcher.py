"""Each task gets a process of its own, forked from one that has done the imports."""

import pytest

from fullpass_formats.grades.verdicts import Outcome, encode
from grading.faults import BrokenCheck, PlatformFault
from tests.grading.trouble import kill_matching

REPORTING = """
    import json, os
    inherited = getattr(json, "left_behind", None)
    json.left_behind = "by an earlier task"
    raise RuntimeError(f"{inherited} {os.environ['HOME']}")
"""


@pytest.mark.long
def test_a_task_inherits_nothing_from_the_last_and_gets_the_current_environment(bench, monkeypatch):
    for home in ("/first", "/second"):
        monkeypatch.setenv("HOME", home)
        with pytest.raises(BrokenCheck) as raised:
            bench.grade(REPORTING)
        assert f"RuntimeError: None {home}" in raised.value.detail


@pytest.mark.long
def test_a_killed_fork_server_is_replaced(bench):
    assert bench.grade().outcome == Outcome.BUILD_FAILED
    assert kill_matching(lambda command: "grading.process.fork_server" in command)
    assert encode(bench.grade().verdicts) == "F"


@pytest.mark.long
def test_a_child_that_dies_is_our_fault(bench, leftovers):
    with pytest.raises(PlatformFault, match="process died") as raised:
        bench.grade("import os\nos.write(2, b'last words')\nos._exit(1)")
    assert "last words" in raised.value.detail
    assert leftovers() == []
