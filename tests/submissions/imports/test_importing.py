from dataclasses import replace
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command

from fullpass.startup.bundled import PAPER_SLUG, load_paper
from fullpass_formats.importers.limits import UPLOADED
from fullpass_formats.limits import Limits
from leaderboard.accounts.tokens import issue_token
from leaderboard.benchmarks import loading
from leaderboard.models import Entry, Run, Solution
from tests import factories
from tests import import_samples as samples
from tests.factories import SECRET, api_client, write_files, zip_bytes
from tests.import_samples import CRITERION_TABLE, PUBLISHED_TABLE, TASK_TABLE

TAGS = {"model": "Model A", "harness": "Harness H"}
CITED = {"citation": "An example paper", "publish": True}


@pytest.fixture
def ids(db, tmp_path):
    return loading.add_benchmark(write_files(tmp_path, {"ids": "a\nb\nc"}) / "ids", "ids")


def form(content, benchmark="ids", **fields):
    data = zip_bytes(content) if isinstance(content, dict) else content.encode()
    return {"benchmark": benchmark, "file": SimpleUploadedFile("results", data), **fields}


def post(user, content, benchmark="ids", **fields):
    return api_client(user).post("/api/v1/imports/", form(content, benchmark, **fields))


def codes(reply):
    return [error["code"] for error in reply.json()["errors"]]


def test_an_import_is_private_then_reviewed_and_never_stored_twice(ids, submitter, client):
    first = post(submitter, TASK_TABLE)
    (run,) = first.json()["runs"]
    assert (first.status_code, run["visibility"], run["status"]) == (201, "private", "graded")
    assert (run["provenance"], run["grader"]) == ("self_reported", None)
    assert run["scores"] == {"full_pass": pytest.approx(100 / 3), "strict": None, "graded": None}
    assert client.get(run["url"]).status_code == 404
    assert Solution.objects.get(task__key="a").effort["cost_usd"] == 0.25

    again = post(submitter, TASK_TABLE.lower().replace(",", ";"), publish=True)
    assert (again.status_code, Run.objects.get().visibility) == (200, "in_review")
    assert not Entry.objects.exists()
    assert post(factories.user("other"), TASK_TABLE).status_code == 201
    assert client.post("/api/v1/imports/", form(TASK_TABLE)).status_code == 401


def test_identical_repeats_all_count_in_one_entry(ids, maintainer):
    jobs = samples.harbor_job("one") | samples.harbor_job("two")
    assert post(maintainer, jobs, publish=True).json()["created"] == 2
    entry = Entry.objects.get()
    assert (entry.runs, entry.strict) == (2, pytest.approx(125 / 3))
    assert post(maintainer, jobs | samples.harbor_job("three")).json()["created"] == 1


def test_settings_make_rows_of_their_own_however_they_are_spelled(ids, maintainer):
    lines = [f"{e},{task},{int(e != 'low')}" for e in ("low", "High") for task in "abc"]
    table = "\n".join(["Reasoning effort,task,resolved", *lines])
    post(maintainer, table, publish=True, mode="agentic", **TAGS)
    other = "task,resolved\na,0\nb,0\nc,0"
    post(maintainer, other, publish=True, effort=" HIGH", mode="agentic", **TAGS)
    rows = Entry.objects.filter(retired_at=None).order_by("runs")
    assert [(row.settings, row.full_pass) for row in rows] == [
        ({"effort": "low", "mode": "agentic"}, 0),
        ({"effort": "high", "mode": "agentic"}, 50),
    ]
    assert codes(post(maintainer, table, effort="low", **TAGS)) == ["settings_contradicted"]
    assert codes(post(maintainer, "mode,task,resolved\nfast,a,1", **TAGS)) == ["invalid_field"]


def test_results_that_join_a_row_name_the_runs_that_they_may_correct(ids, maintainer):
    first = post(maintainer, TASK_TABLE, publish=True).json()
    second = post(maintainer, TASK_TABLE.replace("c,,", "c,true,"), publish=True).json()
    assert [warning["code"] for warning in first["warnings"]] == ["no_result"]
    [warning] = second["warnings"]
    assert f"withdraw those: /runs/{first['runs'][0]['id']}/." in warning["message"]


