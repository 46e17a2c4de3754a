"""A maintainer's and a submitter's first day on an empty, private site, in a browser alone."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from tests import factories
from tests.live import Site, browser_page, sign_in

pytestmark = pytest.mark.long


class Person:
    """Uses the site by the words on its pages."""

    def __init__(self, page):
        self.page, self.faults = page, []
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: self.faults.append(error.message))
        page.on("response", lambda reply: reply.status >= 500 and self.faults.append(reply.url))

    def follow(self, *names):
        for name in names:
            self.page.get_by_role("link", name=re.compile(f"^{name}")).first.click()

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def fill(self, **fields):
        for name, value in fields.items():
            self.page.fill(f"[name={name}]", value)

    def sees(self, text):
        expect(self.page.locator("main")).to_contain_text(text, timeout=120_000)

    def upload(self, path):
        self.page.set_input_files("[name=archive]", path)
        self.press("Upload run")


def test_the_first_day(tmp_path):
    site = Site.at(tmp_path, FULLPASS_PRIVATE="1", FULLPASS_WEB_WORKERS="1")
    folder = factories.benchmark_folder(tmp_path / "ours", {"a": "X"})
    shutil.make_archive(tmp_path / "ours", "zip", folder)
    (tmp_path / "notes.txt").write_text("todo\n")
    (tmp_path / "wrong.zip").write_bytes(factories.zip_bytes(factories.run_files(["z"])))
    (tmp_path / "run.zip").write_bytes(factories.zip_bytes(factories.run_files(["a"], "one")))

    with site.serving("--empty"), browser_page() as page:
        keeper, ada = Person(page), Person(page.context.browser.new_page())
        sign_in(page, site, "maintainer", site.password)
        load_a_benchmark(keeper, tmp_path)
        join(ada, keeper, site)
        submit_a_run(ada, tmp_path)
        decline_and_approve(keeper, ada)
        dispute_a_task(keeper, ada)
        hand_over(keeper, ada)
        assert keeper.faults + ada.faults == []
    assert "Traceback" not in site.log


def load_a_benchmark(keeper, files):
    keeper.follow("maintainers", "Load your own")
    keeper.fill(slug="ours")
    keeper.page.set_input_files("[name=archive]", files / "ours.zip")
    keeper.press("Preview")
    keeper.sees("Its criteria are hidden")
    keeper.press("Load it")
    keeper.sees("is now the current version")
    keeper.page.set_input_files("[name=archive]", files / "notes.txt")
    keeper.press("Preview")
    keeper.sees("no task in common")
    keeper.follow("Go back")
    keeper.sees("version 1")


def join(ada, keeper, site):
    ada.page.goto(f"{site.url}/accounts/signup/")
    ada.sees("Sign-up is by invitation")
    keeper.follow("People")
    keeper.fill(note="Ada")
    keeper.press("Make an invitation")
    ada.page.goto(keeper.page.locator(".snippet").inner_text())
    ada.fill(username="ada", password1=factories.PASSWORD, password2=factories.PASSWORD)
    ada.press("Sign Up")
    ada.sees("Get the tasks")


def submit_a_run(ada, files):
    with ada.page.expect_download() as tasks:
        ada.follow("Download the tasks")
    assert tasks.value.suggested_filename == "ours-tasks.zip"
    ada.fill(model="Example model", harness="Example harness", harness_version="1")
    ada.page.check("[name=publish]")
    ada.sees("--benchmark=ours --model='Example model' --harness='Example harness'")
    ada.upload(files / "wrong.zip")
    ada.sees("It cost no quota")
    ada.follow("submit it again")
    ada.sees("5 of 5 runs left")
    ada.upload(files / "run.zip")
    ada.sees("Scored")
    ada.sees("Waiting for review")
    ada.follow("Submit again")
    ada.upload(files / "run.zip")
    ada.sees("You have sent this archive with these tags before")


def decline_and_approve(keeper, ada):
    keeper.follow("Maintain", "1 Runs to publish")
    keeper.fill(reason="Which version is 1?")
    keeper.press("Decline")
    keeper.sees("Nothing waits")
    ada.follow("My runs")
    ada.sees(re.compile(r"Declined.*Which version is 1\?"))
    ada.press("Publish")
    ada.sees("Waiting for review")
    keeper.page.reload()
    keeper.sees("Declined before")
    keeper.press("Approve")
    keeper.sees("is on the board")
    ada.follow("Fullpass")
    ada.sees("Example harness")


def dispute_a_task(keeper, ada):
    ada.follow("My runs", "Example model")
    ada.page.get_by_role("link", name="a", exact=True).click()
    ada.fill(reason="It does count.")
    ada.press("Dispute this task")
    ada.sees("Your dispute is in")
    keeper.follow("Maintain", "1 Open disputes", "Open", "Open the task")
    keeper.page.get_by_role("link", name="Correct this verdict").last.click()
    keeper.page.select_option("[name=verdict]", "PASS")
    keeper.fill(reason="So it does.")
    keeper.press("Correct it")
    keeper.follow("Answer this dispute")
    keeper.fill(answer="You are right.")
    keeper.press("Close the dispute")
    keeper.sees("Grade corrected")
    ada.page.reload()
    ada.sees("You are right.")
    ada.follow("My runs")
    ada.sees("100.0% full-task completion")


def hand_over(keeper, ada):
    keeper.follow("Benchmarks", "Manage", "Close to new runs")
    keeper.press("Close")
    keeper.sees("Closed to new runs")
    ada.follow("Submit")
    ada.sees("No benchmark here takes runs")
    keeper.follow("People", "ada", "Make a maintainer")
    keeper.fill(reason="She runs it from now on.")
    keeper.press("Make a maintainer")
    keeper.sees("Account: promoted")
    ada.page.reload()
    ada.follow("Maintain", "Log")
    ada.sees("She runs it from now on.")
