"""Patches go through a real site, worker and sandbox."""

import json

import pytest
from playwright.sync_api import expect

from tests import suite_runs
from tests.factories import write_files
from tests.live import Site, browser_page, sign_in

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    site = Site.at(folder)
    site.run("benchmark", "add", suite_runs.benchmark_folder(folder / "cart"), "--slug=cart")
    with site.serving("--empty"):
        yield site
    assert "Traceback" not in site.log


def submit(site, token, path, model):
    tags = ["--model", model, "--harness=Example harness", "--harness-version=1"]
    client = Site(site.folder, site.environment | {"FULLPASS_TOKEN": token})
    done = client.run(
        "submit", path, f"--site={site.url}", "--benchmark=cart", *tags, "--wait", "--json"
    )
    return json.loads(done.stdout)


def test_predictions_sent_by_form_are_ranked_with_both_figures(site, tmp_path):
    file = tmp_path / "preds.jsonl"
    file.write_text(suite_runs.predictions(suite_runs.RIGHT, suite_runs.WRONG))
    with browser_page() as page:
        sign_in(page, site, "maintainer", site.password)
        page.goto(f"{site.url}/submit/")
        page.get_by_label("Model", exact=True).fill("Example model")
        page.get_by_label("Harness", exact=True).fill("Example harness")
        page.get_by_label("Harness version", exact=True).fill("1")
        page.set_input_files("[name=archive]", file)
        page.check("[name=publish]")
        page.get_by_role("button", name="Upload run").click()
        expect(page.locator("[data-status=graded]")).to_be_visible(timeout=240_000)

        page.get_by_role("link", name="cart-2").first.click()
        expect(page.locator(".diff-file")).to_contain_text("return max(prices)")
        expect(page.locator("#tests")).to_contain_text("1 passed; 1 failed.")
        expect(page.locator("#tests details[open]")).to_contain_text("assert 2 == 3")

    [row] = site.api().get("benchmarks/cart/leaderboard/").json()["results"]
    assert row["full_pass"] == 50
    assert row["strict"] == 75
    assert row["harness"]["name"] == "Example harness"


def test_an_empty_patch_and_one_that_does_not_apply_score_zero_and_say_so(site, tmp_path):
    stale = suite_runs.RIGHT.replace("return 0", "return None")
    write_files(tmp_path, {"cart-1.patch": "", "cart-2.diff": stale})
    token = site.token("lab", maintainer=False)
    run = submit(site, token, tmp_path, "Stale example")
    assert run["scores"]["strict"] == 0
    empty, failed = site.api(token).get(f"runs/{run['id']}/tasks/").json()["results"]
    assert "empty" in empty["message"]
    assert "not apply" in failed["message"]
