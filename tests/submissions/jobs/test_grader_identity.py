"""Which settings make another grader, and so another board."""

import pytest

from grading.faults import GraderChanged
from grading.options import GradingOptions
from leaderboard.models import Criterion, Grader
from submissions.jobs.judges import bind_grader, grader_for
from submissions.models import Job
from tests.factories import graded_run
from tests.migrating import run_data_migration

JUDGE = {"FULLPASS_JUDGE_MODEL": "openai:GPT-5.5"}
RELEASED_PROMPTS = {
    "agent": "a3e1018a43f924a6b3c07603d69c52b55e5e2d040d7c1e5e873c712fba9e1003",
    "evidence": "6f3b5453f0f8f09096679de046dfb91df69cbe97cf3f7f5fd650b52fae1401b7",
}


def options(**environment):
    return GradingOptions.from_environment(
        {"FULLPASS_NPM_REGISTRY": "http://127.0.0.1:9", **environment}
    )


@pytest.fixture
def judged(version):
    Criterion.objects.update(has_check=False)
    return version


@pytest.mark.parametrize(
    ("environment", "stored"),
    [
        ({}, {}),
        ({"FULLPASS_JUDGE_STEPS": "2"}, {"settings": {"steps": 2}}),
        ({"FULLPASS_REFUTER_IMAGES": "0"}, {"settings": {"refuter_images": "off"}}),
        ({"FULLPASS_JUDGE_MODE": "evidence"}, {"mode": "evidence"}),
    ],
)
def test_a_grader_of_an_earlier_release_keeps_its_slug_and_grades_on(judged, environment, stored):
    """This also fails if a default changes, or a prompt, a note or a tool's description."""
    model, mode = "openai:GPT-5.5", stored.get("mode", "agent")
    fields = {"judge_model": model, "refuter_model": model, "prompt_digest": RELEASED_PROMPTS[mode]}
    Grader.objects.create(slug="gpt-5.5-7ee7b558", **{"mode": mode, **fields, **stored})
    run_data_migration("leaderboard", "0011_whole_grader_settings")
    assert grader_for(judged, options(**JUDGE, **environment)).slug == "gpt-5.5-7ee7b558"


def test_a_new_default_makes_another_grader(version, monkeypatch):
    earlier = grader_for(version, options())
    monkeypatch.setattr(GradingOptions, "page_seconds", 45)
    later = grader_for(version, options(FULLPASS_PAGE_SECONDS="45"))
    assert later != earlier
    assert str(later) == "Tests and checks"
    assert str(earlier) == "Tests and checks (page seconds 30)"
    assert grader_for(version, options(FULLPASS_PAGE_SECONDS="30")).slug == "checks"


@pytest.mark.parametrize(
    ("variable", "value", "words"),
    [
        ("FULLPASS_JUDGE_STEPS", "2", "steps 2"),
        ("FULLPASS_JUDGE_CONTEXT_CHARACTERS", "4000", "context characters 4,000"),
        ("FULLPASS_JUDGE_OUTPUT_TOKENS", "500", "judge output tokens 500"),
        ("FULLPASS_JUDGE_EFFORT", "Low", "judge effort low, refuter effort low"),
        ("FULLPASS_REFUTER_EFFORT", "high", "refuter effort high"),
        ("FULLPASS_TRANSCRIBER_MODEL", "whisper-1", "transcriber whisper-1"),
        ("FULLPASS_REFUTER_IMAGES", "0", "refuter images off"),
        ("FULLPASS_PAGE_SECONDS", "2.5", "page seconds 2.5"),
        ("FULLPASS_BUILD_SECONDS", "600", "build seconds 600"),
    ],
)
def test_a_setting_that_changes_verdicts_makes_another_grader(judged, variable, value, words):
    grader = grader_for(judged, options(**JUDGE, **{variable: value}))
    grader.refresh_from_db()
    assert grader != grader_for(judged, options(**JUDGE))
    assert words in str(grader)
    assert grader.identity.digest.startswith(grader.slug[-8:])


@pytest.mark.parametrize(
    "settings",
    [
        {"FULLPASS_JUDGE_STEPS": "40", "FULLPASS_PAGE_SECONDS": "30"},
        {"FULLPASS_JUDGE_URL": "http://127.0.0.1:9", "FULLPASS_JUDGE_KEY": "another"},
        {"FULLPASS_JUDGE_BUDGET_TOKENS": "5", "FULLPASS_JUDGE_CALL_SECONDS": "5"},
        {"FULLPASS_TASK_SECONDS": "9000"},
    ],
)
def test_other_settings_do_not(judged, settings):
    assert grader_for(judged, options(**JUDGE, **settings)) == grader_for(judged, options(**JUDGE))


def test_checks_depend_on_time_limits_and_on_no_judge(version):
    assert grader_for(version, options(**JUDGE, FULLPASS_JUDGE_STEPS="2")).slug == "checks"
    hurried = grader_for(version, options(FULLPASS_PAGE_SECONDS="1"))
    assert hurried.slug.startswith("checks-")
    assert str(hurried) == "Tests and checks (page seconds 1)"


def test_one_run_is_not_checked_under_two_time_limits(version, submitter):
    run = graded_run(version, submitter)
    job = Job(run=run, assessment=run.assessment)
    with pytest.raises(GraderChanged):
        bind_grader(job, run.assessment, options(FULLPASS_PAGE_SECONDS="1"))
