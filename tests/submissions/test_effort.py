import json

import pytest
from django.urls import reverse

from fullpass_formats.grades.results import TaskGrade
from fullpass_formats.grades.verdicts import Outcome
from leaderboard.models import Grader
from leaderboard.names import aliases
from leaderboard.results import evidence
from leaderboard.results.external_figures import Citation, CitedFigures, publish_cited
from submissions.jobs.settling import conclude
from submissions.regrading import regrades
from submissions.uploads import intake
from tests import factories
from tests.factories import SECRET, run_files, work
from tests.harness_logs import claude_line, claude_session, lines

pytestmark = pytest.mark.django_db(transaction=True)
HOSTILE = "<script>alert(1)</script>"


@pytest.fixture
def capped(tmp_path):
    return factories.benchmark(tmp_path / "capped", toml="[caps]\nturns = 5\nseconds = 600")


def log(turns=2, **options):
    return lines(*claude_session(turns, **options))


def validated(owner, version, logs, effort=None, model="Model A", harness="Claude Code"):
    files = run_files() | {f"logs/{task}.jsonl": text for task, text in logs.items()}
    files["run.json"] = json.dumps({"effort": effort})
    submission = intake.Submission(owner, version, aliases.Tags(model, harness), publish=True)
    run = intake.submit(submission, factories.archive(files))
    work("validation")
    run.refresh_from_db()
    return run


def concluded(run):
    """Skip the browser: every task fails to render."""
    assessment = run.assessment
    assessment.grader, _ = Grader.objects.get_or_create(slug="checks", mode="checks")
    assessment.save()
    run.jobs.all().delete()
    for task in run.version.tasks.all():
        result = evidence.result_from(TaskGrade.zero(task.key, 2, Outcome.BUILD_FAILED, "No."))
        result.assessment, result.task = assessment, task
        result.save()
    conclude(run, assessment)
    return run


def row(client, query=""):
    [only] = client.get(f"/api/v1/benchmarks/demo/leaderboard/{query}").json()["results"]
    return only


def test_tasks_past_a_cap_score_zero_and_say_why_in_a_regrade_too(capped, maintainer, client_of):
    run = validated(maintainer, capped, {"a": log(6), "b": log(7)}, {"c": {"seconds": 601}})
    work()
    regrade = regrades.start(capped, maintainer, run)
    work()
    run.refresh_from_db()
    assert (run.status, run.assessment.grader.slug) == ("graded", "checks")
    for assessment in (run.assessment, regrade.drafts.get()):
        assert (
            list(assessment.results.values_list("outcome", "verdicts")) == [("over_cap", "FF")] * 3
        )
    page = client_of(maintainer).get(reverse("task-result", args=[run.assessment_id, "c"]))
    assert "601 seconds (the cap is 600)" in page.text


@pytest.mark.parametrize(
    ("tag", "logged", "agrees"),
    [
        ("Claude Opus 4.5", "claude-opus-4-5-20251101", True),
        ("opus-4.5", "us.anthropic.claude-opus-4-5-20251101-v1:0", True),
        ("GPT-5.2", "openai/gpt-5.2-2025-12-11", True),
        ("qwen3.8-max-0902", "qwen3.8-max", True),
        ("gpt-5.2", "gpt-52", False),
        ("gpt-5", "gpt-5-mini", False),
        ("Claude Opus 4", "claude-opus-4-5-20251101", False),
    ],
)
def test_a_log_of_another_model_is_flagged(version, submitter, tag, logged, agrees):
    run = validated(submitter, version, dict.fromkeys("ab", log(model=logged)), model=tag)
    assert run.status == "grading"
    assert [warning["code"] for warning in run.warnings] == ([] if agrees else ["model_mismatch"])
    assert run.events.filter(tag="run.flagged").exists() != agrees


def test_a_log_of_another_harness_is_flagged_unless_that_is_an_alias(version, submitter):
    run = validated(submitter, version, {"a": log()}, harness="Other")
    assert '"Claude Code" is named in the log of a' in run.events.get(tag="run.flagged").reason
    run.harness_version.harness.aliases.create(key="claude-code")
    assert validated(submitter, version, {"a": log(3)}, harness="Other").warnings == []


