"""Starting a launch, by form and API, and what can be done to it. No agent runs here."""

import re
import uuid

import pytest

from fullpass.accounts import people, teams
from fullpass_formats.problems import InvalidInput
from leaderboard import blobs
from leaderboard.benchmarks.loading import add_benchmark
from leaderboard.models import BenchmarkVersion, Entry, Run, Solution
from submissions import quotas
from submissions.launches import budgets, launching
from submissions.launches.configuration import read_configuration
from submissions.models import Job, Launch
from submissions.regrading import carry_over
from tests import factories
from tests.containers import write_files, write_layer
from tests.submissions.launches.offers import ASKED, OFFER, finish, launch, runs_of

pytestmark = pytest.mark.usefixtures("configure")


def post(user, path="", token_of=None, **fields):
    client = factories.api_client(user, token_of)
    return client.post(f"/api/v1/launches/{path}", fields, content_type="application/json")


def codes(reply):
    return [error["code"] for error in reply.json()["errors"]]


def rows():
    return Entry.objects.filter(task_set__key="all", retired_at=None)


@pytest.fixture
def funded(submitter, maintainer):
    budgets.set_allowance(submitter, 25, maintainer)
    return submitter


def test_a_launch_has_a_run_for_each_model_harness_and_repeat(version, maintainer):
    grid = {"models": ["small", "large"], "harnesses": ["codex", "opencode"], "repeats": 2}
    reply = post(maintainer, **ASKED | grid)
    assert reply.status_code == 202
    assert len({(r["model"], r["harness"], r["repeat"]) for r in reply.json()["runs"]}) == 8
    assert (reply.json()["state"], reply.json()["tasks"]) == ("running", 24)
    assert all(run.run_by_site for run in Run.objects.all())
    assert len({str(run.conditions["limits"]) for run in Run.objects.all()}) == 1
    assert Run.objects.filter(model__name="large").first().settings["effort"] == "high"
    assert list(Job.objects.order_by("id").values_list("task__key", flat=True)[:8]) == ["a"] * 8
    queues = set(Job.objects.values_list("queue", flat=True))
    assert queues == {"agents_codex_0-177-3_acme", "agents_opencode_1-19-5_acme"}


def test_a_repeated_request_starts_one_launch(version, maintainer):
    asked = ASKED | {"key": str(uuid.uuid4())}
    assert post(maintainer, **asked).json()["id"] == post(maintainer, **asked).json()["id"]
    assert Launch.objects.count() == 1


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        ({"harnesses": ["codex", "claude-code"]}, "unusable_pair", "It calls the Messages API"),
        ({"models": ["huge"]}, "not_offered", "It has: small, large"),
        ({"harnesses": ["rm -rf /"]}, "not_offered", "It has: codex"),
        ({"models": []}, "empty", "at least one model"),
        ({"budget": "NaN"}, "invalid", "US dollars"),
        ({"budget": 0}, "min_value", "US dollars"),
        ({"repeats": 21}, "max_value", "from 1 to 20"),
        ({"team": "others"}, "unknown_team", "no team"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_starts(
    version, maintainer, change, code, words
):
    reply = post(maintainer, **ASKED | change)
    assert codes(reply) == [code]
    assert words in reply.json()["errors"][0]["message"]
    assert not Run.objects.exists()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('key_variable = "ACME_KEY"', 'key = "sk-abc123"', '"key" is not a known key'),
        ('"ACME_KEY"', '"sk-abc123"', "should name a variable"),
        ("127.0.0.1", "me:sk-abc123@127.0.0.1", '"url"'),
        ("models.small.price = { input = 1, output = 10 }", "models.small = {}", "no list price"),
        ("models.small.", 'models."openai/Large".', "for one model"),
        ('"0.177.3"', '"^0.177"', "an exact one"),
        ("codex.version", "aider.version", "needs a command"),
        ("[harnesses]", "[harnesses", "not valid TOML"),
    ],
)
def test_a_mistake_in_the_configuration_is_named_and_no_key_is_quoted(configure, old, new, words):
    configure(OFFER.replace(old, new))
    with pytest.raises(InvalidInput, match=words) as refusal:
        read_configuration()
    assert "sk-abc123" not in str(refusal.value)