def test_an_outage_is_marked_wherever_it_looks_like_a_loss(db, tmp_path, maintainer, client):
    tasks = [f"t{number}" for number in range(12)]
    loading.add_benchmark(write_files(tmp_path, {"ids": "\n".join(tasks)}) / "ids", "ids")
    lines = [f"M,Up,{task},1" for task in tasks] + [f"M,Down,{task}," for task in tasks]
    post(maintainer, "\n".join(["model,harness,task,resolved", *lines]), publish=True)
    up, down = client.get("/api/v1/benchmarks/ids/leaderboard/").json()["results"]
    assert [(r["missing_results"], r["errored_results"]) for r in (up, down)] == [(0, 0), (12, 0)]
    assert client.get("/b/ids/").text.count("12 missing tasks scored zero") == 1
    assert "12 missing or errored in Down" in client.get("/b/ids/grid/").text
    [warning] = client.get("/api/v1/compare/", {"a": up["id"], "b": down["id"]}).json()["warnings"]
    assert "For M in Down, 12 missing tasks scored zero." in warning


def test_a_cost_of_zero_is_unknown(ids, maintainer):
    table = "task,resolved,cost,turns\na,1,0,2\nb,1,0,2\nc,1,0,2"
    effort = post(maintainer, table, **TAGS).json()["runs"][0]["effort"]
    assert (effort["cost_per_task"], effort["median_turns"]) == (None, 2)


def test_tags_come_from_the_importer_before_the_files(ids, submitter):
    assert codes(post(submitter, samples.swe_reports())) == ["required", "required"]
    reply = post(submitter, samples.harbor_job(), model="openai/model-a", harness="Other").json()
    assert [warning["path"] for warning in reply["warnings"]] == ["harness", None]
    assert reply["runs"][0]["harness"] == {"slug": "other", "name": "Other", "version": "unknown"}

    two = {"results.json": '{"resolved": []}', "metadata.yaml": "tags: {model: [m1, m2]}"}
    assert codes(post(submitter, two, harness="H")) == ["ambiguous_model"]
    assert post(submitter, two, **TAGS).status_code == 201
    table = "model,task,resolved\nm1,a,1\nm2,a,1\n"
    assert codes(post(submitter, table, missing="zero", **TAGS)) == ["several_names"]


def test_one_flawed_run_keeps_all_from_being_stored(ids, submitter):
    table = TASK_TABLE + "Model B,Harness H,a,true,\n"
    assert codes(post(submitter, table)) == ["missing_task"] * 2
    assert not Run.objects.exists()
    reply = post(submitter, table, missing="zero").json()
    assert (reply["created"], reply["warnings"][0]["message"][-3:]) == (2, " 2.")


def test_a_task_over_the_caps_scores_zero(db, tmp_path, submitter):
    factories.benchmark(tmp_path / "capped", toml="[caps]\nturns = 120")
    table = "task,resolved,turns\na,1,120\nb,1,121\nc,0,5\n"
    (run,) = post(submitter, table, "demo", **TAGS).json()["runs"]
    tasks = api_client(submitter).get(f"/api/v1/runs/{run['id']}/tasks/").json()["results"]
    assert [task["full_pass"] for task in tasks] == [True, False, False]
    assert (tasks[1]["outcome"], "121 turns" in tasks[1]["message"]) == ("over_cap", True)


@pytest.mark.parametrize(
    ("table", "words", "detail"),
    [(CRITERION_TABLE, "1 of 2", "1 of 2"), (TASK_TABLE, "not rep", "give no verdicts")],
)
def test_pages_show_imported_tasks(version, submitter, maintainer, client_of, table, words, detail):
    browser = client_of(submitter)
    assert b"Download the template" in browser.get("/import/").content
    job = browser.post("/import/", form(table, "demo", **TAGS)).context["job"]
    page = browser.post(job.get_absolute_url(), follow=True)
    assert words in page.text
    assert "overturned by the second pass" not in page.text
    url = f"/assessments/{Run.objects.get().assessment_id}/tasks/b/"
    assert detail in browser.get(url).text
    assert SECRET not in browser.get(url).text
    assert (SECRET in client_of(maintainer).get(url).text) == (table == CRITERION_TABLE)


