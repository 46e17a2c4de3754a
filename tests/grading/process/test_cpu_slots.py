"""Taking turns at the cores."""

import pytest

from grading.faults import Stopped
from grading.process.launcher import Cores, CpuSlot
from grading.sandbox.monitor import core_count


def test_cores_go_to_those_who_came_first():
    cores = Cores(2)
    assert [cores.wait(name, 0) for name in "abcd"] == [True, True, False, False]
    cores.leave("a")
    assert [cores.wait(name, 0) for name in "dca"] == [False, True, False]


def test_a_task_can_be_stopped_while_it_waits_and_leaves_the_line():
    cores = Cores(1)
    with CpuSlot(cores, None), pytest.raises(Stopped), CpuSlot(cores, lambda: True):
        pytest.fail("The only core was taken.")
    assert cores.wait("next", 0)


def test_a_containers_quota_counts(tmp_path):
    quota = tmp_path / "cpu.max"
    quota.write_text("50000 100000\n")
    assert core_count(quota) == 1
    quota.write_text("max 100000\n")
    assert core_count(quota) == core_count(tmp_path / "absent")
