"""Which settings make another grader, and so another board."""

import pytest

from grading.faults import GraderChanged
from grading.options import GradingOptions
from leaderboard.models import Criterion
from submissions.jobs.judges import bind_grader, grader_for
from submissions.models import Job
from tests.factories import graded_run

JUDGE = {"FULLPASS_JUDGE_MODEL": "openai:GPT-5.5"}
RELEASED_SLUG = "gpt-5.5-7ee7b558"


def options(**environment):
    return GradingOptions.from_environment(
        {"FULLPASS_NPM_REGISTRY": "http://127.0.0.1:9", **environment}
    )


@pytest.fixture
def judged(version):
    Criterion.objects.update(has_check=False)
    return version


@pytest.mark.parametrize(
    ("settings", "slug"),
    [
        ({}, RELEASED_SLUG),
        ({"FULLPASS_JUDGE_MODE": "evidence"}, "gpt-5.5-46c7dca9"),
        ({"FULLPASS_JUDGE_IMAGES": "0"}, "gpt-5.5-6d7d3e39"),
        ({"FULLPASS_REFUTER_MODEL": "anthropic:claude-opus-5"}, "gpt-5.5-b3a84d50"),
    ],
)
def test_a_grader_keeps_the_slug_that_the_first_release_gave_it(judged, settings, slug):
    """This also fails if a prompt, a note or a tool's description is reworded."""
    assert grader_for(judged, options(**JUDGE, **settings)).slug == slug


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
    assert grader.slug != RELEASED_SLUG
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
    assert grader_for(judged, options(**JUDGE, **settings)).slug == RELEASED_SLUG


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