def test_requiring_logs_makes_a_version_that_rejects_runs_without(version, submitter, tmp_path):
    assert factories.benchmark(tmp_path / "same", toml="require_logs = false") == version
    strict = factories.benchmark(tmp_path / "strict", toml="require_logs = true")
    logs = {"a": log(), "b": "no log"}
    errors = validated(submitter, strict, logs).errors
    assert [error["code"] for error in errors] == ["unreadable_log", "missing_log"]
    lenient = validated(submitter, version, logs)
    assert (lenient.status, lenient.warnings[0]["code"]) == ("grading", "unreadable_log")


def test_a_row_pools_its_runs_and_says_what_was_not_known(capped, maintainer, client):
    concluded(validated(maintainer, capped, {"a": log(1), "b": log(2), "c": log(5)}))
    first = row(client)
    assert (first["effort"]["median_turns"], first["effort"]["tokens_per_task"]) == (2, 360)
    assert (first["effort"]["source"], first["effort"]["cost_per_task"]) == ("parsed", None)
    assert not first["caps_unchecked"]
    assert "was not checked" not in client.get(capped.benchmark.get_absolute_url()).text

    run = concluded(validated(maintainer, capped, {"c": log(4)}, {"a": {"cost_usd": 2}}))
    effort = row(client)["effort"]
    assert (effort["median_turns"], effort["seconds_per_task"]) == (3, 30)
    assert (effort["source"], effort["cost_per_task"], effort["attempts"]) == ("mixed", 2, 6)
    assert (effort["execution_share"], effort["output_tokens_per_turn"]) == (100, 5)
    assert (effort["known_for"]["median_turns"], effort["known_for"]["cost_per_task"]) == (4, 1)
    assert row(client)["caps_unchecked"]
    assert not row(client, "?track=Y")["caps_unchecked"]
    assert "was not checked" in client.get(capped.benchmark.get_absolute_url()).text
    assert "from 1 of 3 tasks" in client.get(run.get_absolute_url()).text
    assert client.get(f"/api/v1/runs/{run.id}/").json()["effort"]["median_turns"] == 4
    a, b, c = (t["effort"] for t in client.get(f"/api/v1/runs/{run.id}/tasks/").json()["results"])
    assert (a["source"], a["turns"], b, c["turns"]) == ("declared", None, None, 4)


def test_cited_figures_keep_their_effort_and_are_not_called_unchecked(capped, client):
    figures = [CitedFigures("all", 50, effort={"median_turns": 32})]
    run = publish_cited(capped, aliases.Tags("Example", "Example"), figures, Citation("An example"))
    assert (row(client)["effort"]["median_turns"], row(client)["caps_unchecked"]) == (32, False)
    assert "As quoted from the source." in client.get(run.get_absolute_url()).text


def test_only_the_owner_and_maintainers_read_a_log(version, submitter, maintainer, client_of):
    run = concluded(validated(submitter, version, {"a": log(prompt=HOSTILE)}))
    version.runs.update(visibility="published")
    url = reverse("timeline", args=[run.assessment_id, "a"])
    task_url = reverse("task-result", args=[run.assessment_id, "a"])
    for stranger in (None, factories.user("other")):
        assert client_of(stranger).get(url).status_code == 404
        assert url not in client_of(stranger).get(task_url).text
    assert url in client_of(submitter).get(task_url).text
    page = client_of(submitter).get(url).text
    assert "&lt;script&gt;alert(1)" in page
    assert "command: ls" in page
    assert HOSTILE not in page
    assert SECRET not in page
    assert SECRET in client_of(maintainer).get(url).text


def test_a_long_log_is_paged_and_a_bad_one_says_so(version, submitter, client_of):
    long = log(70, prompt="x" * 5000) + lines(claude_line("user", "The last word."))
    run = concluded(validated(submitter, version, {"a": long, "b": "no log"}))
    a, b, c = (reverse("timeline", args=[run.assessment_id, task]) for task in "abc")
    get = client_of(submitter).get
    assert "1,000 more characters not shown" in get(a).text
    assert 'href="?page=2"' in get(a).text
    assert "The last word." not in get(a).text
    assert "The last word." in get(f"{a}?page=2").text
    assert "This is not a log of" in get(b).text
    absent = [c, *(f"{a}?page={page}" for page in ("3", "0", "x", "9" * 30))]
    assert {get(url).status_code for url in absent} == {404}
