"""A team catches a regression in its harness, and a teammate reads why."""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect

from tests import suite_runs
from tests.factories import PASSWORD, SECRET, write_files
from tests.harness_logs import claude_line, claude_reply, lines, says, uses
from tests.live import Site, browser_page

KEPT, LOST = suite_runs.TASKS, ("cart-3", "cart-4")
FIX = "sed -i 's/return 0/return sum(prices)/' cart.py"
GIVING_UP = "The request is too long, so I stop here."


@pytest.fixture
def benchmark(tmp_path):
    cases = suite_runs.benchmark_folder(tmp_path / "cart") / "cases"
    request = json.dumps([{"text": "Make total add up, at length."}])
    for task in LOST:
        write_files(shutil.copytree(cases / KEPT[0], cases / task), {"user_queries.json": request})
    return cases.parent


def log_of(last_step):
    """Shell that prints a log in which the agent reads the file, and then takes this step."""
    steps = uses("Bash", command="cat cart.py"), last_step
    replies = [claude_reply(number, step, number) for number, step in enumerate(steps, start=1)]
    return f"cat <<'END'\n{lines(claude_line('user', 'Make total add up.'), *replies)}END\n"


SOLVING = f"{FIX}\n{log_of(uses('Bash', command=FIX))}"
HARNESSES = {
    "1.9": SOLVING,
    "1.10": f"if grep -q length; then\n{log_of(says(GIVING_UP))}else\n{SOLVING}fi\n",
}


@pytest.mark.slow
def test_from_solve_to_a_red_gate_to_a_teammate_reading_both_timelines(tmp_path, benchmark):
    site = Site.at(tmp_path, FULLPASS_WEB_WORKERS="1")
    for version, script in HARNESSES.items():
        (agent := tmp_path / f"{version}.sh").write_text(script)
        harness = ["--harness=command", f"--command=sh {agent}", f"--harness-version={version}"]
        flags = ["--name=Our agent", "--model=model-a", "--repeats=3", f"--out={version}"]
        site.run("solve", benchmark, *harness, *flags)

    gate = site.run(
        "compare", *HARNESSES, f"--benchmark={benchmark}", "--fail-on-regression", check=False
    )
    assert gate.returncode == 1, gate.stderr
    assert all(task in gate.stdout for task in LOST)

    site.run("benchmark", "add", benchmark, "--slug=cart")
    adas = Site(tmp_path, site.environment | {"FULLPASS_TOKEN": site.token("ada", False)})
    site.run("team", "crew", "--add=ada")

    def submit(version, check=True):
        flags = [f"--site={site.url}", "--benchmark=cart", "--team=crew", "--wait"]
        return adas.run("submit", version, *flags, check=check)

    with site.serving("--empty"), browser_page() as page:
        submit("1.9")
        refused = submit("1.10", check=False)
        assert "has 2 of today's 5 runs on Cart left, and this needs 3" in refused.stderr
        with site.api(adas.environment["FULLPASS_TOKEN"]) as api:
            assert api.get("runs/").json()["count"] == 3

        page.goto(f"{site.url}/accounts/signup/")
        page.fill("[name=username]", "bo")
        for field in page.locator("[type=password]").all():
            field.fill(PASSWORD)
        page.press("[name=username]", "Enter")
        page.wait_for_url(lambda url: "/signup/" not in url)
        site.run("team", "crew", "--add=bo", "--quota=6")
        submit("1.10")

        page.goto(f"{site.url}/account/")
        page.get_by_role("link", name="Our agent 1.10").first.click()
        page.get_by_role("link", name="Rank and compare").click()
        page.get_by_role("link", name="History of the harness").click()
        page.get_by_role("link", name="Compare with 1.9").click()
        expect(page.locator("#these-tasks")).to_contain_text(re.compile(r"1\.10\S* did, by"))
        expect(page.locator("[data-task]")).to_have_count(len(LOST))
        page.locator("[data-task]").first.get_by_role("link", name="side by side").click()
        expect(page.locator("#first-difference")).to_contain_text(FIX)
        expect(page.locator("#first-difference")).to_contain_text(GIVING_UP)
        assert SECRET not in page.content()

        with site.api() as visitor:
            assert visitor.get(page.url).status_code == 404
            assert visitor.get("benchmarks/cart/leaderboard/").json()["count"] == 0
    assert "Traceback" not in site.log
