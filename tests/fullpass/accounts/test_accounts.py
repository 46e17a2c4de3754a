import re
import time
from base64 import b32decode

import pytest
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.core.cache import cache
from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from leaderboard.accounts import rate_limits
from leaderboard.models import Event, Run, RunStatus
from submissions import publication
from tests.factories import SECRET, graded_run

PASSWORD = "a long password"


def test_without_mail_a_new_account_works_at_once_and_no_reset_is_offered(db, client):
    page = client.get("/accounts/login/").text
    assert "password/reset" not in page
    assert "GitHub" not in page
    assert client.get("/accounts/password/reset/").status_code == 404
    client.post(
        "/accounts/signup/", {"username": "ada", "password1": PASSWORD, "password2": PASSWORD}
    )
    assert client.get("/account/").status_code == 200
    assert client.get("/accounts/password/change/").status_code == 200


def test_sign_up_can_be_closed(db, client, settings, django_user_model):
    settings.SIGNUP_CLOSED = True
    client.post(
        "/accounts/signup/", {"username": "ada", "password1": PASSWORD, "password2": PASSWORD}
    )
    assert not django_user_model.objects.exists()


def test_a_token_is_shown_once_stored_hashed_and_revoked_only_by_its_owner(
    submitter, maintainer, client_of, client
):
    owner = client_of(submitter)
    token = re.search(r"TOKEN=(fp_[\w-]+)", owner.post("/account/tokens/", {"name": "ci"}).text)[1]
    stored = submitter.api_tokens.get()
    assert token not in owner.get("/account/tokens/").text + str(vars(stored))

    def use():
        return client.get("/api/v1/runs/", headers={"Authorization": f"Bearer {token}"}).status_code

    assert client_of(maintainer).post(f"/account/tokens/{stored.id}/revoke/").status_code == 404
    assert use() == 200
    owner.post(f"/account/tokens/{stored.id}/revoke/")
    assert use() == 401


def test_reloading_the_token_page_makes_no_second_token(submitter, client_of):
    owner = client_of(submitter)
    form_id = re.search(r'name="form_id" value="([^"]+)"', owner.get("/account/tokens/").text)[1]
    first, second = (owner.post("/account/tokens/", {"form_id": form_id}) for _ in range(2))
    assert "TOKEN=fp_" in first.text
    assert "TOKEN=fp_" not in second.text
    assert "No second one was made" in second.text
    assert submitter.api_tokens.count() == 1


def test_the_token_command_says_when_it_has_created_a_user(db, capsys):
    call_command("token", "ada")
    created = capsys.readouterr()
    assert "Created the user ada" in created.err
    assert re.fullmatch(r"fp_[\w-]+\n", created.out)
    call_command("token", "Ada", "--maintainer")
    assert capsys.readouterr().err == "ada is now a maintainer.\n"
    assert Event.objects.get().tag == "account.promoted"


def token_from_page(client, **fields):
    token = re.search(r"TOKEN=(fp_[\w-]+)", client.post("/account/tokens/", fields).text)[1]
    return Client(headers={"Authorization": f"Bearer {token}"})


@pytest.mark.parametrize(
    ("scope", "on_own_run", "on_anothers_run"),
    [("read", 403, 404), ("submit", 200, 404), ("maintain", 200, 200)],
)
def test_a_token_does_no_more_than_its_scope(
    version, maintainer, submitter, client_of, scope, on_own_run, on_anothers_run
):
    own, private = graded_run(version, maintainer), graded_run(version, submitter, publish=False)
    script = token_from_page(client_of(maintainer), scope=scope)
    assert script.get("/api/v1/runs/").json()["count"] == 1
    assert script.post(f"/api/v1/runs/{own.id}/withdraw/").status_code == on_own_run
    assert script.get(f"/api/v1/runs/{private.id}/").status_code == on_anothers_run
    assert (SECRET in script.get(f"/api/v1/runs/{own.id}/tasks/").text) == (scope == "maintain")
    assert (script.get("/metrics").status_code == 200) == (scope == "maintain")
    maintainer.refresh_from_db()
    assert maintainer.is_maintainer


@pytest.mark.parametrize(
    ("scope", "visibility"), [("submit", "in_review"), ("maintain", "published")]
)
def test_asking_before_a_run_is_graded_takes_no_token_past_review(
    version, maintainer, client_of, scope, visibility
):
    run = graded_run(version, maintainer, publish=False)
    Run.objects.update(status=RunStatus.GRADING)
    token_from_page(client_of(maintainer), scope=scope).post(f"/api/v1/runs/{run.id}/publish/")
    assert Client().get("/b/demo/progress/").json()["runs"] == (scope == "maintain")
    Run.objects.update(status=RunStatus.GRADED)
    run.refresh_from_db()
    publication.publish_as_asked(run)
    assert run.visibility == visibility


