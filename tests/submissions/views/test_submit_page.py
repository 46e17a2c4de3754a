import io
import re
import zipfile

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
