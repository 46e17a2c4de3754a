"""Each kind of task is graded with secrets in it, and then every page is searched for them."""

import json

import pytest
from django.urls import reverse

from leaderboard.benchmarks.loading import add_benchmark
from leaderboard.publishing import publish
from tests import containers, factories, suite_runs
from tests.crawl import crawl
from tests.planted_secrets import BARE, DOT_ENV, IN_SETTINGS, KEY, leaks, new_file, pages_of


def suite(folder):
    """The tests print both secrets, and fail with one."""
    code = f"print(open('.env').read()); raise ValueError('{KEY}')"
    files = {
        "cart-1.patch": suite_runs.patch(code) + new_file(".env", DOT_ENV),
        "cart-2/cart.py": suite_runs.STARTING.replace("return 0", code),
        "cart-2/.env": DOT_ENV,
    }
    return add_benchmark(suite_runs.benchmark_folder(folder, public=True), "demo"), files


def web_app(folder):
    """The page shows both secrets, and logs one."""
    page = f"<p>It says one, and {KEY}, and {BARE}.</p><script>console.error('{BARE}')</script>"
    patch = "--- a/index.html\n+++ b/index.html\n@@ -1 +1 @@\n"
    patch += f"-<p>The starting app says nothing yet.</p>\n\\ No newline at end of file\n+{page}\n"
    files = {"a/index.html": page, "a/.env": DOT_ENV, "b.patch": patch + new_file(".env", DOT_ENV)}
    return factories.benchmark(folder, public=True, tracks={"a": "X", "b": "X"}), files


def container(folder):
    """The verifier prints both secrets, and its tests fail with one."""
    code = f"def add(a, b):\n    raise ValueError('{KEY}')\n"
    script = f"#!/bin/bash\ncat /app/.env /root/.env\n{containers.PYTEST}"
    for task in ("patch", "folder", "layer"):
        containers.write_task(folder / task, {"tests/test.sh": script})
    (folder / "benchmark.toml").write_text('criteria = "public"')
    in_layer = {"/app/sums.py": code, "/root/.env": DOT_ENV}
    files = {
        "patch.patch": new_file(".env", DOT_ENV) + new_file("conf.py", code),
        "folder/sums.py": code,
        "folder/.env": DOT_ENV,
        "layer.layer.tar": containers.write_layer(folder.parent / "a.tar", in_layer).read_bytes(),
    }
    return add_benchmark(folder, "demo"), files


@pytest.mark.long
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("kind", [suite, web_app, container])
def test_a_crawl_finds_no_planted_key(kind, tmp_path, submitter, maintainer, client_of):
    version, files = kind(tmp_path / "benchmark")
    manifest = json.dumps({"settings": {"api_key": IN_SETTINGS}})
    run = factories.submit(submitter, version, files | {"run.json": manifest}, publish=True)
    factories.work()
    run.refresh_from_db()
    publish(run, maintainer)
    assert set(run.assessment.results.values_list("outcome", flat=True)) == {"graded"}

    diffs = [f"/api/v1/runs/{run.id}/tasks/{task.key}/diff/" for task in version.tasks.all()]
    found = crawl(client_of(None), pages_of(run) + diffs)
    assert {found[url][0].status_code for url in pages_of(run) + diffs} == {200}
    assert leaks(found) == []
    review = client_of(maintainer).get(f"/maintain/runs/{run.id}/review/")
    assert "WAREHOUSE=[masked]" in review.text
    assert leaks({"review": (review, review.content)}) == []
    for task in version.tasks.all():
        diff = reverse("evidence", args=[run.assessment_id, task.key, "diff"])
        assert b"+WAREHOUSE=[masked]" in found[diff][1]
        assert BARE.encode() in client_of(submitter).get(diff).getvalue()
    warnings = client_of(submitter).get(f"/api/v1/runs/{run.id}/").json()["warnings"]
    told = {warning["path"] for warning in warnings if warning["code"] == "secret_masked"}
    assert told == {task.key for task in version.tasks.all()}