@pytest.mark.parametrize("fields", [{"scope": "maintain"}, {"days": "9999"}, {"days": ""}])
def test_no_token_is_made_wider_or_longer_than_the_page_offers(submitter, client_of, fields):
    assert "TOKEN=fp_" not in client_of(submitter).post("/account/tokens/", fields).text
    assert not submitter.api_tokens.exists()


def test_a_token_shows_its_last_use_and_expires(submitter, client_of):
    browser = client_of(submitter)
    script = token_from_page(browser, days=7)
    assert (submitter.api_tokens.get().expires_at - timezone.now()).days == 6
    assert "no use recorded" in browser.get("/account/tokens/").text
    assert script.get("/api/v1/runs/").status_code == 200
    assert "last used" in browser.get("/account/tokens/").text
    submitter.api_tokens.update(expires_at=timezone.now())
    assert script.get("/api/v1/runs/").status_code == 401
    assert "<strong>expired" in browser.get("/account/tokens/").text


def code_of(secret):
    return TOTP(b32decode(secret), 6, SHA1(), 30).generate(time.time() + 30).decode()


def sign_in(browser):
    return browser.post("/accounts/login/", {"login": "lab", "password": PASSWORD}, follow=True)


def enter(browser, code):
    """Whether the code signs the browser in."""
    browser.post("/accounts/2fa/authenticate/", {"code": code})
    return browser.get("/account/").status_code == 200


@pytest.fixture
def authenticator(submitter, settings):
    """The secret and the recovery codes of a second factor, set up through the pages."""
    settings.PRIVATE, browser, url = True, Client(), "/accounts/2fa/totp/activate/"
    sign_in(browser)
    browser.post("/accounts/reauthenticate/", {"password": PASSWORD})
    secret = re.search(r"readonly>([A-Z2-7]+)", browser.get(url).text)[1]
    page = browser.post(url, {"code": code_of(secret)}, follow=True).text
    cache.clear()
    return secret, re.findall(r"\d{8}", re.search(r"readonly>([^<]+)", page)[1])


def test_a_second_factor_is_asked_for_and_each_code_works_once(authenticator):
    (secret, recovery), browsers = authenticator, [Client() for _ in range(3)]
    for browser in browsers:
        assert "authenticator code" in sign_in(browser).text
    assert not enter(browsers[0], "12345")
    assert enter(browsers[0], code := code_of(secret))
    # Another web process has a cache of its own.
    cache.clear()
    assert not enter(browsers[1], code)
    assert enter(browsers[1], recovery[0])
    assert not enter(browsers[2], recovery[0])


def test_codes_cannot_be_guessed_without_end(authenticator, client):
    sign_in(client)
    for _ in range(rate_limits.CODES.most):
        client.post("/accounts/2fa/authenticate/", {"code": "12345"})
    reply = client.post("/accounts/2fa/authenticate/", {"code": code_of(authenticator[0])})
    assert reply.status_code == 429


@pytest.mark.parametrize("by", ["maintainer", "operator"])
def test_a_lost_second_factor_can_be_removed(authenticator, submitter, maintainer, client_of, by):
    if by == "operator":
        call_command("remove-second-factor", "lab")
    else:
        url = f"/maintain/people/{submitter.id}/remove-second-factor/"
        assert url in client_of(maintainer).get(f"/maintain/people/{submitter.id}/").text
        assert client_of(maintainer).get(url).status_code == 200
        client_of(maintainer).post(url, {"reason": "Lost their phone."})
    assert sign_in(Client()).redirect_chain[-1][0] == "/submit/"
    assert submitter.account_events.get().tag == "account.second_factor_removed"


def test_the_sign_in_page_offers_sign_up_only_where_it_is_open(db, client, settings):
    assert "No account yet?" in client.get("/accounts/login/").text
    settings.PRIVATE = settings.SIGNUP_CLOSED = True
    page = client.get("/accounts/login/").text
    assert "Accounts are by invitation" in page
    assert "/accounts/signup/" not in page


def test_adding_a_second_factor_asks_for_the_password_if_there_is_one(submitter, client_of):
    url = "/accounts/2fa/totp/activate/"
    assert client_of(submitter).get(url)["Location"].startswith("/accounts/reauthenticate/")
    submitter.set_unusable_password()
    submitter.save()
    assert client_of(submitter).get(url).status_code == 200
