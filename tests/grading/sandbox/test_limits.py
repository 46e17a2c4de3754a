"""Whatever runs too long or too large is ended, and nothing is left behind."""

import subprocess
import sys
import tempfile
import time

import pytest

from fullpass_formats.grades.verdicts import Outcome, encode
from grading.faults import BrokenCheck, Stopped, TaskDeadline
from grading.sandbox.bubblewrap import Command, Sandbox, SandboxLimits
from grading.sandbox.execution import KEPT_OUTPUT_BYTES, run

MIB = 2**20
ENDLESS_BUILD = "setsid sleep 600 & sleep 600"
# Room for starting up on a busy machine, and far below the defaults that the tests override.
SLACK_SECONDS = 60


def test_endless_build_scores_zero(bench, leftovers):
    bench.submit_build(ENDLESS_BUILD)
    grade = bench.grade(build_seconds=3)
    assert (grade.outcome, encode(grade.verdicts)) == (Outcome.BUILD_FAILED, "F")
    assert "within 3 seconds" in grade.message
    assert grade.seconds_by_stage["building"] < 3 + SLACK_SECONDS
    assert leftovers() == []


def test_endless_page_scores_zero(bench, leftovers):
    bench.submit({"index.html": "<script>onload = () => setTimeout(() => { for (;;); })</script>"})
    grade = bench.grade(page_seconds=3)
    assert (grade.outcome, encode(grade.verdicts)) == (Outcome.APP_TIMEOUT, "F")
    assert "within 3 seconds" in grade.message
    assert grade.seconds_by_stage["browsing"] < 3 + SLACK_SECONDS
    assert leftovers() == []


def test_page_that_hangs_on_other_data_loses_that_criterion_alone(bench):
    bench.submit({"index.html": "<script src=data.js></script>", "data.js": ""})
    bench.write(bench.folder, {"flip/data.js": "window.total = () => { for (;;); }"})
    grade = bench.grade(
        """
        def criterion_1(page): pass
        def refute_1(page): page.evaluate("total()")
        def criterion_2(page): pass
        def refute_2(page): pass
        """,
        page_seconds=15,
    )
    assert (grade.outcome, encode(grade.verdicts)) == (Outcome.GRADED, "FP")
    assert "did not respond" in grade.criteria[0].refutation.reason


def test_endless_check_is_our_fault(bench, leftovers):
    bench.submit({"index.html": "Hello"})
    with pytest.raises(TaskDeadline):
        bench.grade("import time\ndef criterion_1(page): time.sleep(600)", task_seconds=5)
    assert leftovers() == []


def test_slow_check_is_not_blamed_on_the_page(bench):
    bench.submit({"index.html": "Hello"})
    with pytest.raises(BrokenCheck) as raised:
        bench.grade("import time\ndef criterion_1(page): time.sleep(600)", page_seconds=6)
    assert "used up the time" in raised.value.detail


def test_stopping_ends_everything(bench, leftovers):
    bench.submit_build(ENDLESS_BUILD)
    stages = []
    with pytest.raises(Stopped):
        bench.grade(on_stage=stages.append, should_stop=lambda: bool(stages))
    assert leftovers() == []


def test_killing_the_caller_ends_everything(bench, leftovers):
    bench.submit({"index.html": "Hello"})
    task = bench.task("import time\ndef criterion_1(page): time.sleep(600)")
    script = f"""
import sys, tempfile
from pathlib import PosixPath
from grading.pipeline import GradingOptions, Task, grade_task
from fullpass_formats.benchmarks.tasks import Caps
assert not {{"playwright", "django"}} & set(sys.modules)
tempfile.tempdir = {tempfile.gettempdir()!r}
grade_task({task!r}, {bench.app!r}, {bench.evidence!r}, GradingOptions(page_seconds=120), print)
"""
    with subprocess.Popen([sys.executable, "-uc", script], stdout=subprocess.PIPE) as caller:
        assert b"checking\n" in caller.stdout
        assert len(leftovers()) > 5
        caller.kill()
    give_up = time.monotonic() + SLACK_SECONDS
    while leftovers() and time.monotonic() < give_up:
        time.sleep(0.1)
    assert leftovers() == []


def run_limited(sandbox, script, **limits):
    limited = Sandbox(sandbox.scratch, limits=SandboxLimits(**limits))
    return run(limited, Command(["bash", "-c", script], limited.new_folder()), 60)


def test_disk_is_limited_over_all_files(sandbox):
    script = "for name in a b c; do head -c 1000000 /dev/urandom > $name; done; sleep 600"
    assert run_limited(sandbox, script, disk_bytes=2 * MIB).exceeded == "disk"


def test_memory_is_limited_over_all_processes(sandbox):
    script = "for _ in {1..6}; do dd if=/dev/urandom bs=8M count=1 | sleep 600 & done; wait"
    assert run_limited(sandbox, script, memory_bytes=24 * MIB).exceeded == "memory"


def test_processes_are_limited(sandbox):
    script = "exec sh -c 'for _ in $(seq 30); do sleep 600 & done'"
    assert run_limited(sandbox, script).ok
    assert not run_limited(sandbox, script, processes=10).ok


def test_only_the_end_of_long_output_is_kept(sandbox):
    result = run_limited(sandbox, "head -c 5000000 /dev/zero; echo the end")
    assert result.output.endswith("the end\n")
    assert len(result.output) < KEPT_OUTPUT_BYTES + 100
