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
    site = Site.migrated(folder)
    with (suite_runs.benchmark_folder(folder / "cart") / "benchmark.toml").open("a") as settings:
        settings.write("\nsubset_of = 3")
    site.run("benchmark", "add", folder / "cart", "--slug=cart")
    with site.serving("--empty"):
        yield site
    assert "Traceback" not in site.log


def submit(site, token, path, model):
    """The run, and what the client said on the way."""
    tags = ["--model", model, "--harness=Example harness", "--harness-version=1"]
    client = Site(site.folder, site.environment | {"FULLPASS_TOKEN": token})
    done = client.run(
        "submit", path, f"--site={site.url}", "--benchmark=cart", *tags, "--wait", "--json"
    )
    return json.loads(done.stdout), done.stderr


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


def test_an_empty_patch_is_the_untouched_project_and_a_stale_one_scores_zero(site, tmp_path):
    stale = suite_runs.RIGHT.replace("return 0", "return None")
    write_files(tmp_path, {"cart-1.patch": "", "cart-2.diff": stale})
    token = site.token("lab", maintainer=False)
    run, _ = submit(site, token, tmp_path, "Stale example")
    # The untouched project meets one of its two criteria: it breaks nothing.
    assert run["scores"]["strict"] == 25
    empty, failed = site.api(token).get(f"runs/{run['id']}/tasks/").json()["results"]
    assert empty["outcome"] == "graded"
    assert "not apply" in failed["message"]


def test_the_whole_benchmarks_predictions_score_alike_by_submit_and_by_grade(site, tmp_path):
    other = json.dumps({"instance_id": "cart-3", "model_patch": suite_runs.RIGHT})
    file = tmp_path / "preds.jsonl"
    right = suite_runs.RIGHT + suite_runs.SNAPSHOT
    file.write_text(f"{suite_runs.predictions(suite_runs.WRONG, right)}\n{other}")
    run, said = submit(site, site.token("team", maintainer=False), file, "Whole example")
    assert (run["scores"]["full_pass"], run["scores"]["strict"]) == (50, 75)
    assert "cart-2: The changes to mine.snap were dropped" in said

    graded = site.run("grade", site.folder / "cart", file, f"--out={tmp_path / 'out'}")
    assert 'ignored: 1, such as "cart-3"' in graded.stderr
    assert "75.0%" in graded.stdout
    assert "dropped, and not graded\n  cart-2: mine.snap" in graded.stdout
