import pytest
from allauth.account.models import EmailAddress
from allauth.socialaccount.models import SocialAccount
from django.apps import apps
from django.contrib.sessions.models import Session
from django.core.management import CommandError, call_command
from django.urls import reverse

from fullpass.operations import archive
from fullpass.operations.cleaning import References
from fullpass_formats.problems import InvalidInput
from leaderboard.models import Entry, Task, User
from leaderboard.publishing import publish
from leaderboard.reviews.disputes import open_dispute
from submissions.models import Job
from submissions.regrading import regrades
from tests import factories

PAGE = "/account/delete/"
NAME = "zebulon"


def test_an_owner_deletes_their_account_and_only_nameless_figures_stay(
    version, maintainer, client_of
):
    owner = factories.user(NAME)
    EmailAddress.objects.create(user=owner, email=f"{NAME}@example.org")
    SocialAccount.objects.create(user=owner, provider="github", uid="1", extra_data={"n": NAME})
    User.objects.filter(id=owner.id).update(email=f"{NAME}@example.org")
    published = factories.graded_run(version, owner)
    publish(published, maintainer)
    open_dispute(published, owner, "b", f"Signed, {NAME}.")
    published.assessment.results.update(dropped=[f"tests/test_{NAME}.py"])
    published.corrections.create(task=version.tasks.first(), number=1, reason=f"Says {NAME}.")
    factories.submit(owner, version, model="Grading")
    factories.work("validation")
    factories.submit(owner, version, model="Waiting")
    regrade = regrades.start(version, maintainer)
    api, browser, _other = factories.api_client(owner), client_of(owner), client_of(owner)
    visitor, keeper = client_of(None), client_of(maintainer)
    quoted = reverse("cite", args=[Entry.objects.get(task_set__key="all").id])
    assert NAME in visitor.get("/b/demo/").text

    assert PAGE in browser.get(reverse("tokens")).text
    assert visitor.post(PAGE, {"username": NAME}).status_code == 302
    assert browser.post(PAGE, {"username": "keeper"}).status_code == 400
    assert "not your password" in browser.post(PAGE, {"username": NAME, "password": "guess"}).text
    assert owner.api_tokens.exists()
    form = {"username": NAME, "password": factories.PASSWORD}
    assert "Your account is deleted" in browser.post(PAGE, form, follow=True).text

    for label, model in archive.kept_models(apps).items():
        assert NAME.encode() not in b"".join(archive.dump(model)), label
    assert [s.get_decoded()["_auth_user_id"] for s in Session.objects.all()] == [str(maintainer.id)]
    assert api.get("/api/v1/runs/").status_code == 401
    assert sorted(owner.runs.values_list("status", "visibility")) == [
        ("cancelled", "private"),
        ("cancelled", "private"),
        ("graded", "withdrawn"),
    ]
    assert not Job.objects.filter(state__in=Job.UNFINISHED).exists()
    assert not regrade.drafts.exists()
    benchmark_files = set(Task.objects.values_list("tree", flat=True))
    assert References.of(apps) == References(benchmark_files, set(), set())
    for address in ("/b/demo/", quoted):
        page = visitor.get(address)
        assert (page.status_code, NAME in page.text) == (200, False)
    task_page = keeper.get(reverse("task-result", args=[published.assessment_id, "a"]))
    assert "was deleted with its owner" in task_page.text
    with pytest.raises(InvalidInput, match="deleted their account"):
        publish(published, maintainer)
    with pytest.raises(InvalidInput, match="nothing to regrade"):
        regrades.start(version, maintainer, published)


def test_the_last_maintainer_stays(maintainer, client_of):
    User.objects.create_user("examples", is_maintainer=True)
    browser = client_of(maintainer)
    assert "You are the last maintainer" in browser.get(PAGE).text
    form = {"username": "keeper", "password": factories.PASSWORD}
    assert browser.post(PAGE, form).status_code == 400
    for name, message in (("keeper", "last maintainer"), ("nobody", "No user is named")):
        with pytest.raises(CommandError, match=message):
            call_command("delete-user", name)
    call_command("token", "heir", "--maintainer")
    call_command("delete-user", "keeper")
    assert not User.objects.filter(username="keeper").exists()


def test_an_account_with_no_password_is_not_asked_for_one(db, client_of):
    browser = client_of(User.objects.create_user(NAME))
    assert 'type="password"' not in browser.get(PAGE).text
    assert "Your account is deleted" in browser.post(PAGE, {"username": NAME}, follow=True).text