def test_the_form_keeps_its_values_when_it_refuses(ids, submitter, client_of):
    page = client_of(submitter).post("/import/", form("task,resolved\n<b>,1", model="Model Z"))
    assert (page.status_code, "&lt;b&gt;" in page.text, "Model Z" in page.text) == (400, True, True)


def test_the_template_imports(db, tmp_path, submitter, client):
    ids = write_files(tmp_path, {"ids": "first-task\nsecond-task\nthird-task"}) / "ids"
    loading.add_benchmark(ids, "ids")
    template = b"".join(client.get("/import/template.csv").streaming_content).decode()
    assert post(submitter, template).status_code == 201


def test_imports_are_bounded_in_size_and_number(ids, submitter, settings, monkeypatch):
    settings.DAILY_IMPORTS = 1
    assert post(submitter, samples.harbor_job("one") | samples.harbor_job("two")).status_code == 201
    spent = post(submitter, TASK_TABLE)
    assert (spent.status_code, int(spent["Retry-After"]) > 0) == (429, True)
    assert post(submitter, samples.harbor_job()).status_code == 200
    assert [post(submitter, "?").status_code for _ in range(8)] == [400] * 7 + [429]
    monkeypatch.setattr(
        "submissions.imports.uploads.UPLOADED", replace(UPLOADED, files=Limits(archive_bytes=10))
    )
    assert codes(post(submitter, TASK_TABLE)) == ["archive_too_large"]


def test_published_figures_need_a_maintainer_and_a_citation(version, submitter, maintainer):
    def cite(table=PUBLISHED_TABLE, user=maintainer, **fields):
        return post(user, table, "demo", **CITED | fields)

    assert cite(user=submitter).status_code == 403
    assert codes(cite(citation="")) == codes(cite(publish=False)) == ["required"]
    assert codes(cite(citation_url="javascript:alert(1)")) == ["invalid"]
    assert codes(cite(PUBLISHED_TABLE.replace("X,2", "Z,2"))) == ["unknown_track"]
    assert codes(cite(PUBLISHED_TABLE.replace("X,2", "X,9"))) == ["wrong_task_count"]
    assert [cite().status_code, cite().status_code] == [201, 200]
    assert codes(cite(PUBLISHED_TABLE.replace("58.3", "60"))) == ["already_cited"]
    entry = Entry.objects.get(task_set__key="X")
    assert (entry.provenance, entry.full_pass, entry.graded) == ("published", 50, 87.5)


def test_the_bundled_figures_are_read_as_they_were_loaded(maintainer, settings):
    load_paper()
    table = Path(settings.EXAMPLES_DIR, PAPER_SLUG, "published.csv").read_text()
    assert post(maintainer, table, PAPER_SLUG, **CITED).json()["created"] == 10
    rows = Entry.objects.order_by("task_set", "model")
    rows = rows.values_list("model", "full_pass", "strict", "graded", "effort")
    source = {"citation": CITED["citation"]}
    assert list(rows.filter(**source)) == list(rows.exclude(**source))


def test_the_command_imports_here_and_on_another_site(
    live_server, tmp_path, monkeypatch, capsys, maintainer, ids
):
    # The test's database is ready, and no data folder should be made.
    monkeypatch.setattr("fullpass.management.commands.import.prepare_site", lambda: None)
    monkeypatch.setenv("FULLPASS_TOKEN", issue_token(maintainer))
    jobs = write_files(tmp_path / "jobs", samples.harbor_job("one") | samples.harbor_job("two"))
    for remote in ([], ["--site", live_server.url, "--publish"]):
        call_command("import", str(jobs), "--benchmark=ids", *remote)
        row = capsys.readouterr().out.splitlines()[1]
        assert " ".join(row.split()) == "Model A Harness H 2.0 2 33.33% 41.67%"
    assert {entry.owner for entry in Entry.objects.all()} == {None, maintainer}
