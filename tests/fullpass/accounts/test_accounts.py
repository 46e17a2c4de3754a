import re

from django.core.management import call_command

from leaderboard.models import Event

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
