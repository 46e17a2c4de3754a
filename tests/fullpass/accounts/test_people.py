import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from fullpass.accounts import people
from fullpass.startup.starting import sign_in_advice
from fullpass_formats.problems import InvalidInput
from leaderboard.models import Entry, Invitation, User
from leaderboard.publishing import approve
from submissions.quotas import quota_of
from tests import factories
from tests.factories import PASSWORD, graded_run

PASSWORDS = {"password1": PASSWORD, "password2": PASSWORD}


@pytest.fixture
def keeper(maintainer, client_of):
    return client_of(maintainer)


def change(client, person, action, **fields):
    url = f"/maintain/people/{person.id}/{action}/"
    reply = client.post(url, {"reason": "As agreed."} | fields, follow=True)
    person.refresh_from_db()
    return reply


def signs_in(name, password=PASSWORD):
    client = Client()
    client.post("/accounts/login/", {"login": name, "password": password})
    return client.get("/account/").status_code == 200


def link_in(reply):
    return re.search(r"http://testserver(/accounts/[^<\s]+)", reply.text)[1]


def test_promoting_and_demoting_need_a_reason_and_are_logged(keeper, submitter, client_of):
    assert "Give a reason" in change(keeper, submitter, "promote", reason=" ").text
    assert not submitter.is_maintainer
    change(keeper, submitter, "promote")
    assert client_of(submitter).get("/maintain/").status_code == 200
    change(keeper, submitter, "demote", reason="Left the team.")
    assert client_of(submitter).get("/maintain/").status_code == 403
    logged = list(submitter.account_events.values_list("tag", "actor__username", "reason"))
    assert logged == [
        ("account.promoted", "keeper", "As agreed."),
        ("account.demoted", "keeper", "Left the team."),
    ]
    assert "Left the team." in keeper.get("/maintain/events/").text


@pytest.mark.parametrize("action", ["demote", "suspend"])
def test_the_last_maintainer_who_can_sign_in_stays(keeper, maintainer, action):
    User.objects.create_user("examples", is_maintainer=True)
    assert "last maintainer" in change(keeper, maintainer, action).text
    assert maintainer.is_maintainer
    assert maintainer.is_active


def test_a_maintainer_may_step_down_once_there_is_another(keeper, maintainer):
    factories.user("next", maintainer=True)
    assert "no longer a maintainer" in change(keeper, maintainer, "demote").text


def test_suspension_ends_sessions_and_tokens_and_keeps_the_name(keeper, submitter, client_of):
    session, api = client_of(submitter), factories.api_client(submitter)
    change(keeper, submitter, "suspend")
    assert not signs_in("lab")
    assert (
        "already exists" in Client().post("/accounts/signup/", {"username": "Lab"} | PASSWORDS).text
    )
    change(keeper, submitter, "restore")
    assert signs_in("lab")
    assert session.get("/account/").status_code == 302
    assert api.get("/api/v1/runs/").status_code == 401


@pytest.mark.parametrize(("boxes", "rows"), [({}, 1), ({"withdraw": "on"}, 0)])
def test_suspension_stops_what_is_under_way(keeper, maintainer, submitter, version, boxes, rows):
    public, waiting = (graded_run(version, submitter, model=name) for name in "AB")
    approve(public, maintainer)
    unfinished = factories.submit(submitter, version)
    change(keeper, submitter, "suspend", **boxes)
    for run in (waiting, unfinished):
        run.refresh_from_db()
    assert waiting.visibility == "private"
    assert unfinished.status == "cancelled"
    assert Entry.objects.filter(task_set__key="all", retired_at=None).count() == rows


def test_a_restored_account_has_its_runs_and_its_used_quota(maintainer, submitter, version):
    factories.submit(submitter, version)
    submitter.runs.update(status="graded")
    people.suspend(submitter, maintainer, "Spam.")
    with pytest.raises(InvalidInput, match="Restore the account first"):
        people.promote(submitter, maintainer, "Why not.")
    people.restore(submitter, maintainer, "A mistake.")
    assert quota_of(submitter, version.benchmark).used == 1


def test_an_invitation_lets_one_person_into_a_closed_site(keeper, settings):
    settings.SIGNUP_CLOSED = True
    link = link_in(keeper.post("/maintain/people/", {"note": "Ada"}))
    assert link.split("/")[-2] not in str(vars(Invitation.objects.get()))
    first, second = Client(), Client()
    for client in (first, second):
        assert client.get(link).url == "/accounts/signup/"
    first.post("/accounts/signup/", {"username": "ada"} | PASSWORDS)
    second.post("/accounts/signup/", {"username": "bea"} | PASSWORDS)
    assert set(User.objects.values_list("username", flat=True)) == {"keeper", "ada"}
    assert Client().get(link).status_code == 410


@pytest.mark.parametrize("end", ["revoked", "expired", "its maker demoted"])
def test_an_invitation_ends(keeper, maintainer, end):
    link = link_in(keeper.post("/maintain/people/"))
    if end == "revoked":
        keeper.post(f"/maintain/invitations/{Invitation.objects.get().id}/revoke/")
    elif end == "expired":
        Invitation.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    else:
        people.demote(maintainer, factories.user("next", maintainer=True), "Left.")
    assert Client().get(link).status_code == 410


def test_reloading_the_page_makes_no_second_invitation(keeper):
    form_id = re.search(r'name="form_id" value="([^"]+)"', keeper.get("/maintain/people/").text)[1]
    for _ in range(2):
        keeper.post("/maintain/people/", {"form_id": form_id})
    assert Invitation.objects.count() == 1


@pytest.mark.parametrize(("boxes", "status"), [({}, 200), ({"revoke_tokens": "on"}, 401)])
def test_a_password_link_works_once_and_offers_to_revoke_tokens(keeper, submitter, boxes, status):
    api, visitor = factories.api_client(submitter), Client()
    link = link_in(change(keeper, submitter, "reset"))
    form = visitor.get(link, follow=True)
    assert "Also revoke my API tokens (1)" in form.text
    new = dict.fromkeys(["new_password1", "new_password2"], "another one")
    visitor.post(form.request["PATH_INFO"], new | boxes)
    assert "no longer works" in Client().get(link, follow=True).text
    assert signs_in("lab", "another one")
    assert api.get("/api/v1/runs/").status_code == status


def test_no_maintainer_gets_a_link_for_someone_who_can_be_mailed(keeper, submitter, settings):
    settings.MAIL_CONFIGURED = True
    User.objects.update(email="lab@x.example")
    assert "/accounts/reset/" not in change(keeper, submitter, "reset").text


def test_a_restart_does_not_undo_the_first_maintainers_demotion(db):
    first = factories.user("maintainer", maintainer=True)
    successor = User.objects.create_user("next", is_maintainer=True)
    factories.api_client(successor)
    people.demote(first, successor, "Handed over.")
    sign_in_advice()
    assert User.objects.get(is_maintainer=True) == successor