def test_a_model_with_a_list_price_needs_none(configure):
    configure(
        OFFER.replace("models.small.price = { input = 1, output = 10 }", "models.gpt-4o = {}")
    )
    assert read_configuration().models["gpt-4o"].price is None


def test_only_a_person_with_a_budget_may_launch(version, submitter, maintainer, client_of):
    assert post(submitter, **ASKED).status_code == 403
    assert post(submitter, "estimate/", **ASKED).status_code == 403
    assert factories.api_client(submitter).get("/api/v1/launches/options/").status_code == 403
    assert client_of(submitter).post("/launches/new/", ASKED).status_code == 403
    client_of(maintainer).post(f"/maintain/allowances/{submitter.id}/", {"amount": "10"})
    assert post(submitter, **ASKED).status_code == 202


def test_a_launch_holds_its_budget_until_it_ends(version, funded):
    first = launch(funded, version, budget=20)
    assert codes(post(funded, **ASKED)) == ["allowance_spent"]
    assert codes(post(funded, f"{first.id}/resume/", budget=26)) == ["allowance_spent"]
    assert codes(post(funded, f"{first.id}/resume/", budget=19)) == ["budget_lowered"]
    Launch.objects.update(charged=3)
    assert post(funded, f"{first.id}/cancel/").json()["state"] == "cancelled"
    assert budgets.allowance_left(funded) == 22


def test_a_launch_neither_meets_the_run_quota_nor_uses_it(version, funded, settings):
    settings.DAILY_RUNS = 1
    assert len(runs_of(launch(funded, version, repeats=3))) == 3
    assert quotas.quota_of(funded, version.benchmark).remaining == 1


def test_a_teams_launch_is_its_members_but_the_money_is_its_starters(version, funded):
    colleague = factories.user("colleague")
    team = factories.team("crew", funded, colleague)
    started = post(funded, **ASKED | {"team": "crew"}).json()
    assert Run.objects.get().owner == team
    assert post(colleague, f"{started['id']}/resume/", budget=11).status_code == 403
    assert post(colleague, f"{started['id']}/cancel/").status_code == 200


@pytest.mark.parametrize(
    ("code", "is_resumed"),
    [("provider_unavailable", True), ("agent_failed", False), ("node_too_old", False)],
)
def test_resume_gives_no_further_chance_where_the_agent_may_be_the_cause(
    version, funded, code, is_resumed
):
    started = launch(funded, version)
    Job.objects.update(stalled=True, due_at=None, costly_faults=3, fault_code=code)
    assert post(funded, f"{started.id}/resume/").status_code == (200 if is_resumed else 400)
    # Nor does a pause for the budget, which gives the tasks that it holds a cause of its own.
    Launch.objects.update(is_out_of_budget=True)
    launching.pause(started)
    post(funded, f"{started.id}/resume/", budget=11)
    assert Job.objects.exclude(due_at=None).exists() == is_resumed


def test_a_launch_stops_naming_criteria_once_they_are_hidden(version, funded):
    BenchmarkVersion.objects.update(criteria_public=True)
    launch(funded, BenchmarkVersion.objects.get(), follow_ups=1)
    BenchmarkVersion.objects.update(criteria_public=False)
    factories.work()
    assert "since been hidden" in Run.objects.get().errors[0]["message"]


def test_cancelling_frees_the_turns_that_were_kept(version, funded):
    started = launch(funded, version)
    Job.objects.update(checkpoint="0" * 64)
    launching.cancel(started, funded)
    assert not Job.objects.exclude(checkpoint="").exists()


def test_suspending_its_starter_stops_a_teams_launch(version, funded, maintainer):
    factories.team("crew", factories.user("colleague"), funded)
    post(funded, **ASKED | {"team": "crew"})
    people.suspend(funded, maintainer, "It was not their money.")
    assert Run.objects.get().status == "cancelled"


