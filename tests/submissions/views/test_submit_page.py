import html
import io
import json
import re
import shlex
import zipfile

import pytest
from django.utils.html import strip_tags

from leaderboard.models import Run
from tests import factories

FIELDS = {"benchmark": "demo", "model": "Model A", "harness": "Harness H", "harness_version": "2"}


def test_the_form_needs_signing_in(client, db):
    response = client.get("/submit/", follow=True)
    assert response.redirect_chain == [("/accounts/login/?next=/submit/", 302)]
    assert 'class="masthead"' in response.text
    assert 'name="password"' in response.text


def test_an_upload_leads_to_its_run(client_of, version, submitter):
    choices = {"effort": "high", "mode": "agentic", "publish": "true", "missing": "zero"}
    form = FIELDS | choices | {"archive": factories.archive()}
    response = client_of(submitter).post("/submit/", form)
    run = Run.objects.get()
    assert response.url == run.get_absolute_url()
    assert run.settings == {"effort": "high", "mode": "agentic"}
    assert run.publish_when_graded
    assert run.upload.missing_as_zero


def test_errors_stand_by_their_field_and_values_are_kept(client_of, version, submitter):
    response = client_of(submitter).post("/submit/", FIELDS | {"model": '"><b>M', "harness": ""})
    assert response.status_code == 400
    errors = dict(re.findall(r'id="(\w+)-help" class="field-error">([^<]*)', response.text))
    assert list(errors) == ["harness", "archive"]
    assert errors["harness"].startswith("Name the harness")
    assert 'value="&quot;&gt;&lt;b&gt;M"' in response.text
    assert not Run.objects.exists()


def test_only_public_names_are_suggested(client_of, version, submitter, maintainer):
    factories.graded_run(version, maintainer, model="Announced")
    factories.graded_run(version, maintainer, model="Unreleased", publish=False)
    page = client_of(submitter).get("/submit/").text
    assert '<option value="Announced">' in page
    assert "Unreleased" not in page


def test_examples_download_as_zips(client, db):
    with zipfile.ZipFile(io.BytesIO(client.get("/examples/partial.zip").getvalue())) as archive:
        assert "table-sort/index.html" in archive.namelist()
    assert client.get("/examples/other.zip").status_code == 404


def upload(client, files=None, **fields):
    return client.post("/submit/", FIELDS | {"archive": factories.archive(files)} | fields)


def begin(client, **fields):
    opening = FIELDS | {"size": 1000, "key": "k", "file_name": "secret-model.zip"}
    return client.post("/api/v1/uploads/", opening | fields).json()["run"]["id"]


def test_a_repeat_says_that_it_is_one(client_of, version, submitter):
    owner = client_of(submitter)
    first, second = (owner.get(upload(owner).url).text for _ in range(2))
    assert "sent this archive" not in first
    assert "sent this archive" in second
    reply = owner.post("/api/v1/runs/", FIELDS | {"archive": factories.archive()}).json()
    assert [warning["code"] for warning in reply["warnings"]] == ["repeat"]


@pytest.mark.parametrize("choices", [("true", "false"), ("false", "true")])
def test_the_last_choice_to_publish_counts_when_an_upload_is_resumed(
    client_of, version, submitter, choices
):
    for choice in choices:
        begin(client_of(submitter), publish=choice)
    assert Run.objects.get().publish_when_graded == (choices[-1] == "true")


def test_an_abandoned_upload_shows_how_far_it_got_to_its_owner_alone(client_of, version, submitter):
    owner = client_of(submitter)
    run_id = begin(owner, model="Unannounced")
    owner.put(f"/api/v1/uploads/{run_id}/parts/0/", bytes(400))
    for url in ("/submit/", f"/runs/{run_id}/"):
        page = owner.get(url).text
        assert "(40%) had arrived" in page
        assert f"?resume={run_id}" in page
        assert f"/runs/{run_id}/cancel/" in page
    resume = f"/submit/?resume={run_id}"
    assert 'value="Unannounced"' in owner.get(resume).text
    next_user = client_of(factories.user("next")).get(resume).text
    assert not re.search("Unannounced|secret-model", next_user)
    owner.post(f"/runs/{run_id}/cancel/")
    assert "5 of 5 runs left" in owner.get("/submit/").text


def test_submitting_again_keeps_the_tags_in_the_form_and_the_command(client_of, version, submitter):
    owner = client_of(submitter)
    upload(owner, {"stray.txt": ""}, model="It's $mine", effort="high", missing="zero")
    run = Run.objects.get()
    owner.post(f"/runs/{run.id}/cancel/")
    again = re.search(r'href="([^"]+)">submit it again', owner.get(run.get_absolute_url()).text)
    page = owner.get(again[1]).text
    assert 'name="effort" value="high"' in page
    command = html.unescape(strip_tags(re.search(r">(fullpass submit .*?)</pre>", page)[1]))
    assert shlex.split(command)[3:] == [
        "--site=http://testserver",
        "--benchmark=demo",
        "--model=It's $mine",
        "--harness=Harness H",
        "--harness-version=2",
        "--effort=high",
        "--missing=zero",
        "--wait",
    ]


def test_a_newer_benchmark_version_gets_a_warning(client_of, version, submitter, tmp_path):
    owner = client_of(submitter)
    run_page = upload(owner).url
    factories.benchmark(tmp_path / "newer", tracks={"a": "X"})
    assert "no longer the current one" in owner.get(run_page).text
    assert "goes to version 2" in owner.get(f"/submit/?again={Run.objects.get().id}").text
    assert "is now at version" in upload(owner, **{"version-of-demo": "1"}).text


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(
    ("manifest", "contradicted"),
    [
        ({"model": "openai/model-a", "harness": "harness h", "harness_version": "v2"}, []),
        ({"model": "Model B", "harness_version": "3"}, ["model", "harness version"]),
        ({"harness": "Other", "settings": {"effort": "low"}}, ["harness", "effort"]),
        ({"benchmark_version": "0.9"}, ["benchmark version"]),
    ],
)
def test_tags_that_contradict_run_json_get_a_warning(
    client_of, version, submitter, manifest, contradicted
):
    files = factories.run_files() | {"run.json": json.dumps(manifest)}
    upload(client_of(submitter), files, effort="high")
    factories.work("validation")
    messages = " ".join(warning["message"] for warning in Run.objects.get().warnings)
    assert re.findall(r'submitted with the ([a-z ]+) "', messages) == contradicted
