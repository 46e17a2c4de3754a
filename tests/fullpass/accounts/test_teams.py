"""Teams: joining and leaving, and what members share."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command
from django.test import Client
from django.urls import reverse

from fullpass.accounts import people, teams
from fullpass.accounts.deletion import delete_account
from leaderboard import access, publishing
from leaderboard.accounts.tokens import issue_token
from leaderboard.models import Entry, Event, Run, RunStatus, User, Visibility
from submissions import publication
from tests import factories

TAGS = {"benchmark": "demo", "model": "Model A", "harness": "Harness H", "harness_version": "1.0"}


@pytest.fixture
def ada(db):
    return factories.user("ada")


@pytest.fixture
def bo(db):
    return factories.user("bo")


@pytest.fixture
def crew(ada, bo):
    return factories.team("crew", ada, bo)


@pytest.fixture
def mail(settings):
    # The routes are fixed at their first use, and other tests expect those of a site with no mail.
    reverse("home")
    settings.MAIL_CONFIGURED = True


def upload(client, says="one", **fields):
    archive = factories.archive(factories.run_files(says=says))
    return client.post("/api/v1/runs/", TAGS | {"archive": archive} | fields)


def error_of(reply):
    return reply.json()["errors"][0]


def member_url(team, person, action):
    return f"/teams/{team}/members/{team.members.get(person=person, left_at=None).id}/{action}/"


def public_run(version, owner, **options):
    run = factories.graded_run(version, owner, publish=False, **options)
    publishing.publish(run, None)
    return run


def row_of(owner):
    return Entry.objects.get(owner=owner, retired_at=None, task_set__key="all")


def test_someone_who_is_invited_joins_only_by_accepting(
    ada, bo, client_of, mail, mailoutbox, django_capture_on_commit_callbacks
):
    User.objects.filter(id=bo.id).update(email="bo@example.com")
    assert client_of(ada).post("/account/teams/", {"name": "crew"})["Location"] == "/teams/crew/"
    with django_capture_on_commit_callbacks(execute=True):
        client_of(ada).post("/teams/crew/invite/", {"username": "BO"})
    team = User.objects.get(username="crew")
    assert "/account/teams/" in mailoutbox[0].body
    assert "The team crew invites you" in client_of(bo).get("/account/").text
    assert not access.acts_for(bo, team)
    client_of(bo).post("/teams/crew/answer/", {"accept": ""})
    assert access.acts_for(bo, team)
    assert not teams.owns(bo, team)


def test_a_declined_invitation_cannot_be_accepted_later(ada, bo, client_of):
    teams.invite(factories.team("crew", ada), bo, ada)
    client_of(bo).post("/teams/crew/answer/", {"decline": ""})
    assert client_of(bo).post("/teams/crew/answer/", {"accept": ""}).status_code == 404


@pytest.mark.parametrize(
    "name",
    [
        "BO",
        "Crew",
        "maintainer",
        "deleted-1",
        "",
        "a/b",
        "b\N{CYRILLIC SMALL LETTER O}",
        "a\0",
        "x" * 40,
    ],
)
def test_a_team_cannot_take_a_name_that_is_taken_or_could_mislead(ada, crew, client_of, name):
    assert client_of(ada).post("/account/teams/", {"name": name}).status_code == 400
    assert User.objects.filter(is_team=True).count() == 1


def test_nobody_becomes_a_team_or_signs_in_as_one(crew, maintainer, client_of):
    passwords = dict.fromkeys(["password", "password1", "password2"], factories.PASSWORD)
    visitor = Client()
    visitor.post("/accounts/signup/", {"username": "CREW"} | passwords)
    crew.set_password(factories.PASSWORD)
    crew.save()
    visitor.post("/accounts/login/", {"login": "crew"} | passwords)
    assert "_auth_user_id" not in visitor.session
    for action in ("promote", "reset"):
        url = f"/maintain/people/{crew.id}/{action}/"
        assert "is a team" in client_of(maintainer).post(url, {"reason": "Why"}, follow=True).text
    with pytest.raises(CommandError, match="is a team"):
        call_command("token", "crew")


def test_the_operator_makes_a_team_and_adds_to_it(ada, bo, capsys):
    with pytest.raises(CommandError, match="Nobody here has the username 'cy'"):
        call_command("team", "crew", "--add=ada", "--add=cy")
    with pytest.raises(CommandError, match="taken"):
        call_command("team", "ada")
    call_command("team", "crew", "--add=ada")
    call_command("team", "CREW", "--add=bo", "--add=ada", "--quota=12")
    assert capsys.readouterr().out.splitlines()[-1] == "crew: ada (owner), bo"
    assert User.objects.get(is_team=True).daily_runs == 12


def test_a_run_is_the_teams_and_the_log_names_the_person(version, ada, bo, crew):
    sent = upload(factories.api_client(ada), team="Crew").json()
    assert sent["submitter"] == "crew"
    factories.api_client(bo, crew).post(f"/api/v1/runs/{sent['id']}/cancel/")
    acts = Event.objects.filter(run=sent["id"]).values_list("tag", "actor__username")
    assert list(acts) == [("run.submitted", "ada"), ("run.cancelled", "bo")]


def test_nobody_submits_as_a_team_that_they_are_not_in(version, crew, maintainer):
    for name in ("crew", "ada", "nobody"):
        refused = upload(factories.api_client(maintainer), team=name)
        assert error_of(refused)["code"] == "unknown_team"
    assert not Run.objects.exists()


def test_a_teams_token_acts_for_the_team_alone(version, ada, crew):
    own = factories.graded_run(version, ada, publish=False)
    client = factories.api_client(ada, crew)
    assert upload(client).json()["submitter"] == "crew"
    assert client.get(f"/api/v1/runs/{own.id}/").status_code == 404
    assert client.get("/api/v1/runs/").json()["count"] == 1
    assert (
        "is for the team crew" in error_of(upload(client, team=factories.team("b", ada)))["message"]
    )


def test_members_see_and_revoke_the_teams_tokens(ada, bo, crew, client_of):
    client_of(ada).post("/account/tokens/", {"name": "Nightly CI", "team": "crew"})
    client_of(ada).post("/account/tokens/", {"name": "Laptop"})
    page = client_of(bo).get("/account/tokens/").text
    assert "Nightly CI" in page
    assert "Laptop" not in page
    client_of(bo).post(f"/account/tokens/{crew.team_tokens.get().id}/revoke/")
    assert crew.team_tokens.get().revoked_at


@pytest.mark.parametrize(
    ("asks", "visibility"),
    [
        ("member", "in_review"),
        ("maintainer's team token", "in_review"),
        ("maintainer", "published"),
    ],
)
def test_a_maintainer_in_the_team_lends_nobody_a_way_past_review(
    version, ada, maintainer, asks, visibility
):
    team = factories.team("crew", maintainer, ada)
    run = factories.graded_run(version, team, publish=False, sent_by=maintainer)
    Run.objects.update(status=RunStatus.GRADING)
    clients = {
        "member": factories.api_client(ada),
        "maintainer's team token": factories.api_client(maintainer, team),
        "maintainer": factories.api_client(maintainer),
    }
    clients[asks].post(f"/api/v1/runs/{run.id}/publish/")
    Run.objects.update(status=RunStatus.GRADED)
    run.refresh_from_db()
    publication.publish_as_asked(run)
    assert run.visibility == visibility


def test_members_imports_pool_into_one_row_under_the_teams_name(version, ada, bo, crew, maintainer):
    for person, last in ((ada, "true"), (bo, "false")):
        table = SimpleUploadedFile("r.csv", f"task,resolved\na,true\nb,true\nc,{last}\n".encode())
        fields = TAGS | {"file": table, "team": "crew", "publish": True}
        job = factories.api_client(person).post("/api/v1/imports/jobs/", fields).json()
        run = Run.objects.get(id=job["result"]["runs"][0]["id"])
        assert run.events.first().actor == person
        publishing.approve(run, maintainer)
    [row] = Client().get("/api/v1/benchmarks/demo/leaderboard/").json()["results"]
    assert row["submitter"] == "crew"
    assert row["runs"] == 2
    teams.remove(crew, bo, bo)
    assert factories.api_client(bo).get(f"/api/v1/imports/jobs/{job['id']}/").status_code == 404


def test_members_share_one_quota_and_a_new_team_adds_nothing(version, ada, bo, crew, settings):
    settings.DAILY_RUNS = 2
    adas, bos = factories.api_client(ada), factories.api_client(bo)
    assert [upload(adas, says, team="crew").status_code for says in "12"] == [202, 202]
    assert "The team crew has used today's 2 runs" in error_of(upload(bos, team="crew"))["message"]
    assert upload(bos).status_code == 202
    assert upload(adas).status_code == 429
    assert upload(adas, team=factories.team("second", ada)).status_code == 429


def test_a_quota_from_a_maintainer_is_the_teams_alone(
    version, ada, crew, maintainer, client_of, settings
):
    settings.DAILY_RUNS = 1
    for typed in ("3", "-1", "many", "1e9"):
        client_of(maintainer).post("/maintain/teams/crew/quota/", {"daily_runs": typed})
    client = factories.api_client(ada)
    assert [upload(client, says, team="crew").status_code for says in "1234"] == [202] * 3 + [429]
    assert upload(client).status_code == 202


def test_a_teams_run_has_the_buttons_of_ones_own(version, ada, bo, crew, client_of):
    begun = TAGS | {"team": "crew", "size": 4, "key": "a"}
    factories.api_client(ada).post("/api/v1/uploads/", begun, "application/json")
    unfinished, graded = crew.runs.get(), public_run(version, crew)
    assert "?resume=" in client_of(ada).get(unfinished.get_absolute_url()).text
    assert "?again=" in client_of(bo).get(graded.get_absolute_url()).text
    withdrawing = client_of(bo).get(reverse("run-action", args=[graded.id, "withdraw"]))
    assert "which its owner reads" not in withdrawing.text


def test_a_batch_is_opened_whole_or_not_at_all(version, ada, crew):
    def batch(keys, **last):
        uploads = [TAGS | {"team": "crew", "size": 4, "key": key} for key in keys]
        uploads[-1] |= last
        client = factories.api_client(ada)
        return client.post("/api/v1/uploads/batch/", {"uploads": uploads}, "application/json")

    assert (
        "has 5 of today's 5 runs on Demo left, and this needs 6"
        in error_of(batch("abcdef"))["message"]
    )
    assert error_of(batch("ab", team=""))["code"] == "mixed_batch"
    assert error_of(batch("ab", model=""))["path"] == "model"
    assert not Run.objects.exists()
    begun = batch("abc").json()["uploads"]
    assert batch("abcde").json()["uploads"][:3] == begun
    assert batch("abcde").status_code == 200
    assert crew.runs.count() == 5


def test_a_row_counts_the_unpublished_runs_that_its_people_could_see(version, ada, bo, crew):
    public_run(version, crew)
    public_run(version, ada)
    stranger = factories.user("cy")
    for owner in (crew, bo, factories.team("side", bo), stranger):
        factories.graded_run(version, owner, publish=False)
    assert row_of(crew).unpublished_runs == 3
    assert row_of(ada).unpublished_runs == 1
    teams.remove(crew, bo, bo)
    factories.graded_run(version, bo, publish=False)
    assert row_of(crew).unpublished_runs == 3
    teams.add(crew, stranger)
    assert row_of(crew).unpublished_runs == 4


def test_the_last_owner_hands_over_before_leaving(version, ada, bo, crew, client_of):
    run, adas = public_run(version, crew, sent_by=ada), client_of(ada)
    row = row_of(crew)
    for action in ("remove", "demote"):
        assert "only owner" in adas.post(member_url(crew, ada, action), follow=True).text
    assert client_of(bo).post(member_url(crew, ada, "remove")).status_code == 403
    adas.post(member_url(crew, bo, "promote"))
    assert adas.post(member_url(crew, ada, "remove"))["Location"] == "/account/teams/"
    assert teams.owns(bo, crew)
    assert list(access.own_runs(bo)) == [run]
    assert row_of(crew) == row


def test_the_tokens_that_a_member_saw_stay_dead_if_they_come_back(ada, bo, crew, client_of):
    bos = factories.api_client(bo, crew)
    client_of(bo).post(member_url(crew, bo, "remove"))
    teams.add(crew, bo)
    assert bos.get("/api/v1/runs/").status_code == 401


@pytest.mark.parametrize("how", ["leaves", "is removed", "deletes the account", "is suspended"])
def test_no_token_that_a_colleague_handed_on_outlives_a_member(
    ada, bo, crew, maintainer, client_of, mail, how
):
    User.objects.filter(id=ada.id).update(email="ada@example.com")
    handed_on, adas_own = factories.api_client(ada, crew), factories.api_client(ada)
    other_teams = factories.api_client(ada, factories.team("side", ada))
    url = member_url(crew, bo, "remove")
    {
        # Whoever leaves has no say in it.
        "leaves": lambda: client_of(bo).post(url, {"keep": "on"}),
        "is removed": lambda: client_of(ada).post(url),
        "deletes the account": lambda: delete_account(bo, bo),
        "is suspended": lambda: people.suspend(bo, maintainer, "Spam"),
    }[how]()
    assert handed_on.get("/api/v1/runs/").status_code == 401
    assert adas_own.get("/api/v1/runs/").status_code == 200
    assert other_teams.get("/api/v1/runs/").status_code == 200
    assert "crew" in ada.unsent_mails.get().subject


def test_an_owner_may_keep_the_tokens_that_someone_removed_never_had(ada, bo, crew, client_of):
    adas, bos = factories.api_client(ada, crew), factories.api_client(bo, crew)
    url = member_url(crew, bo, "remove")
    assert 'name="keep"' not in client_of(bo).get(url).text
    assert 'name="keep"' in client_of(ada).get(url).text
    client_of(ada).post(url, {"keep": "on"})
    teams.add(crew, bo)
    assert adas.get("/api/v1/runs/").status_code == 200
    assert bos.get("/api/v1/runs/").status_code == 401


def test_the_question_names_the_tokens_that_the_box_would_keep(ada, bo, crew, client_of):
    issue_token(ada, "Nightly", team=crew)
    issue_token(bo, "Laptop", team=crew)
    page = client_of(ada).get(member_url(crew, bo, "remove")).text
    assert "This revokes the 1 API token that bo made" in page
    assert "may have a copy: “Nightly” by ada." in page


def test_an_invitation_that_is_taken_back_ends_no_token(ada, bo):
    crew = factories.team("crew", ada)
    token = factories.api_client(ada, crew)
    teams.invite(crew, bo, ada)
    teams.remove(crew, bo, ada)
    assert token.get("/api/v1/runs/").status_code == 200


def test_deleting_the_owners_account_takes_nothing_from_the_team(version, ada, bo, crew):
    run = public_run(version, crew, sent_by=ada)
    row = row_of(crew)
    delete_account(ada, ada)
    assert teams.owns(bo, crew)
    assert row_of(crew) == row
    assert not run.assessment.results.filter(evidence="").exists()
    assert not Event.objects.filter(reason__contains="ada").exists()


def test_an_owner_deletes_a_team_by_typing_its_name(version, ada, bo, crew, client_of):
    run, token = public_run(version, crew), factories.api_client(bo, crew)
    assert "nothing was deleted" in client_of(ada).post("/teams/crew/delete/", {"reason": "x"}).text
    client_of(ada).post("/teams/crew/delete/", {"reason": "crew"})
    run.refresh_from_db()
    assert run.visibility == Visibility.WITHDRAWN
    assert token.get("/api/v1/runs/").status_code == 401
    assert not access.teams_of(bo)


def test_a_suspended_team_takes_no_runs(version, ada, crew, maintainer, client_of):
    client_of(maintainer).post(f"/maintain/people/{crew.id}/suspend/", {"reason": "Spam"})
    assert error_of(upload(factories.api_client(ada), team="crew"))["code"] == "unknown_team"


def test_mail_about_a_run_goes_to_its_sender_while_they_are_a_member(version, ada, bo, crew, mail):
    User.objects.filter(is_team=False).update(email="someone@example.com")
    factories.graded_run(version, crew, sent_by=bo)
    teams.remove(crew, bo, ada)
    factories.graded_run(version, crew, sent_by=bo)
    assert bo.unsent_mails.count() == 1
    assert ada.unsent_mails.count() == 1