def test_a_teams_token_spends_none_of_its_makers_allowance(version, funded):
    team = factories.team("crew", funded)
    assert post(funded, token_of=team, **ASKED).status_code == 403
    started = post(funded, **ASKED | {"team": "crew"}).json()
    assert post(funded, f"{started['id']}/resume/", token_of=team, budget=11).status_code == 403
    assert post(funded, f"{started['id']}/resume/", budget=11).status_code == 200


def test_an_old_key_shows_a_former_member_nothing_of_the_teams_launch(version, funded):
    team = factories.team("crew", factories.user("colleague"), funded)
    asked = ASKED | {"key": str(uuid.uuid4())}
    assert post(funded, **asked | {"team": "crew"}).status_code == 202
    teams.remove(team, funded, funded)
    assert codes(post(funded, **asked)) == ["key_reused"]


def test_the_estimate_says_what_it_rests_on(version, funded, maintainer):
    asked = ASKED | {"repeats": 2, "follow_ups": 2}
    guess = post(funded, "estimate/", **asked).json()
    assert guess["pairs"][0]["basis"].startswith("a guess of 1M input tokens")
    assert guess["low"] == pytest.approx(6 * (1 + 0.2))

    effort = {"source": "parsed", "fresh_input": 100_000, "output": 1000}
    for publish, tokens in ((True, effort), (False, effort | {"output": 10**9})):
        run = factories.graded_run(version, maintainer, harness="Codex", publish=publish)
        Solution.objects.create(run=run, task=version.tasks.first(), effort=tokens)
    known = post(funded, "estimate/", **asked).json()
    basis = "the mean tokens of 1 earlier task by other models in this harness"
    assert known["pairs"][0]["basis"] == basis
    assert known["low"] == pytest.approx(6 * 0.11)
    assert known["high"] == pytest.approx(3 * known["low"])
    assert not Launch.objects.exists()


def test_the_estimate_counts_only_the_tasks_that_an_agent_is_started_on(funded, tmp_path):
    steps = {
        "task.toml": 'steps = [{name = "one"}, {name = "two"}]',
        "steps/one/instruction.md": "Wait.",
        "steps/two/instruction.md": "Serve.",
    }
    plain = {"task.toml": "", "instruction.md": "Serve."}
    shared = {"environment/Dockerfile": "FROM scratch", "tests/test.sh": "true"}
    for key, files in {"steps": steps, "server-in-steps": steps, "server": plain}.items():
        write_files(tmp_path / "tasks" / key, shared | files)
    version = add_benchmark(tmp_path / "tasks", "tasks")
    version.tasks.filter(key__startswith="server").update(needs_running_process=True)

    estimate = post(funded, "estimate/", **ASKED | {"benchmark": "tasks"}).json()
    assert estimate["tasks"] == 2
    assert estimate["low"] == pytest.approx(2 * estimate["pairs"][0]["per_task"])


def test_the_form_shows_an_estimate_and_then_starts_once(version, funded, client_of):
    browser, asked = client_of(funded), ASKED | {"harnesses": ["codex", "opencode"]}
    page = browser.get("/launches/new/", asked | {"estimate": 1}).text
    assert "About $7.20" in page
    asked["key"] = re.search(r'name="key" value="(.+?)"', page)[1]
    refused = browser.post("/launches/new/", asked | {"budget": "30"})
    assert "you have $25.00 left" in refused.text
    first, second = (browser.post("/launches/new/", asked) for _ in range(2))
    assert first["Location"] == second["Location"] == Launch.objects.get().get_absolute_url()
    assert "of 6 tasks done" in browser.get(first["Location"]).text


def test_repeats_are_published_and_withdrawn_together(version, maintainer):
    api = factories.api_client(maintainer)
    good, bad = runs_of(launch(maintainer, version, repeats=2))
    [worse] = runs_of(launch(maintainer, version))
    finish(good, "PP")
    finish(bad, "PF")
    api.post(f"/api/v1/runs/{good.id}/publish/")
    assert (rows().get().runs, rows().get().full_pass) == (2, 50)
    finish(worse, "FF")
    assert rows().get().runs == 3
    api.post(f"/api/v1/runs/{bad.id}/withdraw/")
    assert not rows().exists()


