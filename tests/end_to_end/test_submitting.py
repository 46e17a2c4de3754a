"""`fullpass submit` and the form, against a real site."""

import json
import random
import shutil

import pytest
from playwright.sync_api import expect

from tests import factories
from tests.live import Site, browser_page, sign_in, wait_for_run

PART = 4096


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    site = Site.migrated(folder, FULLPASS_UPLOAD_PART_BYTES=str(PART), FULLPASS_WEB_WORKERS="1")
    site.run(
        "benchmark", "add", factories.benchmark_folder(folder / "b", {"a": "X"}), "--slug=demo"
    )
    with site.serving("--empty"):
        yield site
    assert "Traceback" not in site.log


@pytest.fixture(scope="module")
def token(site):
    return site.token("maintainer")


def test_the_command_checks_uploads_and_prints_scores(site, token, tmp_path):
    laptop = Site.at(tmp_path, FULLPASS_TOKEN=token)

    def submit(path, *flags, check=True):
        return laptop.run(
            "submit", path, "--site", site.url, "--benchmark=demo", *flags, check=check
        )

    key = "sk-" + "a1" * 20
    tags = {"model": "Test model", "harness": "Test harness", "harness_version": "3"}
    extras = {"run.json": json.dumps(tags), "a/notes.txt": key}
    run = factories.write_files(tmp_path / "run", factories.run_files(["a"], "one") | extras)
    done = submit(run, "--wait")
    words = " ".join(done.stdout.split())
    assert "Test harness 3 Full-task completion 0.0% Criterion coverage 50.0%" in words
    assert "a/notes.txt: Line 1" in done.stderr
    assert key not in done.stderr
    assert submit(run).stdout.strip() == done.stdout.split()[-1]
    assert not (tmp_path / "data").exists()

    (tmp_path / "results.csv").write_text("task,outcome\na,pass\n")
    refused = submit(tmp_path / "results.csv", check=False)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "fullpass import" in refused.stderr


def test_the_form_retries_and_resumes_after_a_reload(site, token, tmp_path):
    archive = tmp_path / "run.zip"
    padding = {"a/noise.bin": random.Random(0).randbytes(3 * PART)}
    archive.write_bytes(factories.zip_bytes(factories.run_files(["a"]) | padding))
    offsets, online = [], False

    def connection(route):
        offsets.append(int(route.request.url.split("/")[-2]))
        return route.continue_() if online or offsets[-1] < 2 * PART else route.abort()

    with browser_page() as page:
        sign_in(page, site, "maintainer", site.password)
        page.goto(f"{site.url}/submit/")
        page.route("**/parts/*/", connection)
        for name, value in {"model": "Resumed", "harness": " ", "harness_version": "1"}.items():
            page.fill(f"[name={name}]", value)
        dropped = page.evaluate_handle(
            """(content) => {
                const transfer = new DataTransfer();
                transfer.items.add(new File([content], "dropped.zip"));
                return transfer;
            }""",
            "any bytes",
        )
        page.dispatch_event("form[data-uploads]", "drop", {"dataTransfer": dropped})
        upload = page.get_by_role("button", name="Upload run")
        upload.click()
        expect(page.locator("#harness-help")).to_contain_text("Name the harness", timeout=60_000)

        page.fill("[name=harness]", "Test harness")
        page.set_input_files("[name=archive]", archive)
        upload.click()
        expect(page.get_by_text("Trying again in 2 s")).to_be_visible(timeout=60_000)
        assert page.locator("progress").evaluate("bar => bar.value") == 2 * PART

        page.reload()
        expect(page.get_by_text("To resume, upload run.zip again.")).to_be_visible()
        assert page.evaluate("sessionStorage.length + localStorage.length") == 0
        offsets.clear()
        online = True
        # A copy has another name and date.
        page.set_input_files("[name=archive]", shutil.copyfile(archive, tmp_path / "copy.zip"))
        upload.click()
        page.wait_for_url("**/runs/*/")

    assert offsets == [2 * PART, 3 * PART]
    api = site.api(token)
    [run] = [run for run in api.get("runs/").json()["results"] if run["model"]["name"] == "Resumed"]
    assert wait_for_run(api, run["id"])["scores"]["full_pass"] == 100
