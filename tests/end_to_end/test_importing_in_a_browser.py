"""A table with unknown headers, from the form through a real worker, and then its correction."""

import pytest

from tests.live import Site, browser_page, sign_in

TASKS = [f"task-{number}" for number in range(2600)]


def write_table(path, every):
    lines = [f"{m},{task},{n % every == 0}" for m in ("m1", "m2") for n, task in enumerate(TASKS)]
    path.write_text("\n".join(["model,problem name,worked", *lines]))
    return path


@pytest.mark.slow
def test_a_large_table_is_previewed_stored_by_a_worker_and_corrected(tmp_path):
    site = Site.migrated(tmp_path)
    (tmp_path / "tasks.txt").write_text("\n".join(TASKS))
    site.run("benchmark", "add", "tasks.txt", "--slug=large")
    with site.serving("--empty"), browser_page() as page:
        sign_in(page, site, "maintainer", site.password)
        page.goto(f"{site.url}/import/?benchmark=large")
        page.set_input_files("#file", write_table(tmp_path / "first.csv", every=2))
        page.fill("#harness", "Example harness")
        page.check("[name=publish]")
        page.click("button:text('Preview')")
        page.select_option("#column_task", "problem name")
        page.select_option("#column_resolved", "worked")
        page.click("button:text('Preview')")
        assert "50.0%" in page.inner_text("table")
        page.click("button:text('Import results')")
        page.wait_for_selector("[data-status=done]")

        site.environment["FULLPASS_TOKEN"] = site.token("maintainer")
        columns = ["--column=task=problem name", "--column=resolved=worked"]
        flags = ["--benchmark=large", "--harness=Example harness", "--publish", "--earlier=replace"]
        correction = write_table(tmp_path / "second.csv", every=4)
        sent = site.run("import", correction, "--site", site.url, *columns, *flags)
        assert "Written: 5,200 of 5,200 task results." in sent.stderr
        rows = site.api().get("benchmarks/large/leaderboard/").json()["results"]
        assert [row["full_pass"] for row in rows] == [25, 25]