def test_a_later_launch_of_a_public_row_cannot_stay_private(version, maintainer):
    finish(*runs_of(launch(maintainer, version, publish=True)), "PP")
    finish(*runs_of(launch(maintainer, version)), "FF")
    assert rows().get().full_pass == 50


def test_a_maintainer_approves_or_declines_all_repeats(version, funded, maintainer, client_of):
    good, bad = runs_of(started := launch(funded, version, repeats=2, publish=True))
    finish(good, "PP")
    finish(bad, "FF")
    client_of(maintainer).post(f"/maintain/queue/{bad.id}/", {"reason": "No."})
    assert set(Run.objects.values_list("visibility", flat=True)) == {"private"}
    post(funded, f"{started.id}/publish/")
    assert not rows().exists()
    client_of(maintainer).post(f"/maintain/queue/{good.id}/", {"approve": "1"})
    assert rows().get().runs == 2


def test_no_repeat_is_cancelled_alone_or_unseen(version, maintainer, client_of):
    good, bad = runs_of(started := launch(maintainer, version, repeats=2, publish=True))
    finish(good, "PP")
    reply = factories.api_client(maintainer).post(f"/api/v1/runs/{bad.id}/cancel/")
    assert codes(reply) == ["part_of_launch"]
    Run.objects.filter(id=bad.id).update(status="stalled")
    client_of(maintainer).post(f"/maintain/runs/{bad.id}/refund/")
    assert Run.objects.get(id=bad.id).status == "stalled"
    launching.cancel(started, maintainer)
    assert rows().get().unpublished_runs == 1
    assert codes(post(maintainer, f"{started.id}/resume/")) == ["wrong_state"]


def test_only_finished_runs_are_carried_over_and_with_their_repeats(version, maintainer, tmp_path):
    *finished, stalled = runs = runs_of(launch(maintainer, version, repeats=3))
    for run in runs:
        Solution.objects.create(run=run, task=version.tasks.first())
    for run in finished:
        finish(run, "PP")
    Run.objects.filter(id=stalled.id).update(status="stalled")
    fixed = factories.benchmark(tmp_path / "fixed", checks=factories.CHECKS + "# Fixed.\n")
    carry_over.carry_with_repeats(Run.objects.get(id=finished[0].id), maintainer)
    copies = fixed.runs.filter(run_by_site=True)
    assert {copy.origin_id for copy in copies} == {run.id for run in finished}


@pytest.mark.parametrize("has_empty_layer", [False, True])
def test_a_task_that_no_agent_was_started_on_is_not_carried_over_as_a_zero(
    version, maintainer, tmp_path, has_empty_layer
):
    [run] = runs_of(launch(maintainer, version))
    if has_empty_layer:
        write_layer(file := tmp_path / "a.layer.tar.gz", {})
        run.solutions.create(task=version.tasks.get(key="a"), layer=blobs.put_file(file))
    for task in version.tasks.exclude(key="a"):
        Solution.objects.create(run=run, task=task)
    finish(run, "PP")
    version.tasks.filter(key="a").update(needs_running_process=True)
    fixed = factories.benchmark(tmp_path / "fixed", checks=factories.CHECKS + "# Fixed.\n")
    assert carry_over.obstacle(Run.objects.get()).code == "task_not_attempted"
    fixed.tasks.filter(key="a").update(needs_running_process=True)
    assert carry_over.obstacle(Run.objects.get()) is None


def test_a_repeat_that_was_carried_over_is_not_cancelled_alone(
    version, funded, maintainer, tmp_path
):
    for run in runs_of(launch(funded, version, repeats=2)):
        Solution.objects.create(run=run, task=version.tasks.first())
        finish(run, "FF")
    factories.benchmark(tmp_path / "fixed", checks=factories.CHECKS + "# Fixed.\n")
    copy = carry_over.carry_with_repeats(Run.objects.first(), maintainer)
    reply = factories.api_client(funded).post(f"/api/v1/runs/{copy.id}/cancel/")
    assert codes(reply) == ["part_of_launch"]
