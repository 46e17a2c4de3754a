"""The names in `grading.api` keep the arguments and fields that they were released with."""

import inspect

import pytest

from grading.api import (
    Benchmark,
    GradingOptions,
    Outcome,
    PlatformFault,
    Task,
    TaskGrade,
    Verdict,
    grade_task,
    read_benchmark,
    read_task,
    report,
)
from tests import factories

# As in a signature: those after "*" are given by name, and "=" marks one with a default.
ARGUMENTS = {
    grade_task: "task app evidence options on_stage= should_stop= on_usage= on_checkpoint= "
    "on_answer=",
    read_benchmark: "folder",
    read_task: "case_folder * allow_draft=",
    report: "verdicts_by_task",
    PlatformFault: "message detail=",
    GradingOptions: "sandbox= install_seconds= build_seconds= page_seconds= task_seconds= "
    "npm_registry= chromium= judging= use_checks= cdn= build_cache= build_cache_mib=",
    GradingOptions.from_environment: "environ=",
    Task: "id folder request criteria checked= track= labels= caps= requires_log=",
    Benchmark: "name tasks description= version= criteria_public= caps= require_logs= caveats= "
    "has_settings= track_names= funnel=",
    TaskGrade: "* format= task_id outcome message= criteria observations= seconds_by_stage= "
    "grader= tokens_by_stage= replies= unreadable_replies= not_shown= addresses_judge= "
    "attribution=",
    TaskGrade.zero: "task_id criteria outcome message",
}
by_name = pytest.mark.parametrize("called", ARGUMENTS, ids=lambda called: called.__name__)


def names_in(text):
    return text.replace("=", "").replace("*", "").split()


@by_name
def test_arguments_are_taken_in_their_released_order(called):
    in_order = names_in(ARGUMENTS[called].partition("*")[0])
    assert list(inspect.signature(called).bind_partial(*in_order).arguments) == in_order


@by_name
def test_arguments_are_taken_by_name(called):
    assert inspect.signature(called).parameters.keys() >= set(names_in(ARGUMENTS[called]))


@by_name
def test_no_further_argument_is_required(called):
    parameters = inspect.signature(called).parameters.values()
    required = {each.name for each in parameters if each.default is each.empty}
    assert required <= set(ARGUMENTS[called].split())


def test_the_values_of_verdicts_and_outcomes():
    assert [verdict.value for verdict in Verdict] == ["PASS", "PARTIAL", "FAIL"]
    for value in ("graded", "missing", "build_failed", "app_timeout", "over_cap", "errored"):
        assert Outcome[value.upper()] == value


def test_a_fault_has_its_code_and_detail():
    fault = PlatformFault("Shown to all.", detail="For maintainers.")
    assert str(fault) == "Shown to all."
    assert fault.detail == "For maintainers."
    assert fault.code == "platform_fault"
    assert fault.transient is True


@pytest.mark.long
def test_a_script_written_for_the_first_release(tmp_path):
    benchmark = read_benchmark(factories.benchmark_folder(tmp_path / "demo", {"a": "X"}))
    task = read_task(benchmark.tasks[0].folder)
    assert task.starting_app == task.folder / "project"
    assert task.checks_file == task.folder / "checks.py"
    assert task.flip == task.folder / "flip"
    assert task.checked == {1, 2}

    app = factories.write_files(tmp_path / "run", factories.run_files(["a"], "one")) / "a"
    stages = []
    grade = grade_task(task, app, tmp_path / "evidence", GradingOptions(), stages.append)
    assert grade.outcome is Outcome.GRADED
    assert grade.first_verdicts == grade.verdicts == [Verdict.PASS, Verdict.FAIL]
    assert grade.criteria[0].first.source == "check"
    assert "checking" in stages
    assert (tmp_path / "evidence" / grade.observations[0].file).is_file()
    assert TaskGrade.model_validate_json(grade.model_dump_json()) == grade
    assert report({task.id: grade.verdicts})["summary"] == {
        "task_count": 1,
        "criterion_count": 2,
        "strict": 50,
        "graded": 50,
        "full_pass": 0,
    }
